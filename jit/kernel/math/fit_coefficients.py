"""Derives the constants of the math functions. It needs mpmath.

python jit/kernel/math/fit_coefficients.py > jit/kernel/math/coefficients.h
.ci/format jit/kernel/math
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from mpmath import mp  # type: ignore[import-not-found]

Real: TypeAlias = Any  # An mpmath number.

SIGNIFICANT_BITS = {32: 24, 64: 53}
DIGIT_BITS = 48
SAMPLES = 200
ITERATIONS = 80


@dataclass(frozen=True)
class Sample:
    """P(x) should be `target`. A miss times `weight` is the function's relative error."""

    x: Real
    target: Real
    weight: Real


@dataclass(frozen=True)
class Fit:
    name: str
    formula: str
    sample: Callable[[Real], Sample]
    interval: tuple[float, float]
    terms: dict[int, int]  # By the float's width.


def exp_sample(r: Real) -> Sample:
    return Sample(r, (mp.expm1(r) - r) / r**2, r**2 / mp.expm1(r))


def tanh_sample(r: Real) -> Sample:
    return Sample(r, (mp.expm1(2 * r) - 2 * r) / r**2, r**2 / mp.expm1(2 * r))


def log_sample(s: Real) -> Sample:
    log = 2 * mp.atanh(s)
    return Sample(s**2, (log - 2 * s) / s**3, s**3 / log)


def precise_log_sample(s: Real) -> Sample:
    log = 2 * mp.atanh(s)
    return Sample(s**2, (log - 2 * s - 2 * s**3 / 3) / s**5, s**5 / log)


def odd_sample(function: Callable[[Real], Real]) -> Callable[[Real], Sample]:
    return lambda x: Sample(x**2, (function(x) - x) / x**3, x**3 / function(x))


def cos_sample(r: Real) -> Sample:
    return Sample(r**2, (mp.cos(r) - 1) / r**2, r**2 / mp.cos(r))


def erf_sample(x: Real) -> Sample:
    u = mp.tan(mp.asin(mp.erf(x)) / 2)
    # Where u nears 1 the slope vanishes, and the error is of second order.
    slope = max((1 - u**2) / (1 + u**2), 2e-4)
    return Sample(x**2 - 4, u / x, slope * x / u)


def erf_near_sample(x: Real) -> Sample:
    return Sample(x**2, mp.erf(x) / x - 1, x / mp.erf(x))


def erf_far_sample(x: Real) -> Sample:
    return Sample(x - 1, mp.log(mp.erfc(x)), max(mp.erfc(x) / mp.erf(x), 1e-14))


FITS = (
    Fit("Exp", "exp(r) = 1 + r + r^2 P(r)", exp_sample, (-0.694, 0.694), {32: 6, 64: 13}),
    Fit("Decay", "exp(r) = 1 + r + r^2 P(r)", exp_sample, (-0.347, 0.347), {32: 5}),
    Fit("Tanh", "expm1(2r) = 2r + r^2 P(r)", tanh_sample, (-0.174, 0.174), {32: 5}),
    Fit("Log", "2 atanh(s) = 2s + s^3 P(s^2)", log_sample, (0, 0.172), {32: 3, 64: 7}),
    Fit("Pow", "2 atanh(s) = 2s + 2s^3/3 + s^5 P(s^2)", precise_log_sample, (0, 0.172), {64: 8}),
    Fit("Sin", "sin(r) = r + r^3 P(r^2)", odd_sample(mp.sin), (0, 0.83), {32: 3, 64: 6}),
    Fit("Cos", "cos(r) = 1 + r^2 P(r^2)", cos_sample, (0, 0.83), {32: 4, 64: 7}),
    Fit("Atan", "atan(t) = t + t^3 P(t^2)", odd_sample(mp.atan), (0, 1), {32: 9, 64: 20}),
    Fit("Erf", "erf(x) = 2u / (1 + u^2), u = x P(x^2 - 4)", erf_sample, (0, 3.92), {32: 14}),
    Fit("ErfNear", "erf(x) = x + x P(x^2)", erf_near_sample, (0, 1), {64: 12}),
    Fit("ErfFar", "erf(x) = 1 - exp(P(x - 1))", erf_far_sample, (1, 6), {64: 17}),
)


def to_float(value: Real, width: int, rounding: str = "n") -> float:
    return float(mp.mpf(value, prec=SIGNIFICANT_BITS[width], rounding=rounding))


def errors(samples: Sequence[Sample], polynomial: Sequence[Real]) -> list[Real]:
    return [
        abs((sum(c * s.x**i for i, c in enumerate(polynomial)) - s.target) * s.weight)
        for s in samples
    ]


def least_squares(
    samples: Sequence[Sample], emphasis: Sequence[Real], terms: int, fixed: Sequence[float]
) -> list[Real]:
    """The best polynomial whose lowest coefficients are `fixed`."""
    weights = [e * s.weight**2 for e, s in zip(emphasis, samples, strict=True)]
    moments, projections = [], []
    for _ in range(2 * terms - 1):
        moments.append(mp.fsum(weights))
        projections.append(mp.fdot(weights, [s.target for s in samples]))
        weights = [w * s.x for w, s in zip(weights, samples, strict=True)]
    free = range(len(fixed), terms)
    matrix = [[moments[i + j] for j in free] for i in free]
    right = [projections[i] - sum(c * moments[i + j] for j, c in enumerate(fixed)) for i in free]
    return [*fixed, *mp.lu_solve(matrix, right)]


def minimax(samples: Sequence[Sample], terms: int, width: int) -> list[float]:
    """Lawson's iteration. Each coefficient then makes up for the rounding of those below it."""
    emphasis = [mp.one] * len(samples)
    for _ in range(ITERATIONS):
        misses = errors(samples, least_squares(samples, emphasis, terms, []))
        worst = max(misses)
        emphasis = [e * miss / worst for e, miss in zip(emphasis, misses, strict=True)]
    rounded: list[float] = []
    for i in range(terms):
        rounded.append(to_float(least_squares(samples, emphasis, terms, rounded)[i], width))
    return rounded


def array(name: str, width: int, values: Sequence[float]) -> str:
    return f"inline constexpr double k{name}{width}[] = {{{', '.join(map(repr, values))}}};"


def polynomial_lines(fit: Fit) -> Iterator[str]:
    low, high = fit.interval
    angles = (mp.pi * (i + 0.5) / SAMPLES for i in range(SAMPLES))
    samples = [fit.sample(low + (high - low) * (1 + mp.cos(angle)) / 2) for angle in angles]
    yield f"\n// {fit.formula}, on [{low}, {high}]."
    for width, terms in fit.terms.items():
        polynomial = minimax(samples, terms, width)
        yield f"// Relative error {float(max(errors(samples, polynomial))):.1e}."
        yield array(fit.name, width, polynomial)


def parts(value: Real, count: int, width: int) -> list[float]:
    found: list[float] = []
    for _ in range(count):
        found.append(to_float(value - mp.fsum(found), width, rounding="d"))
    return found


def two_over_pi_digits(count: int) -> list[int]:
    with mp.workprec(DIGIT_BITS * (count + 1)):
        return [
            int(mp.ldexp(2 / mp.pi, DIGIT_BITS * (i + 1))) % 2**DIGIT_BITS for i in range(count)
        ]


def header_lines() -> Iterator[str]:
    yield "// Written by fit_coefficients.py. A name ends in the width of its floats."
    yield "// Polynomials start with their constant term."
    yield "#pragma once\n\n#include <cstdint>\n\nnamespace rondel::math {"
    for fit in FITS:
        yield from polynomial_lines(fit)
    yield "\n// Constants as sums of floats. Positive parts keep the sign of a zero."
    for width in SIGNIFICANT_BITS:
        yield array("Ln2Parts", width, parts(mp.ln2, 2, width))
        yield array("Log10Of2Parts", width, parts(mp.log10(2), 2, width))
        yield array("HalfPiParts", width, parts(mp.pi / 2, 3, width))
    yield array("TwoThirdsParts", 64, parts(mp.mpf(2) / 3, 2, 64))
    digits = ", ".join(f"{digit:#014x}" for digit in two_over_pi_digits(24))
    yield "\n// The digits of 2 / pi after the point, in base 2^kDigitBits."
    yield f"inline constexpr int kDigitBits = {DIGIT_BITS};"
    yield f"inline constexpr uint64_t kTwoOverPiDigits[] = {{{digits}}};"
    yield "\n}  // namespace rondel::math"


if __name__ == "__main__":
    mp.prec = 400
    print("\n".join(header_lines()))
