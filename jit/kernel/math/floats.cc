#include "jit/kernel/math/floats.h"

namespace rondel::math {

Reg FlipSign(Reg x, Reg signs) {
  return Bitcast(BitsOf(x) ^ (signs & BitsOf(Like(x, -0.0))), x.dtype());
}

// Merging bits would save the product, but when a select follows, LLVM 22 gives the masked
// vpternlog a wrong truth table.
Reg CopySign(Reg magnitude, Reg sign) {
  return Abs(magnitude) * FlipSign(Like(sign, 1), BitsOf(sign));
}

Reg Polynomial(Reg x, absl::Span<const double> coefficients) {
  if (coefficients.size() == 1) return Like(x, coefficients[0]);
  return Fma(Polynomial(x, coefficients.subspan(1)), x, coefficients[0]);
}

RoundedProduct RoundProduct(Reg x, double factor, int offset) {
  // Floats of this size have no bits to spare for a fraction.
  const double shifter = 1.5 * PowerOfTwo(FractionBits(x)) + offset;
  const Reg shifted = Fma(x, Like(x, factor), shifter);
  return {shifted - shifter, BitsOf(shifted)};
}

Reg SubtractMultiple(Reg x, Reg count, absl::Span<const double> parts) {
  for (const double part : parts) x = Fma(count, -part, x);
  return x;
}

Decomposition Decompose(Reg x, double lowest) {
  const int shift = FractionBits(x);
  const Reg is_subnormal = x < LimitsOf(x.dtype()).smallest_normal;
  const Reg bits = BitsOf(Select(is_subnormal, x * PowerOfTwo(shift), x));
  const Reg field = (bits - BitsOf(Like(x, lowest))) >> shift;
  // AVX2 converts only 32-bit integers.
  const Reg exponent = Convert(Convert(field, DType::kInt32), x.dtype());
  return {Bitcast(bits - (field << shift), x.dtype()),
          Select(is_subnormal, exponent - shift, exponent)};
}

}  // namespace rondel::math
