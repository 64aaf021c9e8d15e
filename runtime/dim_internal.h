// What the files that implement Dim share.
#pragma once

#include <cstdint>
#include <limits>

#include "runtime/dim.h"

namespace rondel::dim_internal {

inline constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

inline int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return a < 0 ? kLowest : kHighest;
  return sum;
}

inline int64_t SaturatingMul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) != (b < 0) ? kLowest : kHighest;
  return product;
}

inline int64_t FloorDivide(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return SaturatingMul(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

inline int64_t FloorModulo(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return 0;
  return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}

// The operation as an atom, with no attempt to simplify it.
Dim Opaque(Atom::Kind kind, const Dim& a, const Dim& b);

// A polynomial as `factor * atom + rest`, where `rest` has no term with that atom.
struct Factored {
  Dim factor;
  Dim rest;
};
Factored FactorOut(const Dim& dim, const Atom& atom);

}  // namespace rondel::dim_internal
