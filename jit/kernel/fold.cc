#include "jit/kernel/fold.h"

namespace rondel::loop {
namespace {

uint64_t AllOnes(DType dtype) { return EncodeInteger(dtype, -1); }

bool Less(DType dtype, uint64_t a, uint64_t b) {
  return IsSigned(dtype) ? DecodeInteger(dtype, a) < DecodeInteger(dtype, b) : a < b;
}

std::optional<uint64_t> FoldUnwrapped(Primitive primitive, DType dtype, uint64_t a, uint64_t b) {
  const int64_t signed_a = DecodeInteger(dtype, a);
  const int64_t signed_b = DecodeInteger(dtype, b);
  switch (primitive) {
    case Primitive::kAdd:
      return a + b;
    case Primitive::kSub:
      return a - b;
    case Primitive::kMul:
      return a * b;
    case Primitive::kDiv:
    case Primitive::kRem: {
      const bool divide = primitive == Primitive::kDiv;
      if (b == 0) return std::nullopt;
      if (!IsSigned(dtype)) return divide ? a / b : a % b;
      if (signed_b == -1) return divide ? -a : 0;
      return divide ? signed_a / signed_b : signed_a % signed_b;
    }
    case Primitive::kMin:
      return Less(dtype, a, b) ? a : b;
    case Primitive::kMax:
      return Less(dtype, b, a) ? a : b;
    case Primitive::kAnd:
      return a & b;
    case Primitive::kOr:
      return a | b;
    case Primitive::kXor:
      return a ^ b;
    case Primitive::kShiftLeft:
    case Primitive::kShiftRight:
      if (b >= 8 * SizeOf(dtype)) return std::nullopt;
      if (primitive == Primitive::kShiftLeft) return a << b;
      return IsSigned(dtype) ? static_cast<uint64_t>(signed_a >> b) : a >> b;
    case Primitive::kEqual:
      return a == b;
    case Primitive::kNotEqual:
      return a != b;
    case Primitive::kLess:
      return Less(dtype, a, b);
    case Primitive::kLessEqual:
      return !Less(dtype, b, a);
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<uint64_t> FoldConstants(Primitive primitive, DType dtype, uint64_t a, uint64_t b) {
  std::optional<uint64_t> bits = FoldUnwrapped(primitive, dtype, a, b);
  if (bits) *bits &= AllOnes(dtype);
  return bits;
}

bool IsIdentity(Primitive primitive, DType dtype, uint64_t constant) {
  switch (primitive) {
    case Primitive::kAdd:
    case Primitive::kSub:
    case Primitive::kOr:
    case Primitive::kXor:
    case Primitive::kShiftLeft:
    case Primitive::kShiftRight:
      return constant == 0;
    case Primitive::kMul:
    case Primitive::kDiv:
      return constant == 1;
    case Primitive::kAnd:
      return constant == AllOnes(dtype);
    default:
      return false;
  }
}

std::optional<uint64_t> FoldAbsorbing(Primitive primitive, DType dtype, uint64_t constant) {
  if ((primitive == Primitive::kMul || primitive == Primitive::kAnd) && constant == 0) return 0;
  if (primitive == Primitive::kRem && constant == 1) return 0;
  if (primitive == Primitive::kOr && constant == AllOnes(dtype)) return constant;
  return std::nullopt;
}

bool IsCommutative(Primitive primitive) {
  switch (primitive) {
    case Primitive::kAdd:
    case Primitive::kMul:
    case Primitive::kMin:
    case Primitive::kMax:
    case Primitive::kAnd:
    case Primitive::kOr:
    case Primitive::kXor:
    case Primitive::kEqual:
    case Primitive::kNotEqual:
      return true;
    default:
      return false;
  }
}

}  // namespace rondel::loop
