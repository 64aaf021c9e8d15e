#pragma once

#include <cstdint>

namespace rondel {

// Numbered as rd_dtype is.
enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};
inline constexpr int kDTypeCount = 13;

constexpr bool IsFloat(DType dtype) { return dtype >= DType::kFloat16; }
constexpr bool IsHalf(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16; }
constexpr bool IsSigned(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kInt64; }
constexpr bool IsUnsigned(DType dtype) { return dtype >= DType::kUInt8 && dtype <= DType::kUInt64; }
constexpr bool IsInteger(DType dtype) { return IsSigned(dtype) || IsUnsigned(dtype); }

// Bytes in one element.
int SizeOf(DType dtype);
const char* NameOf(DType dtype);
DType SignedOfSize(int bytes);
DType UnsignedOfSize(int bytes);

// The range of bool or an integer dtype.
int64_t MinInteger(DType dtype);
uint64_t MaxInteger(DType dtype);

struct FloatLimits {
  double max;
  double epsilon;
  double smallest_normal;
};
FloatLimits LimitsOf(DType dtype);

// An element travels as its bit pattern, zero-extended to 64 bits.

// Rounds to the nearest value of a float dtype, ties to even.
uint64_t EncodeFloat(DType dtype, double value);
double DecodeFloat(DType dtype, uint64_t bits);

// Any dtype: wraps into an integer, rounds into a float, and tests against zero for bool.
uint64_t EncodeInteger(DType dtype, int64_t value);
// Bool or an integer dtype, sign-extended where it is signed.
int64_t DecodeInteger(DType dtype, uint64_t bits);

}  // namespace rondel
