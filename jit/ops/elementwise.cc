#include <cmath>
#include <numbers>

#include "jit/ops/formulas.h"
#include "jit/ops/ops.h"
#include "jit/ops/promotion.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

using build::Map;
using build::Select;

// The dtype in which two operands meet.
enum class As { kPromoted, kFloat, kTruth };

struct Two {
  Value a;
  Value b;
};

absl::StatusOr<Two> ReadTwo(Context& c, const Operand& x1, const Operand& x2, As as) {
  DType dtype = DType::kBool;
  if (as == As::kFloat && !IsFloat(DTypeOf(x1)) && !IsFloat(DTypeOf(x2))) {
    dtype = DType::kFloat32;
  } else if (as != As::kTruth) {
    RD_ASSIGN_OR_RETURN(dtype, CommonType(x1, x2));
  }
  Two two;
  RD_ASSIGN_OR_RETURN(two.a, ReadAs(c, x1, dtype));
  RD_ASSIGN_OR_RETURN(two.b, ReadAs(c, x2, dtype));
  RD_RETURN_IF_ERROR(BroadcastTogether(c, two.a.shape(), two.b.shape()).status());
  return two;
}

Result Binary(Context& c, ScalarOp op, const Operand& x1, const Operand& x2, As as) {
  RD_ASSIGN_OR_RETURN(const Two two, ReadTwo(c, x1, x2, as));
  RD_RETURN_IF_ERROR(CheckAccepts(op, two.a.dtype()));
  return Map(op, two.a, two.b);
}

Result Unary(Context& c, ScalarOp op, const Tensor& x) {
  RD_RETURN_IF_ERROR(CheckAccepts(op, x.dtype()));
  return Map(op, c.Read(x));
}

Value ReadFloat(Context& c, const Tensor& x) { return c.Read(x, FloatFor(x.dtype())); }

Result Math(Context& c, ScalarOp op, const Tensor& x) { return Map(op, ReadFloat(c, x)); }

Result Rounding(Context& c, ScalarOp op, const Tensor& x) {
  return IsFloat(x.dtype()) ? Map(op, c.Read(x)) : c.Read(x);
}

Value BitsOf(const Value& x) { return build::Bitcast(x, SignedOfSize(SizeOf(x.dtype()))); }
Value SignBitOf(const Value& bits) {
  return bits & build::Integer(bits.dtype(), MinInteger(bits.dtype()));
}

// Unlike sqrt, pow(x, 0.5) gives 0 for -0 and infinity for -infinity.
Value HalfPower(const Value& x) {
  return Map(ScalarOp::kAbs, Select(x == -INFINITY, x, Map(ScalarOp::kSqrt, x)));
}

// A cheaper form of the power that has the same special values, if there is one.
std::optional<Value> SimplePower(const Value& x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (!IsFloat(x.dtype())) return std::nullopt;
  if (exponent == -1) return 1.0 / x;
  if (exponent == 0.5) return HalfPower(x);
  if (exponent == -0.5) return 1.0 / HalfPower(x);
  return std::nullopt;
}

std::optional<double> IfLiteral(const Operand& operand) {
  const auto* scalar = std::get_if<Scalar>(&operand);
  if (scalar == nullptr) return std::nullopt;
  const auto* dim = std::get_if<Dim>(scalar);
  if (dim != nullptr && !dim->is_constant()) return std::nullopt;
  return *ToDouble(*scalar);
}

}  // namespace

#define RD_UNARY(Name, Form, op) \
  Result Name(Context& c, const Tensor& x) { return Form(c, ScalarOp::op, x); }
RD_UNARY(Abs, Unary, kAbs)
RD_UNARY(BitwiseInvert, Unary, kNot)
RD_UNARY(Negative, Unary, kNeg)
RD_UNARY(Ceil, Rounding, kCeil)
RD_UNARY(Floor, Rounding, kFloor)
RD_UNARY(Round, Rounding, kRound)
RD_UNARY(Trunc, Rounding, kTrunc)
RD_UNARY(Acos, Math, kAcos)
RD_UNARY(Acosh, Math, kAcosh)
RD_UNARY(Asin, Math, kAsin)
RD_UNARY(Asinh, Math, kAsinh)
RD_UNARY(Atan, Math, kAtan)
RD_UNARY(Atanh, Math, kAtanh)
RD_UNARY(Cos, Math, kCos)
RD_UNARY(Cosh, Math, kCosh)
RD_UNARY(Erf, Math, kErf)
RD_UNARY(Exp, Math, kExp)
RD_UNARY(Expm1, Math, kExpm1)
RD_UNARY(Log, Math, kLog)
RD_UNARY(Log1p, Math, kLog1p)
RD_UNARY(Log2, Math, kLog2)
RD_UNARY(Log10, Math, kLog10)
RD_UNARY(Sin, Math, kSin)
RD_UNARY(Sinh, Math, kSinh)
RD_UNARY(Sqrt, Math, kSqrt)
RD_UNARY(Tan, Math, kTan)
RD_UNARY(Tanh, Math, kTanh)
#undef RD_UNARY

#define RD_BINARY(Name, op, as)                                   \
  Result Name(Context& c, const Operand& x1, const Operand& x2) { \
    return Binary(c, ScalarOp::op, x1, x2, As::as);               \
  }
RD_BINARY(Add, kAdd, kPromoted)
RD_BINARY(Subtract, kSub, kPromoted)
RD_BINARY(Multiply, kMul, kPromoted)
RD_BINARY(FloorDivide, kFloorDiv, kPromoted)
RD_BINARY(Remainder, kMod, kPromoted)
RD_BINARY(Maximum, kMax, kPromoted)
RD_BINARY(Minimum, kMin, kPromoted)
RD_BINARY(BitwiseAnd, kAnd, kPromoted)
RD_BINARY(BitwiseOr, kOr, kPromoted)
RD_BINARY(BitwiseXor, kXor, kPromoted)
RD_BINARY(BitwiseLeftShift, kShiftLeft, kPromoted)
RD_BINARY(BitwiseRightShift, kShiftRight, kPromoted)
RD_BINARY(Equal, kEqual, kPromoted)
RD_BINARY(NotEqual, kNotEqual, kPromoted)
RD_BINARY(Less, kLess, kPromoted)
RD_BINARY(LessEqual, kLessEqual, kPromoted)
RD_BINARY(Divide, kDiv, kFloat)
RD_BINARY(Atan2, kAtan2, kFloat)
RD_BINARY(Hypot, kHypot, kFloat)
RD_BINARY(LogicalAnd, kAnd, kTruth)
RD_BINARY(LogicalOr, kOr, kTruth)
RD_BINARY(LogicalXor, kXor, kTruth)
#undef RD_BINARY

Result Greater(Context& c, const Operand& x1, const Operand& x2) {
  RD_ASSIGN_OR_RETURN(const Two two, ReadTwo(c, x1, x2, As::kPromoted));
  return two.b < two.a;
}

Result GreaterEqual(Context& c, const Operand& x1, const Operand& x2) {
  RD_ASSIGN_OR_RETURN(const Two two, ReadTwo(c, x1, x2, As::kPromoted));
  return two.b <= two.a;
}

Result Isfinite(Context& c, const Tensor& x) {
  return Map(ScalarOp::kAbs, ReadFloat(c, x)) < INFINITY;
}

Result Isinf(Context& c, const Tensor& x) {
  return Map(ScalarOp::kAbs, ReadFloat(c, x)) == INFINITY;
}

Result Isnan(Context& c, const Tensor& x) { return IsNan(c.Read(x)); }
Result LogicalNot(Context& c, const Tensor& x) { return ~IsNonzero(c.Read(x)); }
Result Reciprocal(Context& c, const Tensor& x) { return 1.0 / ReadFloat(c, x); }
Result Signbit(Context& c, const Tensor& x) { return BitsOf(ReadFloat(c, x)) < 0.0; }
Result Square(Context& c, const Tensor& x) {
  RD_RETURN_IF_ERROR(CheckAccepts(ScalarOp::kMul, x.dtype()));
  const Value value = c.Read(x);
  return value * value;
}

Result Positive(Context& c, const Tensor& x) {
  RD_RETURN_IF_ERROR(CheckAccepts(ScalarOp::kNeg, x.dtype()));
  return c.Read(x);
}

Result Rsqrt(Context& c, const Tensor& x) {
  return build::Cast(1.0 / Map(ScalarOp::kSqrt, ReadWide(c, x)), FloatFor(x.dtype()));
}

Result Sign(Context& c, const Tensor& x) {
  RD_RETURN_IF_ERROR(CheckAccepts(ScalarOp::kNeg, x.dtype()));
  const Value value = c.Read(x);
  const Value sign = build::Cast(0.0 < value, x.dtype()) - build::Cast(value < 0.0, x.dtype());
  return IsFloat(x.dtype()) ? Select(IsNan(value), value, sign) : sign;
}

Result Copysign(Context& c, const Operand& x1, const Operand& x2) {
  RD_ASSIGN_OR_RETURN(const Two two, ReadTwo(c, x1, x2, As::kFloat));
  const Value bits = BitsOf(two.a);
  return build::Bitcast(bits ^ SignBitOf(bits ^ BitsOf(two.b)), two.a.dtype());
}

Result Logaddexp(Context& c, const Operand& x1, const Operand& x2) {
  RD_ASSIGN_OR_RETURN(const Two two, ReadTwo(c, x1, x2, As::kFloat));
  const Value a = build::Widen(two.a);
  const Value b = build::Widen(two.b);
  const Value excess = Map(ScalarOp::kLog1p, Map(ScalarOp::kExp, -Map(ScalarOp::kAbs, a - b)));
  // Equal infinities have no difference.
  return build::Cast(Select(a == b, a + std::numbers::ln2, Larger(a, b) + excess), two.a.dtype());
}

Result Nextafter(Context& c, const Operand& x1, const Operand& x2) {
  RD_ASSIGN_OR_RETURN(const Two two, ReadTwo(c, x1, x2, As::kFloat));
  const auto& [from, toward] = two;
  const Value bits = BitsOf(from);
  const Value outward = (from < toward) == (0.0 < from);
  const Value neighbour =
      Select(from == 0.0, SignBitOf(BitsOf(toward)) | 1.0, Select(outward, bits + 1.0, bits - 1.0));
  const Value next = Select(from == toward, toward, build::Bitcast(neighbour, from.dtype()));
  return Select(IsNan(from) | IsNan(toward), from + toward, next);
}

Result Pow(Context& c, const Operand& x1, const Operand& x2) {
  RD_ASSIGN_OR_RETURN(const Two two, ReadTwo(c, x1, x2, As::kPromoted));
  RD_RETURN_IF_ERROR(CheckAccepts(ScalarOp::kPow, two.a.dtype()));
  if (const std::optional<double> exponent = IfLiteral(x2)) {
    if (const std::optional<Value> power = SimplePower(build::Widen(two.a), *exponent)) {
      return build::Cast(*power, two.a.dtype());
    }
  }
  return Map(ScalarOp::kPow, two.a, two.b);
}

Result Clip(Context& c, const Tensor& x, const std::optional<Operand>& min,
            const std::optional<Operand>& max) {
  Value value = c.Read(x);
  for (const auto& [bound, op] :
       {std::pair(&min, ScalarOp::kMax), std::pair(&max, ScalarOp::kMin)}) {
    if (!bound->has_value()) continue;
    RD_RETURN_IF_ERROR(CheckKindFits(**bound, x.dtype()));
    // A wider bound is compared before it is narrowed, so that it cannot wrap.
    RD_ASSIGN_OR_RETURN(const DType dtype, CommonType(x, **bound));
    RD_ASSIGN_OR_RETURN(const Value limit, ReadAs(c, **bound, dtype));
    RD_RETURN_IF_ERROR(BroadcastTogether(c, value.shape(), limit.shape()).status());
    value = build::Cast(Map(op, build::Cast(value, dtype), limit), x.dtype());
  }
  return value;
}

Result NanToNum(Context& c, const Tensor& x, double nan, std::optional<double> posinf,
                std::optional<double> neginf) {
  Value value = c.Read(x);
  if (!IsFloat(x.dtype())) return value;
  const double largest = LimitsOf(x.dtype()).max;
  const auto number = [&](double real) { return build::Number(x.dtype(), real); };
  const Value low = Select(value == -INFINITY, number(neginf.value_or(-largest)), value);
  const Value finite = Select(value == INFINITY, number(posinf.value_or(largest)), low);
  return Select(IsNan(value), number(nan), finite);
}

Result Where(Context& c, const Tensor& condition, const Operand& x1, const Operand& x2) {
  RD_ASSIGN_OR_RETURN(const Two two, ReadTwo(c, x1, x2, As::kPromoted));
  const Shape shape = build::BroadcastShapes(two.a.shape(), two.b.shape());
  RD_RETURN_IF_ERROR(BroadcastTogether(c, condition.shape(), shape).status());
  return Select(IsNonzero(c.Read(condition)), two.a, two.b);
}

}  // namespace rondel::ops
