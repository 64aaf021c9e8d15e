#include "jit/kernel/math/division.h"

#include <cmath>

#include "jit/kernel/math/floats.h"

namespace rondel::math {
namespace {

// C's fmod, which is exact: long division, with nearly a mantissa of quotient bits a step.
Reg TruncatedRemainder(Reg a, Reg b) {
  loop::Builder& builder = *a.builder;
  const Reg divisor = Abs(b);
  const Reg step_mantissa = Decompose(divisor, 1).mantissa * PowerOfTwo(2 - FractionBits(a));
  const loop::Variable rest =
      builder.Declare(Select((Abs(a) < INFINITY) & (0 < divisor), Abs(a), NAN));
  builder.While([&] { return builder.Any(divisor <= builder.Get(rest)); },
                [&] {
                  const Reg r = builder.Get(rest);
                  const Reg leading_bit = Bitcast(BitsOf(r) & BitsOf(Like(r, INFINITY)), r.dtype());
                  const Reg multiple = Max(leading_bit * step_mantissa, divisor);
                  // The quotient may have rounded up to the next whole number.
                  const Reg left = Fma(-Floor(r / multiple), multiple, r);
                  builder.Set(rest,
                              Select(divisor <= r, Select(left < 0, left + multiple, left), r));
                });
  return CopySign(builder.Get(rest), a);
}

Division DivideFloats(Reg a, Reg b) {
  const Reg truncated = TruncatedRemainder(a, b);
  const Reg rounded_up = (truncated != 0) & ((truncated < 0) ^ (b < 0));
  const Reg nearly_whole = (a - truncated) / b - Convert(rounded_up, a.dtype());
  const Reg whole = Floor(nearly_whole);
  Reg quotient = Select(0.5 < nearly_whole - whole, whole + 1, whole);
  quotient = Select(nearly_whole == 0, CopySign(Like(a, 0), a / b), quotient);
  return {Select(b == 0, a / b, quotient),
          CopySign(Select(rounded_up, truncated + b, truncated), b)};
}

// The divisor is neither 0 nor -1.
Reg FlooredQuotient(Reg a, Reg b) {
  const int bytes = SizeOf(a.dtype());
  if (bytes < 8 && (a.lanes() > 1 || b.lanes() > 1)) {
    // Only floats divide in vectors. With bits to spare, no quotient rounds to a whole number.
    const DType wide = bytes == 4 ? DType::kFloat64 : DType::kFloat32;
    return Convert(Floor(Convert(a, wide) / Convert(b, wide)), a.dtype());
  }
  const Reg truncated = a / b;
  if (!IsSigned(a.dtype())) return truncated;
  return truncated - Convert((truncated * b != a) & ((a ^ b) < 0), a.dtype());
}

Division DivideIntegers(Reg a, Reg b) {
  Reg is_special = b == 0;
  if (IsSigned(b.dtype())) is_special = is_special | (b == -1);
  const Reg divisor = Select(is_special, 1, b);
  const Reg quotient = FlooredQuotient(a, divisor);
  return {Select(is_special, a * b, quotient), a - quotient * divisor};
}

}  // namespace

Division DivideFlooring(Reg a, Reg b) {
  return IsFloat(a.dtype()) ? DivideFloats(a, b) : DivideIntegers(a, b);
}

}  // namespace rondel::math
