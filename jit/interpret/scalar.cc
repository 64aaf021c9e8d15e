#include "jit/interpret/scalar.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace rondel {
namespace {

using enum ScalarOp;

template <typename T>
struct Division {
  T quotient;
  T remainder;
};

// Each step rounds in T, as it does in NumPy.
template <typename T>
Division<T> DivideFloats(T a, T b) {
  T remainder = std::fmod(a, b);
  if (b == 0) return {a / b, remainder};
  T quotient = (a - remainder) / b;
  if (remainder == 0) {
    remainder = std::copysign(T{0}, b);
  } else if ((remainder < 0) != (b < 0)) {
    remainder += b;
    quotient -= 1;
  }
  if (quotient == 0) return {std::copysign(T{0}, a / b), remainder};
  const T whole = std::floor(quotient);
  return {quotient - whole > 0.5 ? whole + 1 : whole, remainder};
}

Division<uint64_t> DivideIntegers(DType dtype, uint64_t a, uint64_t b) {
  if (b == 0) return {0, 0};
  if (!IsSigned(dtype)) return {a / b, a % b};
  const auto dividend = static_cast<int64_t>(a);
  const auto divisor = static_cast<int64_t>(b);
  if (divisor == -1) return {-a, 0};
  const bool rounded_up = dividend % divisor != 0 && (dividend < 0) != (divisor < 0);
  const auto quotient = static_cast<uint64_t>(dividend / divisor - (rounded_up ? 1 : 0));
  return {quotient, a - quotient * b};
}

// glibc's powl gives infinity for -infinity to the power -2^63, so even powers get no sign to see.
template <typename Wide>
Wide Power(Wide base, Wide exponent) {
  return std::pow(std::fmod(exponent, 2) == 0 ? std::abs(base) : base, exponent);
}

template <typename Wide>
Wide MathFunction(ScalarOp op, Wide a, Wide b) {
  // clang-format off
  switch (op) {
    case kExp: return std::exp(a);
    case kExpm1: return std::expm1(a);
    case kLog: return std::log(a);
    case kLog1p: return std::log1p(a);
    case kLog2: return std::log2(a);
    case kLog10: return std::log10(a);
    case kSin: return std::sin(a);
    case kCos: return std::cos(a);
    case kTan: return std::tan(a);
    case kAsin: return std::asin(a);
    case kAcos: return std::acos(a);
    case kAtan: return std::atan(a);
    case kSinh: return std::sinh(a);
    case kCosh: return std::cosh(a);
    case kTanh: return std::tanh(a);
    case kAsinh: return std::asinh(a);
    case kAcosh: return std::acosh(a);
    case kAtanh: return std::atanh(a);
    case kErf: return std::erf(a);
    case kPow: return Power(a, b);
    case kAtan2: return std::atan2(a, b);
    case kHypot: return std::hypot(a, b);
    default: return NAN;
  }
  // clang-format on
}

template <typename T, typename Wide>
T FloatOp(ScalarOp op, T a, T b) {
  // clang-format off
  switch (op) {
    case kNeg: return -a;
    case kAbs: return std::abs(a);
    case kFloor: return std::floor(a);
    case kCeil: return std::ceil(a);
    case kTrunc: return std::trunc(a);
    case kRound: return std::nearbyint(a);
    case kSqrt: return std::sqrt(a);
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kDiv: return a / b;
    case kFloorDiv: return DivideFloats(a, b).quotient;
    case kMod: return DivideFloats(a, b).remainder;
    case kMax: return std::isnan(a) || a > b ? a : b;
    case kMin: return std::isnan(a) || a < b ? a : b;
    default: return static_cast<T>(MathFunction<Wide>(op, a, b));
  }
  // clang-format on
}

uint64_t IntegerPower(DType dtype, uint64_t base, uint64_t exponent) {
  const bool is_unit = base == 1 || static_cast<int64_t>(base) == -1;
  if (IsSigned(dtype) && static_cast<int64_t>(exponent) < 0 && !is_unit) return 0;
  uint64_t power = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) power *= base;
  }
  return power;
}

uint64_t Threefry(uint64_t key, uint64_t counter) {
  static constexpr std::array<int, 8> kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  const auto key0 = static_cast<uint32_t>(key);
  const auto key1 = static_cast<uint32_t>(key >> 32);
  const std::array<uint32_t, 3> schedule = {key0, key1, key0 ^ key1 ^ 0x1BD11BDAU};
  uint32_t x0 = static_cast<uint32_t>(counter) + key0;
  uint32_t x1 = static_cast<uint32_t>(counter >> 32) + key1;
  for (uint32_t round = 1; round <= 20; ++round) {
    x0 += x1;
    x1 = std::rotl(x1, kRotations[(round - 1) % 8]) ^ x0;
    if (round % 4 == 0) {
      x0 += schedule[round / 4 % 3];
      x1 += schedule[(round / 4 + 1) % 3] + round / 4;
    }
  }
  return uint64_t{x1} << 32 | x0;
}

// Operands arrive extended to 64 bits, and the caller wraps the result.
uint64_t IntegerOp(ScalarOp op, DType dtype, uint64_t a, uint64_t b) {
  const bool negative = IsSigned(dtype) && static_cast<int64_t>(a) < 0;
  const bool less = IsSigned(dtype) ? static_cast<int64_t>(a) < static_cast<int64_t>(b) : a < b;
  const uint64_t sign = negative ? ~uint64_t{0} : 0;
  // clang-format off
  switch (op) {
    case kNeg: return -a;
    case kAbs: return negative ? -a : a;
    case kNot: return dtype == DType::kBool ? a ^ 1 : ~a;
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kFloorDiv: return DivideIntegers(dtype, a, b).quotient;
    case kMod: return DivideIntegers(dtype, a, b).remainder;
    case kPow: return IntegerPower(dtype, a, b);
    case kMax: return less ? b : a;
    case kMin: return less ? a : b;
    case kAnd: return a & b;
    case kOr: return a | b;
    case kXor: return a ^ b;
    case kShiftLeft: return b < 64 ? a << b : 0;
    case kShiftRight: return b < 64 ? ((a ^ sign) >> b) ^ sign : sign;
    case kThreefry: return Threefry(a, b);
    default: return 0;
  }
  // clang-format on
}

template <typename T>
uint64_t Compare(ScalarOp op, T a, T b) {
  if (op == kEqual) return a == b;
  if (op == kNotEqual) return a != b;
  return op == kLess ? a < b : a <= b;
}

uint64_t CastFloat(double value, DType result) {
  if (IsFloat(result)) return EncodeFloat(result, value);
  if (result == DType::kBool) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(MaxInteger(result))) return MaxInteger(result);
  if (value >= 0) return static_cast<uint64_t>(value);
  const auto lowest = static_cast<double>(MinInteger(result));
  return EncodeInteger(result, static_cast<int64_t>(std::max(value, lowest)));
}

uint64_t CastInteger(DType operand, int64_t value, DType result) {
  if (!IsFloat(result)) return EncodeInteger(result, value);
  const bool negative = IsSigned(operand) && value < 0;
  auto magnitude = static_cast<uint64_t>(value);
  if (negative) magnitude = -magnitude;
  // Folding the bits that a double would lose into one avoids rounding twice.
  if (result != DType::kFloat64 && magnitude >> 53 != 0 && magnitude % 2048 != 0) {
    magnitude = (magnitude - magnitude % 2048) | 2048;
  }
  const auto number = static_cast<double>(magnitude);
  return EncodeFloat(result, negative ? -number : number);
}

}  // namespace

uint64_t EvaluateScalar(ScalarOp op, DType operand, DType result,
                        absl::Span<const uint64_t> operands) {
  if (op == kSelect) return operands[0] != 0 ? operands[1] : operands[2];
  if (op == kBitcast) return operands[0];
  if (IsFloat(operand)) {
    const double a = DecodeFloat(operand, operands.front());
    const double b = DecodeFloat(operand, operands.back());
    if (op == kCast) return CastFloat(a, result);
    if (IsComparison(op)) return Compare(op, a, b);
    if (operand == DType::kFloat64) {
      return EncodeFloat(result, FloatOp<double, long double>(op, a, b));
    }
    return EncodeFloat(result,
                       FloatOp<float, double>(op, static_cast<float>(a), static_cast<float>(b)));
  }
  const int64_t a = DecodeInteger(operand, operands.front());
  const int64_t b = DecodeInteger(operand, operands.back());
  if (op == kCast) return CastInteger(operand, a, result);
  if (IsComparison(op)) return IsSigned(operand) ? Compare(op, a, b) : Compare<uint64_t>(op, a, b);
  return EncodeInteger(result, static_cast<int64_t>(IntegerOp(op, operand, a, b)));
}

}  // namespace rondel
