#include "jit/kernel/math/exponential.h"

#include <numbers>
#include <vector>

#include "jit/kernel/math/coefficients.h"

namespace rondel::math {
namespace {

using std::numbers::ln2;

// Beyond these, the functions round to 1 or -1.
constexpr double kExpm1Saturation = 40;
constexpr double kTanhSaturation = 20;
constexpr double kErf32Saturation = 3.92;
constexpr double kErf64Saturation = 6;

// x = count * step + rest, where |rest| is at most half a step.
struct Steps {
  Reg count;
  Reg power;  // 2^count, or 0 where count is minus the exponent's bias.
};

Steps CountSteps(Reg x, double step) {
  const RoundedProduct count = RoundProduct(x, 1 / step, ExponentBias(x));
  return {count.value, Bitcast(count.low_bits << FractionBits(x), x.dtype())};
}

// exp(x) = exp(rest) * root^2. Scaling twice reaches subnormals and infinity with no special case,
// and a root of 0 spares a masked softmax the slow path that some processors take on underflow.
struct Reduction {
  Reg rest;
  Reg root;
};

double ExpLimit(Reg x) { return ExponentBias(x) * 2 * ln2; }

Reduction Reduce(Reg x) {
  x = Clamp(x, ExpLimit(x));
  const Steps steps = CountSteps(x, 2 * ln2);
  const absl::Span<const double> parts = ByWidth(x, kLn2Parts32, kLn2Parts64);
  return {SubtractMultiple(x, steps.count, {2 * parts[0], 2 * parts[1]}), steps.power};
}

// (exp(r) - 1 - r) / r^2
Reg ExpTail(Reg r) { return Polynomial(r, ByWidth(r, kExp32, kExp64)); }

Reg ExpNearZero(Reg r) { return Fma(Fma(ExpTail(r), r, 1), r, 1); }

// factor * expm1(x), finite wherever that product is. The sign of a zero is lost.
Reg ScaledExpm1(Reg x, double factor) {
  const auto [r, root] = Reduce(AtLeast(x, -kExpm1Saturation));
  return Fma(Fma(r * r, ExpTail(r), r), root, root - 1 / root) * (root * factor);
}

// A range this narrow cannot overflow, so it needs one scaling and one part of ln 2.
Reg Expm1OfTwiceFloat32(Reg x) {
  const Steps steps = CountSteps(x, ln2 / 2);
  const Reg r = SubtractMultiple(x, steps.count, {ln2 / 2});
  // Negating the difference keeps the sign of a zero.
  return Fma(r * Fma(Polynomial(r, kTanh32), r, 2), steps.power, -(1 - steps.power));
}

// The quotient cannot exceed 1, and it flattens the polynomial's error as it gets there.
Reg ErfFloat32(Reg x) {
  x = Clamp(x, kErf32Saturation);
  // Expanded around 0, the polynomial would cancel badly at the far end.
  const Reg u = x * Polynomial(Fma(x, x, -4), kErf32);
  return (u + u) / Fma(u, u, 1);
}

Reg ErfFloat64(Reg x) {
  const Reg near = Fma(x, Polynomial(x * x, kErfNear64), x);
  const Reg far = 1 - Exp(Polynomial(AtMost(Abs(x), kErf64Saturation) - 1, kErfFar64));
  return Select(Abs(x) < 1, near, CopySign(far, x));
}

}  // namespace

Reg Exp(Reg x) {
  const auto [r, root] = Reduce(x);
  return ExpNearZero(r) * root * root;
}

Reg Decay(Reg x) {
  if (IsDouble(x)) return Exp(x);
  // The power of two is this much too large, and the polynomial as much too small, so that one
  // product reaches the subnormals. The lowest power is 0, as in Reduce.
  constexpr int kLift = 32;
  const int bias = ExponentBias(x) + kLift;
  x = AtLeast(x, -bias * ln2);
  const RoundedProduct count = RoundProduct(x, 1 / ln2, bias);
  std::vector<double> lowered = {1, 1};
  lowered.insert(lowered.end(), std::begin(kDecay32), std::end(kDecay32));
  for (double& coefficient : lowered) coefficient *= PowerOfTwo(-kLift);
  const Reg rest = SubtractMultiple(x, count.value, {kLn2Parts32[0], kLn2Parts32[1]});
  return Polynomial(rest, lowered) * Bitcast(count.low_bits << FractionBits(x), x.dtype());
}

Reg PreciseExp(Pair x) {
  const Reg high = Clamp(x.high, ExpLimit(x.high));
  const Reg low = Select(high == x.high, x.low, 0);
  const Steps steps = CountSteps(high, 2 * ln2);
  const Pair r = ExactSum(SubtractMultiple(high, steps.count, {2 * kLn2Parts64[0]}),
                          SubtractMultiple(low, steps.count, {2 * kLn2Parts64[1]}));
  Pair sum = r * Polynomial(r.high, absl::MakeConstSpan(kExp64).subspan(1));
  sum = AddToLarger(1, r * AddToLarger(1, r * AddToLarger(kExp64[0], sum)));
  return (sum.high + sum.low) * steps.power * steps.power;
}

Reg Expm1(Reg x) { return CopySign(ScaledExpm1(x, 1), x); }

Reg Sinh(Reg x) {
  const Reg half = ScaledExpm1(Abs(x), 0.5);
  const Reg finite = AtMost(half, LimitsOf(x.dtype()).max);
  const Reg sinh = CopySign(Fma(finite / (finite + 0.5), 0.5, half), x);
  // Halving would round a subnormal.
  return Select(Abs(x) < LimitsOf(x.dtype()).epsilon, x, sinh);
}

Reg Cosh(Reg x) {
  const auto [r, root] = Reduce(Abs(x));
  const Reg half = ExpNearZero(r) * root * (root * 0.5);
  return half + 0.25 / half;
}

Reg Tanh(Reg x) {
  x = Clamp(x, kTanhSaturation);
  const Reg e = IsDouble(x) ? Expm1(x + x) : Expm1OfTwiceFloat32(x);
  return e / (e + 2);
}

Reg Erf(Reg x) { return IsDouble(x) ? ErfFloat64(x) : ErfFloat32(x); }

}  // namespace rondel::math
