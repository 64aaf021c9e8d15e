// What the math functions build on. Every function here takes float32 or float64 registers.
#pragma once

#include <cmath>

#include "absl/types/span.h"
#include "jit/kernel/builder.h"
#include "runtime/dtype.h"

namespace rondel::math {

using loop::Primitive;
using loop::Reg;

inline Reg Apply(Primitive primitive, Reg x) { return x.builder->Apply(primitive, {x}); }
inline Reg Abs(Reg x) { return Apply(Primitive::kAbs, x); }
inline Reg Sqrt(Reg x) { return Apply(Primitive::kSqrt, x); }
inline Reg Floor(Reg x) { return Apply(Primitive::kFloor, x); }
inline Reg Round(Reg x) { return Apply(Primitive::kRoundEven, x); }
inline Reg Convert(Reg x, DType dtype) { return x.builder->Convert(x, dtype); }
inline Reg Bitcast(Reg x, DType dtype) { return x.builder->Bitcast(x, dtype); }

inline Reg Fma(Reg a, double b, Reg c) { return loop::Fma(a, Like(a, b), c); }
inline Reg Fma(Reg a, Reg b, double c) { return loop::Fma(a, b, Like(a, c)); }
inline Reg Select(Reg condition, double if_true, Reg if_false) {
  return loop::Select(condition, Like(if_false, if_true), if_false);
}
inline Reg Select(Reg condition, Reg if_true, double if_false) {
  return loop::Select(condition, if_true, Like(if_true, if_false));
}

// These three let a NaN through.
inline Reg AtMost(Reg x, double limit) { return Min(Like(x, limit), x); }
inline Reg AtLeast(Reg x, double limit) { return Max(Like(x, limit), x); }
inline Reg Clamp(Reg x, double magnitude) { return AtMost(AtLeast(x, -magnitude), magnitude); }

inline bool IsDouble(Reg x) { return x.dtype() == DType::kFloat64; }
inline int FractionBits(Reg x) { return IsDouble(x) ? 52 : 23; }
inline int ExponentBias(Reg x) { return IsDouble(x) ? 1023 : 127; }
inline double PowerOfTwo(int exponent) { return std::ldexp(1.0, exponent); }

inline absl::Span<const double> ByWidth(Reg x, absl::Span<const double> for_float32,
                                        absl::Span<const double> for_float64) {
  return IsDouble(x) ? for_float64 : for_float32;
}

// The bits of a float, as a signed integer.
inline Reg BitsOf(Reg x) { return Bitcast(x, SignedOfSize(SizeOf(x.dtype()))); }
inline Reg HasSignBit(Reg x) { return BitsOf(x) < 0; }
// Negates `x` where the top bit of the integer `signs` is set.
Reg FlipSign(Reg x, Reg signs);
Reg CopySign(Reg magnitude, Reg sign);

// The coefficients start with the constant term.
Reg Polynomial(Reg x, absl::Span<const double> coefficients);

// A product rounded to a whole number, whose magnitude is below 2^(FractionBits - 1).
struct RoundedProduct {
  Reg value;
  Reg low_bits;  // An integer that ends in the bits of `value + offset`.
};
RoundedProduct RoundProduct(Reg x, double factor, int offset = 0);

// `x - count * constant`, for a constant given as a sum of floats.
Reg SubtractMultiple(Reg x, Reg count, absl::Span<const double> parts);

// x = mantissa * 2^exponent, with the mantissa from `lowest` up to twice that.
struct Decomposition {
  Reg mantissa;
  Reg exponent;  // A float.
};
// For a positive, finite `x`, which may be subnormal.
Decomposition Decompose(Reg x, double lowest);

}  // namespace rondel::math
