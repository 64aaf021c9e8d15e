#include "runtime/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace rondel {
namespace {

struct Facts {
  const char* name;
  int size;
  int fraction_bits = 0;
};

constexpr std::array<Facts, kDTypeCount> kFacts = {{
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2, 10},
    {"bfloat16", 2, 7},
    {"float32", 4, 23},
    {"float64", 8, 52},
}};

int FractionBits(DType dtype) { return kFacts[static_cast<int>(dtype)].fraction_bits; }
int ExponentBias(DType dtype) { return (1 << (SizeOf(dtype) * 8 - FractionBits(dtype) - 2)) - 1; }
uint64_t AllOnes(DType dtype) { return ~uint64_t{0} >> (64 - SizeOf(dtype) * 8); }

constexpr uint64_t kHalfSign = 0x8000;

uint64_t HalfInfinity(DType dtype) {
  return static_cast<uint64_t>(2 * ExponentBias(dtype) + 1) << FractionBits(dtype);
}

uint64_t EncodeHalf(DType dtype, double value) {
  const int fraction_bits = FractionBits(dtype);
  const uint64_t sign = std::signbit(value) ? kHalfSign : 0;
  if (std::isnan(value)) return sign | HalfInfinity(dtype) | (uint64_t{1} << (fraction_bits - 1));
  if (std::isinf(value)) return sign | HalfInfinity(dtype);
  if (value == 0) return sign;
  const int min_exponent = 1 - ExponentBias(dtype);
  const int exponent = std::max(std::ilogb(value), min_exponent);
  const double significand = std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent));
  // The significand's leading one, and a carry out of it, spill into the exponent field.
  const uint64_t magnitude = (static_cast<uint64_t>(exponent - min_exponent) << fraction_bits) +
                             static_cast<uint64_t>(significand);
  return sign | std::min(magnitude, HalfInfinity(dtype));
}

double DecodeHalf(DType dtype, uint64_t bits) {
  const int fraction_bits = FractionBits(dtype);
  const uint64_t magnitude = bits & (kHalfSign - 1);
  double value = magnitude == HalfInfinity(dtype) ? INFINITY : NAN;
  if (magnitude < HalfInfinity(dtype)) {
    const int field = std::max(static_cast<int>(magnitude >> fraction_bits), 1);
    const uint64_t significand = magnitude - (static_cast<uint64_t>(field - 1) << fraction_bits);
    value =
        std::ldexp(static_cast<double>(significand), field - ExponentBias(dtype) - fraction_bits);
  }
  return (bits & kHalfSign) != 0 ? -value : value;
}

}  // namespace

int SizeOf(DType dtype) { return kFacts[static_cast<int>(dtype)].size; }
const char* NameOf(DType dtype) { return kFacts[static_cast<int>(dtype)].name; }

DType SignedOfSize(int bytes) {
  return static_cast<DType>(static_cast<int>(DType::kInt8) +
                            std::countr_zero(static_cast<unsigned>(bytes)));
}

DType UnsignedOfSize(int bytes) {
  return static_cast<DType>(static_cast<int>(DType::kUInt8) +
                            std::countr_zero(static_cast<unsigned>(bytes)));
}

int64_t MinInteger(DType dtype) {
  return IsSigned(dtype) ? -static_cast<int64_t>(MaxInteger(dtype)) - 1 : 0;
}

uint64_t MaxInteger(DType dtype) {
  if (dtype == DType::kBool) return 1;
  return IsSigned(dtype) ? AllOnes(dtype) >> 1 : AllOnes(dtype);
}

FloatLimits LimitsOf(DType dtype) {
  const double epsilon = std::ldexp(1.0, -FractionBits(dtype));
  return {.max = std::ldexp(2 - epsilon, ExponentBias(dtype)),
          .epsilon = epsilon,
          .smallest_normal = std::ldexp(1.0, 1 - ExponentBias(dtype))};
}

uint64_t EncodeFloat(DType dtype, double value) {
  if (dtype == DType::kFloat64) return std::bit_cast<uint64_t>(value);
  if (dtype == DType::kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  return EncodeHalf(dtype, value);
}

double DecodeFloat(DType dtype, uint64_t bits) {
  if (dtype == DType::kFloat64) return std::bit_cast<double>(bits);
  if (dtype == DType::kFloat32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return DecodeHalf(dtype, bits);
}

uint64_t EncodeInteger(DType dtype, int64_t value) {
  if (dtype == DType::kBool) return value != 0 ? 1 : 0;
  if (dtype == DType::kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (IsFloat(dtype)) return EncodeFloat(dtype, static_cast<double>(value));
  return static_cast<uint64_t>(value) & AllOnes(dtype);
}

int64_t DecodeInteger(DType dtype, uint64_t bits) {
  if (!IsSigned(dtype)) return static_cast<int64_t>(bits);
  const int spare = 64 - SizeOf(dtype) * 8;
  return static_cast<int64_t>(bits << spare) >> spare;
}

}  // namespace rondel
