// The operations on single elements. The interpreter and the kernels both follow these rules.
#pragma once

#include <cstdint>

#include "runtime/dtype.h"

namespace rondel {

// Operands share one dtype, which is the result's too, unless a comment says otherwise. Integers
// wrap. 16-bit floats compute in float32 and round after each op. NaN passes through every op.
enum class ScalarOp : uint8_t {
  // One number.
  kNeg,
  kAbs,
  // One integer, whose bits flip, or one bool.
  kNot,
  // One float.
  kFloor,
  kCeil,
  kTrunc,
  kRound,  // Ties go to even.
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kLog2,
  kLog10,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kErf,
  // One element, to any dtype. Floats saturate into integers, with NaN giving 0.
  kCast,
  // One number, to a dtype of the same size that is not bool.
  kBitcast,
  // Two numbers.
  kAdd,
  kSub,
  kMul,
  kFloorDiv,  // As NumPy's. An integer over 0 gives 0, and the smallest one over -1 wraps.
  kMod,       // Takes the divisor's sign. An integer modulo 0 gives 0.
  kPow,       // A negative integer power gives 0, unless the base is 1 or -1.
  // Two floats.
  kDiv,
  kAtan2,
  kHypot,
  // Two elements. Of +0 and -0, either may come out.
  kMax,
  kMin,
  // Two integers or two bools.
  kAnd,
  kOr,
  kXor,
  // Two integers. A count that is negative or too large shifts every bit out.
  kShiftLeft,
  kShiftRight,
  // Two uint64s, a key and a counter: Threefry-2x32 of 20 rounds, with word 0 in the low half.
  kThreefry,
  // Two elements, to bool.
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  // A bool, then the elements for true and for false.
  kSelect,
};
inline constexpr int kScalarOpCount = static_cast<int>(ScalarOp::kSelect) + 1;

constexpr int ArityOf(ScalarOp op) {
  if (op == ScalarOp::kSelect) return 3;
  return op >= ScalarOp::kAdd ? 2 : 1;
}

constexpr bool IsComparison(ScalarOp op) {
  return op >= ScalarOp::kEqual && op <= ScalarOp::kLessEqual;
}

const char* NameOf(ScalarOp op);

// Whether the op takes operands of this dtype.
bool Accepts(ScalarOp op, DType dtype);

// The bits from which a reduction with kAdd, kMul, kMax or kMin starts.
uint64_t IdentityOf(ScalarOp op, DType dtype);

}  // namespace rondel
