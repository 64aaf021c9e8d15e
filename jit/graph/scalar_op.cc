#include "jit/graph/scalar_op.h"

#include <array>
#include <cmath>

namespace rondel {

const char* NameOf(ScalarOp op) {
  static constexpr auto kNames = std::to_array({
      "neg",        "abs",        "not",         "floor",    "ceil",      "trunc",     "round",
      "sqrt",       "exp",        "expm1",       "log",      "log1p",     "log2",      "log10",
      "sin",        "cos",        "tan",         "asin",     "acos",      "atan",      "sinh",
      "cosh",       "tanh",       "asinh",       "acosh",    "atanh",     "erf",       "cast",
      "bitcast",    "add",        "sub",         "mul",      "floor_div", "mod",       "pow",
      "div",        "atan2",      "hypot",       "max",      "min",       "and",       "or",
      "xor",        "shift_left", "shift_right", "threefry", "equal",     "not_equal", "less",
      "less_equal", "select",
  });
  static_assert(kNames.size() == kScalarOpCount);
  return kNames[static_cast<int>(op)];
}

bool Accepts(ScalarOp op, DType dtype) {
  using enum ScalarOp;
  const auto among = [op](ScalarOp first, ScalarOp last) { return op >= first && op <= last; };
  if (among(kFloor, kErf) || among(kDiv, kHypot)) return IsFloat(dtype);
  if (among(kNeg, kAbs) || among(kBitcast, kPow)) return dtype != DType::kBool;
  if (op == kNot || among(kAnd, kXor)) return !IsFloat(dtype);
  if (among(kShiftLeft, kShiftRight)) return IsInteger(dtype);
  return op != kThreefry || dtype == DType::kUInt64;
}

uint64_t IdentityOf(ScalarOp op, DType dtype) {
  if (op == ScalarOp::kMax) {
    return IsFloat(dtype) ? EncodeFloat(dtype, -INFINITY) : EncodeInteger(dtype, MinInteger(dtype));
  }
  if (op == ScalarOp::kMin)
    return IsFloat(dtype) ? EncodeFloat(dtype, INFINITY) : MaxInteger(dtype);
  return EncodeInteger(dtype, op == ScalarOp::kMul ? 1 : 0);
}

}  // namespace rondel
