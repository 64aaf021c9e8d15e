// Arithmetic on unevaluated sums of two floats, which carry twice the precision.
#pragma once

#include "jit/kernel/math/floats.h"

namespace rondel::math {

struct Pair {
  Reg high;
  Reg low;
};

inline Pair ExactSum(Reg a, Reg b) {
  const Reg sum = a + b;
  const Reg from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

inline Pair ExactProduct(Reg a, Reg b) {
  const Reg product = a * b;
  return {product, Fma(a, b, -product)};
}

inline Pair operator+(Pair a, Pair b) {
  const Pair sum = ExactSum(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}

// The exponent of `larger` is at least that of `b`.
inline Pair AddToLarger(double larger, Pair b) {
  const Reg sum = larger + b.high;
  return {sum, (larger - sum) + b.high + b.low};
}

inline Pair operator*(Pair a, Reg b) {
  const Pair product = ExactProduct(a.high, b);
  return {product.high, Fma(a.low, b, product.low)};
}

inline Pair operator*(Pair a, Pair b) {
  const Pair product = a * b.high;
  return {product.high, Fma(a.high, b.low, product.low)};
}

inline Pair operator/(Reg a, Pair b) {
  const Reg quotient = a / b.high;
  return {quotient, Fma(-quotient, b.low, Fma(-quotient, b.high, a)) / b.high};
}

}  // namespace rondel::math
