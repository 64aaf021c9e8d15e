#include "jit/kernel/math/power.h"

#include <algorithm>
#include <cmath>

#include "jit/kernel/math/exponential.h"
#include "jit/kernel/math/logarithm.h"

namespace rondel::math {
namespace {

// Squares once for each bit of the largest exponent.
Reg NaturalPow(Reg base, Reg exponent) {
  loop::Builder& builder = *base.builder;
  const int lanes = std::max(base.lanes(), exponent.lanes());
  const loop::Variable power = builder.Declare(builder.Splat(Like(base, 1), lanes));
  const loop::Variable square = builder.Declare(base);
  const loop::Variable bits = builder.Declare(exponent);
  builder.While([&] { return builder.Any(builder.Get(bits) != 0); },
                [&] {
                  const Reg factor = builder.Get(square);
                  const Reg left = builder.Get(bits);
                  builder.Set(power, builder.Get(power) * Select((left & 1) != 0, factor, 1));
                  builder.Set(square, factor * factor);
                  builder.Set(bits, left >> 1);
                });
  return builder.Get(power);
}

Reg IntegerPow(Reg base, Reg exponent) {
  if (!IsSigned(base.dtype())) return NaturalPow(base, exponent);
  const Reg is_negative = exponent < 0;
  const Reg power = NaturalPow(base, Select(is_negative, exponent & 1, exponent));
  return Select(is_negative & (Abs(base) != 1), 0, power);
}

// The exponent magnifies the logarithm's error, so that needs more precision than the result.
Reg PositivePow(Reg base, Reg exponent) {
  if (IsDouble(base)) return PreciseExp(PreciseLog(base) * exponent);
  const Reg logarithm = Log(Convert(base, DType::kFloat64));
  return Convert(Exp(logarithm * Convert(exponent, DType::kFloat64)), base.dtype());
}

Reg FloatPow(Reg base, Reg exponent) {
  const Reg magnitude =
      Select((Abs(base) == 1) | (exponent == 0), 1, PositivePow(Abs(base), exponent));
  const Reg is_odd = Fma(Floor(exponent * 0.5), -2, exponent) == 1;
  const Reg is_complex = (base < 0) & (-INFINITY < base) & (Floor(exponent) != exponent);
  const Reg power =
      Select(is_odd & (Floor(exponent) == exponent), CopySign(magnitude, base), magnitude);
  return Select(is_complex, NAN, power);
}

}  // namespace

Reg Pow(Reg base, Reg exponent) {
  return IsFloat(base.dtype()) ? FloatPow(base, exponent) : IntegerPow(base, exponent);
}

Reg Hypot(Reg a, Reg b) {
  a = Abs(a);
  b = Abs(b);
  // Scaling keeps the larger square away from overflow and from the subnormals.
  const double limit = PowerOfTwo(ExponentBias(a) * 4 / 10);
  const double boost = PowerOfTwo(ExponentBias(a) * 7 / 10);
  const Reg larger = Max(a, b);
  const Reg scale =
      Select(limit < larger, 1 / boost, Select(larger < 1 / limit, boost, Like(a, 1)));
  const Reg x = a * scale;
  const Reg y = b * scale;
  return Select((a == INFINITY) | (b == INFINITY), INFINITY, Sqrt(Fma(x, x, y * y)) / scale);
}

}  // namespace rondel::math
