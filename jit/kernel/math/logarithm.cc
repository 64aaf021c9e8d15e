#include "jit/kernel/math/logarithm.h"

#include <cmath>
#include <numbers>

#include "jit/kernel/math/coefficients.h"

namespace rondel::math {
namespace {

// From here on, asinh(x) and acosh(x) round to log(2x).
constexpr double kLarge = 0x1p28;

Decomposition DecomposeAroundOne(Reg x) { return Decompose(x, std::numbers::sqrt2 / 2); }

// log(1 + f) = 2 atanh(s), and 2s = f - sf, which keeps the rounding of s out of the leading term.
Reg LogNearOne(Reg mantissa) {
  const Reg f = mantissa - 1;
  const Reg s = f / (mantissa + 1);
  const Reg z = s * s;
  return Fma(s, Fma(z, Polynomial(z, ByWidth(z, kLog32, kLog64)), -f), f);
}

Reg AddMultipleOfLn2(Reg x, Reg count) {
  const absl::Span<const double> parts = ByWidth(x, kLn2Parts32, kLn2Parts64);
  return Fma(count, parts[0], Fma(count, parts[1], x));
}

// Corrects the logarithm wherever `x` is not positive and finite.
Reg WithSpecialCases(Reg x, Reg logarithm) {
  const Reg undefined = Select(x == 0, -INFINITY, Like(x, NAN));
  return Select(x <= 0, undefined, Select(x < INFINITY, logarithm, x));
}

// log((1 + x) * 2^doublings). The sign of a zero is lost.
Reg ScaledLog1p(Reg x, Reg doublings) {
  const Reg sum = x + 1;
  const Reg lost = x - (sum - 1);
  const auto [mantissa, exponent] = DecomposeAroundOne(sum);
  return WithSpecialCases(
      sum, AddMultipleOfLn2(LogNearOne(mantissa) + lost / sum, exponent + doublings));
}

// log1p(argument), or log(2x) where x is so large that the argument may have overflowed.
Reg Log1pUnlessLarge(Reg x, Reg argument) {
  const Reg is_large = kLarge < x;
  return ScaledLog1p(Select(is_large, x - 1, argument), Convert(is_large, x.dtype()));
}

}  // namespace

Reg Log(Reg x) {
  const auto [mantissa, exponent] = DecomposeAroundOne(x);
  return WithSpecialCases(x, AddMultipleOfLn2(LogNearOne(mantissa), exponent));
}

Pair PreciseLog(Reg x) {
  const auto [mantissa, exponent] = DecomposeAroundOne(x);
  const Pair s = (mantissa - 1) / ExactSum(mantissa, Like(x, 1));
  const Pair z = s * s;
  Pair series = AddToLarger(kTwoThirdsParts64[0], z * Polynomial(z.high, kPow64));
  series.low = series.low + kTwoThirdsParts64[1];
  const Pair ln2 = {Like(x, kLn2Parts64[0]), Like(x, kLn2Parts64[1])};
  const Pair logarithm = ln2 * exponent + s * AddToLarger(2, z * series);
  return {WithSpecialCases(x, logarithm.high), logarithm.low};
}

Reg Log1p(Reg x) { return CopySign(ScaledLog1p(x, Like(x, 0)), x); }

Reg Log2(Reg x) {
  const auto [mantissa, exponent] = DecomposeAroundOne(x);
  return WithSpecialCases(x, Fma(LogNearOne(mantissa), std::numbers::log2e, exponent));
}

Reg Log10(Reg x) {
  const auto [mantissa, exponent] = DecomposeAroundOne(x);
  const absl::Span<const double> parts = ByWidth(x, kLog10Of2Parts32, kLog10Of2Parts64);
  const Reg small = Fma(LogNearOne(mantissa), std::numbers::log10e, exponent * parts[1]);
  return WithSpecialCases(x, Fma(exponent, parts[0], small));
}

Reg Asinh(Reg x) {
  const Reg a = Abs(x);
  return CopySign(Log1pUnlessLarge(a, Fma(a, a / (Sqrt(Fma(a, a, 1)) + 1), a)), x);
}

Reg Acosh(Reg x) {
  const Reg t = Select(x < 1, NAN, x - 1);
  return Log1pUnlessLarge(x, t + Sqrt(Fma(t, t, t + t)));
}

Reg Atanh(Reg x) {
  const Reg a = Abs(x);
  return CopySign(Log1p((a + a) / (1 - a)) * 0.5, x);
}

}  // namespace rondel::math
