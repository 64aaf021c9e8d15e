// Arithmetic, comparisons, logic and casts.

#include <cmath>
#include <optional>
#include <vector>

#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Map;

absl::Status ExpectBroadcast(NodeContext& n, const Value& a, const Value& b) {
  return ops::BroadcastTogether(n.context(), a.shape(), b.shape()).status();
}

absl::Status ExpectAccepted(ScalarOp op, const Value& x) {
  if (Accepts(op, x.dtype())) return absl::OkStatus();
  return TypeError("it does not take ", NameOf(x.dtype()));
}

// Inputs 0 and 1 are fit to be the op's operands.
absl::Status ExpectOperands(NodeContext& n, ScalarOp op) {
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 1}));
  RD_RETURN_IF_ERROR(ExpectAccepted(op, n.input(0)));
  return ExpectBroadcast(n, n.input(0), n.input(1));
}

Outputs MapOne(NodeContext& n, ScalarOp op) {
  RD_RETURN_IF_ERROR(ExpectAccepted(op, n.input(0)));
  return Map(op, n.input(0));
}

Outputs MapTwo(NodeContext& n, ScalarOp op, bool swapped) {
  RD_RETURN_IF_ERROR(ExpectOperands(n, op));
  return Map(op, n.input(swapped ? 1 : 0), n.input(swapped ? 0 : 1));
}

template <ScalarOp kOp>
Outputs Unary(NodeContext& n) {
  return MapOne(n, kOp);
}

template <ScalarOp kOp, bool kSwapped = false>
Outputs Binary(NodeContext& n) {
  return MapTwo(n, kOp, kSwapped);
}

// Combines any number of inputs. A sum of 16-bit floats is left as float32.
absl::StatusOr<Value> Combine(NodeContext& n, ScalarOp op) {
  RD_ASSIGN_OR_RETURN(const std::vector<Value> inputs, n.AllInputs());
  RD_RETURN_IF_ERROR(ExpectAccepted(op, inputs[0]));
  Value total = build::Widen(inputs[0]);
  for (int i = 1; i < std::ssize(inputs); ++i) {
    RD_RETURN_IF_ERROR(ExpectOneType(n, {0, i}));
    RD_RETURN_IF_ERROR(ExpectBroadcast(n, total, inputs[i]));
    total = Map(op, total, build::Widen(inputs[i]));
  }
  return total;
}

template <ScalarOp kOp>
Outputs Variadic(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(const Value total, Combine(n, kOp));
  return build::Cast(total, n.input(0).dtype());
}

Outputs Mean(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectFloat("the inputs", n.input(0)));
  RD_ASSIGN_OR_RETURN(const Value total, Combine(n, ScalarOp::kAdd));
  return build::Cast(total / n.input_count(), n.input(0).dtype());
}

Outputs Div(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectOperands(n, ScalarOp::kFloorDiv));
  const Value& a = n.input(0);
  return IsFloat(a.dtype()) ? a / n.input(1) : TruncatedQuotient(a, n.input(1));
}

Outputs Modulo(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectOperands(n, ScalarOp::kMod));
  const Value& a = n.input(0);
  const Value& b = n.input(1);
  if (!n.Flag("fmod")) {
    if (IsFloat(a.dtype())) return ValueError("floats need fmod=1");
    return Map(ScalarOp::kMod, a, b);
  }
  if (IsFloat(a.dtype())) return n.Apply("copysign", {Map(ScalarOp::kMod, Abs(a), Abs(b)), a});
  const Value floored = Map(ScalarOp::kMod, a, b);
  return build::Select(((a < 0.0) ^ (b < 0.0)) & (floored != 0.0), floored - b, floored);
}

Outputs Pow(NodeContext& n) {
  const Value& x = n.input(0);
  const Value& y = n.input(1);
  RD_RETURN_IF_ERROR(ExpectNumber("X", x));
  RD_RETURN_IF_ERROR(ExpectNumber("Y", y));
  RD_RETURN_IF_ERROR(ExpectBroadcast(n, x, y));
  if (IsFloat(x.dtype()) && ElementCount(y.shape()) == 1 && y.rank() <= x.rank()) {
    // Squares, cubes and roots have cheaper forms.
    if (const std::optional<std::vector<double>> exponent = n.Peek(y)) {
      RD_ASSIGN_OR_RETURN(const Value power, n.Apply("pow", {build::Widen(x), exponent->front()}));
      return build::Cast(power, x.dtype());
    }
  }
  const bool is_exact = IsInteger(x.dtype()) && IsInteger(y.dtype());
  const DType dtype = is_exact ? DType::kInt64 : WorkingType(x.dtype());
  return build::Cast(Map(ScalarOp::kPow, build::Cast(x, dtype), build::Cast(y, dtype)), x.dtype());
}

Outputs BitShift(NodeContext& n) {
  if (!n.has_attribute("direction")) return ValueError("the attribute 'direction' is missing");
  RD_ASSIGN_OR_RETURN(const int right, ChoiceIndex(n, "direction", {"LEFT", "RIGHT"}));
  return MapTwo(n, right ? ScalarOp::kShiftRight : ScalarOp::kShiftLeft, /*swapped=*/false);
}

Outputs Erf(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectNumber("the input", n.input(0)));
  return build::Cast(Map(ScalarOp::kErf, AsReal(n.input(0))), n.input(0).dtype());
}

Outputs Reciprocal(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectFloat("X", n.input(0)));
  return 1.0 / n.input(0);
}

Outputs Sign(NodeContext& n) { return n.Apply("sign", {n.input(0)}); }
Outputs IsNaN(NodeContext& n) { return ops::IsNan(n.input(0)); }

Outputs IsInf(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectFloat("X", x));
  // Nothing equals NaN.
  return (x == (n.Flag("detect_positive", true) ? INFINITY : NAN)) |
         (x == (n.Flag("detect_negative", true) ? -INFINITY : NAN));
}

Outputs ClipByAttributes(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectFloat("the input", n.input(0)));
  const double largest = LimitsOf(DType::kFloat32).max;
  return Clamp(n.input(0), n.Float("min", -largest), n.Float("max", largest));
}

Outputs Clip(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 1, 2}));
  Value x = n.input(0);
  if (n.has_input(1)) {
    RD_ASSIGN_OR_RETURN(const Value low, ScalarInput(n, "min", 1));
    x = ops::Larger(x, low);
  }
  if (n.has_input(2)) {
    RD_ASSIGN_OR_RETURN(const Value high, ScalarInput(n, "max", 2));
    x = ops::Smaller(x, high);
  }
  return x;
}

Outputs Where(NodeContext& n) {
  if (n.input(0).dtype() != DType::kBool) {
    return TypeError("the condition must be bool, not ", NameOf(n.input(0).dtype()));
  }
  RD_RETURN_IF_ERROR(ExpectOneType(n, {1, 2}));
  return n.Apply("where", {n.input(0), n.input(1), n.input(2)});
}

Outputs Convert(NodeContext& n, DType dtype) {
  // These concern only 8-bit floats, which have been refused.
  n.Flag("saturate");
  RD_RETURN_IF_ERROR(ChoiceIndex(n, "round_mode", {"up", "down", "nearest"}).status());
  return build::Cast(n.input(0), dtype);
}

absl::StatusOr<DType> TargetType(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(const int64_t data_type, n.RequiredInt("to"));
  return DTypeFromOnnx(data_type);
}

Outputs Cast(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(const DType dtype, TargetType(n));
  return Convert(n, dtype);
}

Outputs CastLike(NodeContext& n) { return Convert(n, n.input(1).dtype()); }

Outputs BitCast(NodeContext& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const DType dtype, TargetType(n));
  if (SizeOf(dtype) != SizeOf(x.dtype())) {
    return TypeError(NameOf(x.dtype()), " and ", NameOf(dtype), " differ in size");
  }
  const bool has_bool = dtype == DType::kBool || x.dtype() == DType::kBool;
  return has_bool ? build::Cast(x, dtype) : build::Bitcast(x, dtype);
}

constexpr char kDivisionNote[] = "An integer divisor of 0 gives 0";
constexpr char kCastNote[] = "Floats saturate into integers, and NaN gives 0";

constexpr Operator kOperators[] = {
    {"Abs", 6, 1, Unary<ScalarOp::kAbs>},
    {"Acos", 7, 1, Unary<ScalarOp::kAcos>},
    {"Acosh", 9, 1, Unary<ScalarOp::kAcosh>},
    {"Add", 7, 2, Binary<ScalarOp::kAdd>},
    {"And", 7, 2, Binary<ScalarOp::kAnd>},
    {"Asin", 7, 1, Unary<ScalarOp::kAsin>},
    {"Asinh", 9, 1, Unary<ScalarOp::kAsinh>},
    {"Atan", 7, 1, Unary<ScalarOp::kAtan>},
    {"Atanh", 9, 1, Unary<ScalarOp::kAtanh>},
    {"BitCast", 26, 1, BitCast},
    {"BitShift", 11, 2, BitShift},
    {"BitwiseAnd", 18, 2, Binary<ScalarOp::kAnd>},
    {"BitwiseNot", 18, 1, Unary<ScalarOp::kNot>},
    {"BitwiseOr", 18, 2, Binary<ScalarOp::kOr>},
    {"BitwiseXor", 18, 2, Binary<ScalarOp::kXor>},
    {"Cast", 6, 1, Cast, kCastNote},
    {"CastLike", 15, 2, CastLike, kCastNote},
    {"Ceil", 6, 1, Unary<ScalarOp::kCeil>},
    {"Clip", 6, 1, ClipByAttributes, "", 10},
    {"Clip", 11, 1, Clip},
    {"Cos", 7, 1, Unary<ScalarOp::kCos>},
    {"Cosh", 9, 1, Unary<ScalarOp::kCosh>},
    {"Div", 7, 2, Div, kDivisionNote},
    {"Equal", 7, 2, Binary<ScalarOp::kEqual>},
    {"Erf", 9, 1, Erf},
    {"Exp", 6, 1, Unary<ScalarOp::kExp>},
    {"Floor", 6, 1, Unary<ScalarOp::kFloor>},
    {"Greater", 7, 2, Binary<ScalarOp::kLess, true>},
    {"GreaterOrEqual", 12, 2, Binary<ScalarOp::kLessEqual, true>},
    {"IsInf", 10, 1, IsInf},
    {"IsNaN", 9, 1, IsNaN},
    {"Less", 7, 2, Binary<ScalarOp::kLess>},
    {"LessOrEqual", 12, 2, Binary<ScalarOp::kLessEqual>},
    {"Log", 6, 1, Unary<ScalarOp::kLog>},
    {"Max", 6, 1, Variadic<ScalarOp::kMax>},
    {"Mean", 6, 1, Mean},
    {"Min", 6, 1, Variadic<ScalarOp::kMin>},
    {"Mod", 10, 2, Modulo, kDivisionNote},
    {"Mul", 7, 2, Binary<ScalarOp::kMul>},
    {"Neg", 6, 1, Unary<ScalarOp::kNeg>},
    {"Not", 1, 1, Unary<ScalarOp::kNot>},
    {"Or", 7, 2, Binary<ScalarOp::kOr>},
    {"Pow", 7, 2, Pow},
    {"Reciprocal", 6, 1, Reciprocal},
    {"Round", 11, 1, Unary<ScalarOp::kRound>},
    {"Sign", 9, 1, Sign},
    {"Sin", 7, 1, Unary<ScalarOp::kSin>},
    {"Sinh", 9, 1, Unary<ScalarOp::kSinh>},
    {"Sqrt", 6, 1, Unary<ScalarOp::kSqrt>},
    {"Sub", 7, 2, Binary<ScalarOp::kSub>},
    {"Sum", 6, 1, Variadic<ScalarOp::kAdd>},
    {"Tan", 7, 1, Unary<ScalarOp::kTan>},
    {"Tanh", 6, 1, Unary<ScalarOp::kTanh>},
    {"Where", 9, 3, Where},
    {"Xor", 7, 2, Binary<ScalarOp::kXor>},
};

}  // namespace

absl::Span<const Operator> ElementwiseOperators() { return kOperators; }

}  // namespace rondel::onnx
