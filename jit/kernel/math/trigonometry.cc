#include "jit/kernel/math/trigonometry.h"

#include <cmath>
#include <numbers>

#include "jit/kernel/math/coefficients.h"
#include "jit/kernel/math/pair.h"

namespace rondel::math {
namespace {

using std::numbers::pi;

// x = quadrant * pi / 2 + rest, where |rest| is at most about pi / 4.
struct Angle {
  Reg quadrant;  // An integer, of which the last two bits count.
  Reg rest;
};

// Payne and Hanek's reduction: multiplies by 2 / pi exactly, digit by digit, and drops whole turns.
Angle ReduceHuge(Reg x) {
  loop::Builder& builder = *x.builder;
  // The largest exponent, the worst cancellation and the result's precision all take bits.
  const int digit_count = IsDouble(x) ? 24 : 4;
  const Reg digits =
      builder.Table(DType::kInt64, absl::MakeConstSpan(kTwoOverPiDigits, digit_count));
  const Reg wide = Convert(x, DType::kFloat64);
  const Reg zero = builder.Splat(Like(wide, 0), x.lanes());
  const loop::Variable scaled = builder.Declare(wide);
  const loop::Variable whole = builder.Declare(zero);
  const loop::Variable fraction = builder.Declare(zero);
  const loop::Variable lost = builder.Declare(zero);
  const auto add = [&](Reg term) {
    term = Fma(Round(term * 0.25), -4, term);
    const Pair sum = ExactSum(builder.Get(fraction), term - Round(term));
    builder.Set(whole, builder.Get(whole) + Round(term) + Round(sum.high));
    builder.Set(fraction, sum.high - Round(sum.high));
    builder.Set(lost, builder.Get(lost) + sum.low);
  };
  builder.For(builder.Index(0), builder.Index(digit_count), 1, [&](Reg i) {
    const Reg digit = builder.Load(builder.Offset(digits, DType::kInt64, i), DType::kInt64, 1);
    builder.Set(scaled, builder.Get(scaled) * PowerOfTwo(-kDigitBits));
    const Pair product = ExactProduct(builder.Get(scaled), Convert(digit, DType::kFloat64));
    add(product.high);
    add(product.low);
  });
  const Pair rest = Pair{builder.Get(fraction), builder.Get(lost)} *
                    Pair{Like(wide, kHalfPiParts64[0]), Like(wide, kHalfPiParts64[1])};
  return {Convert(RoundProduct(builder.Get(whole), 1).low_bits, BitsOf(x).dtype()),
          Convert(rest.high + rest.low, x.dtype())};
}

Angle Reduce(Reg x) {
  loop::Builder& builder = *x.builder;
  const RoundedProduct count = RoundProduct(x, 2 / pi);
  const loop::Variable quadrant = builder.Declare(count.low_bits);
  const loop::Variable rest =
      builder.Declare(SubtractMultiple(x, count.value, ByWidth(x, kHalfPiParts32, kHalfPiParts64)));
  const Reg is_huge = (IsDouble(x) ? 0x1p40 : 0x1p20) < Abs(x);
  builder.If(builder.Any(is_huge), [&] {
    // The other lanes keep their bits, so that no result depends on its neighbours.
    const Angle huge = ReduceHuge(x);
    builder.Set(quadrant, Select(is_huge, huge.quadrant, builder.Get(quadrant)));
    builder.Set(rest, Select(is_huge, huge.rest, builder.Get(rest)));
  });
  return {builder.Get(quadrant), builder.Get(rest)};
}

// r + r^3 P(r^2). Adding 0 keeps the sign of a zero `r` where P is negative.
Reg OddSeries(Reg r, absl::Span<const double> coefficients) {
  const Reg z = r * r;
  return Fma(r, Fma(z, Polynomial(z, coefficients), 0), r);
}

Reg SinNearZero(Reg r) { return OddSeries(r, ByWidth(r, kSin32, kSin64)); }

Reg CosNearZero(Reg r) {
  const Reg z = r * r;
  return Fma(z, Polynomial(z, ByWidth(r, kCos32, kCos64)), 1);
}

Reg SinOf(Angle angle) {
  const auto [quadrant, r] = angle;
  const Reg value = Select((quadrant & 1) == 0, SinNearZero(r), CosNearZero(r));
  return FlipSign(value, quadrant << (8 * SizeOf(r.dtype()) - 2));
}

// The angle of a point with no negative coordinate, other than (0, 0) and (inf, inf).
Reg FirstQuadrantAngle(Reg y, Reg x) {
  const Reg is_steep = x < y;
  const Reg slope = Select(is_steep, x, y) / Select(is_steep, y, x);
  const Reg angle = OddSeries(slope, ByWidth(x, kAtan32, kAtan64));
  return Select(is_steep, pi / 2 - angle, angle);
}

Reg MirrorIfNegative(Reg angle, Reg x) { return Select(HasSignBit(x), pi - angle, angle); }

Reg OtherLeg(Reg x) { return Sqrt(Fma(-x, x, 1)); }

}  // namespace

Reg Sin(Reg x) { return SinOf(Reduce(x)); }

Reg Cos(Reg x) {
  const Angle angle = Reduce(x);
  return SinOf({angle.quadrant + 1, angle.rest});
}

Reg Tan(Reg x) {
  const auto [quadrant, r] = Reduce(x);
  const Reg is_even = (quadrant & 1) == 0;
  const Reg sin = SinNearZero(r);
  const Reg cos = CosNearZero(r);
  return Select(is_even, sin, -cos) / Select(is_even, cos, sin);
}

Reg Asin(Reg x) { return CopySign(FirstQuadrantAngle(Abs(x), OtherLeg(x)), x); }

Reg Acos(Reg x) { return MirrorIfNegative(FirstQuadrantAngle(OtherLeg(x), Abs(x)), x); }

Reg Atan(Reg x) { return CopySign(FirstQuadrantAngle(Abs(x), Like(x, 1)), x); }

Reg Atan2(Reg y, Reg x) {
  const Reg diagonal = Select(y == 0, 0, Like(y, pi / 4));
  const Reg angle = Select(Abs(y) == Abs(x), diagonal, FirstQuadrantAngle(Abs(y), Abs(x)));
  return CopySign(MirrorIfNegative(angle, x), y);
}

}  // namespace rondel::math
