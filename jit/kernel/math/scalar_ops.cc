#include "jit/kernel/math/scalar_ops.h"

#include "jit/kernel/math/bits.h"
#include "jit/kernel/math/division.h"
#include "jit/kernel/math/exponential.h"
#include "jit/kernel/math/floats.h"
#include "jit/kernel/math/logarithm.h"
#include "jit/kernel/math/power.h"
#include "jit/kernel/math/trigonometry.h"

namespace rondel {
namespace math {
namespace {

Reg WidenHalf(Reg x) { return IsHalf(x.dtype()) ? Convert(x, DType::kFloat32) : x; }

Reg Cast(Reg x, DType dtype) {
  if (!IsFloat(x.dtype()) || !IsInteger(dtype)) return Convert(x, dtype);
  x = WidenHalf(x);
  // Unlike the largest integer, its successor is a float.
  const double too_large = PowerOfTwo(8 * SizeOf(dtype) - (IsSigned(dtype) ? 1 : 0));
  const Reg number = AtLeast(Select(x == x, x, 0), static_cast<double>(MinInteger(dtype)));
  return Select(too_large <= x, x.builder->Bits(dtype, MaxInteger(dtype)), Convert(number, dtype));
}

// Min and Max already pass on a NaN in their second operand.
Reg KeepNan(Reg first, Reg result) {
  return IsFloat(first.dtype()) ? Select(first != first, first, result) : result;
}

// `a` and `b` are the first and the last operand, and not 16-bit floats.
Reg Compute(ScalarOp op, Reg a, Reg b) {
  using enum ScalarOp;
  // clang-format off
  switch (op) {
    case kNeg: return -a;
    case kAbs: return Abs(a);
    case kNot: return a ^ a.builder->Integer(a.dtype(), -1);
    case kFloor: return Floor(a);
    case kCeil: return Apply(Primitive::kCeil, a);
    case kTrunc: return Apply(Primitive::kTrunc, a);
    case kRound: return Round(a);
    case kSqrt: return Sqrt(a);
    case kExp: return Exp(a);
    case kExpm1: return Expm1(a);
    case kLog: return Log(a);
    case kLog1p: return Log1p(a);
    case kLog2: return Log2(a);
    case kLog10: return Log10(a);
    case kSin: return Sin(a);
    case kCos: return Cos(a);
    case kTan: return Tan(a);
    case kAsin: return Asin(a);
    case kAcos: return Acos(a);
    case kAtan: return Atan(a);
    case kSinh: return Sinh(a);
    case kCosh: return Cosh(a);
    case kTanh: return Tanh(a);
    case kAsinh: return Asinh(a);
    case kAcosh: return Acosh(a);
    case kAtanh: return Atanh(a);
    case kErf: return Erf(a);
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kFloorDiv: return DivideFlooring(a, b).quotient;
    case kMod: return DivideFlooring(a, b).remainder;
    case kPow: return Pow(a, b);
    case kDiv: return a / b;
    case kAtan2: return Atan2(a, b);
    case kHypot: return Hypot(a, b);
    case kMax: return KeepNan(a, Max(a, b));
    case kMin: return KeepNan(a, Min(a, b));
    case kAnd: return a & b;
    case kOr: return a | b;
    case kXor: return a ^ b;
    case kShiftLeft: return ShiftLeft(a, b);
    case kShiftRight: return ShiftRight(a, b);
    case kThreefry: return Threefry(a, b);
    case kEqual: return a == b;
    case kNotEqual: return a != b;
    case kLess: return a < b;
    case kLessEqual: return a <= b;
    case kCast: case kBitcast: case kSelect: break;
  }
  // clang-format on
  return a;
}

}  // namespace
}  // namespace math

loop::Reg EmitScalarOp(ScalarOp op, DType result, absl::Span<const loop::Reg> operands) {
  const loop::Reg first = operands.front();
  if (op == ScalarOp::kCast) return math::Cast(first, result);
  if (op == ScalarOp::kBitcast) return math::Bitcast(first, result);
  if (op == ScalarOp::kSelect) return Select(first, operands[1], operands[2]);
  const loop::Reg value =
      math::Compute(op, math::WidenHalf(first), math::WidenHalf(operands.back()));
  return math::Convert(value, result);
}

loop::Reg EmitDecay(loop::Reg x) { return math::Decay(x); }

}  // namespace rondel
