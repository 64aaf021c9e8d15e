// Activations and normalisations.

#include <numbers>

#include "jit/ops/formulas.h"
#include "jit/ops/ops.h"
#include "jit/ops/promotion.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

using build::Map;

// Rounds what was computed from ReadWide(x).
Value Narrow(const Value& value, const Tensor& x) {
  return build::Cast(value, FloatFor(x.dtype()));
}

// A factor that gives 0 and not NaN where x is -infinity and the other factor is 0.
Value FiniteBelow(const Value& x) {
  return Larger(x, build::Number(x.dtype(), -LimitsOf(x.dtype()).max));
}

Value LessMax(const Value& x, int axis) {
  return x - build::Reduce(ScalarOp::kMax, x, {axis}, /*keep_axes=*/true);
}

Value SumAlong(const Value& x, int axis) {
  return build::Reduce(ScalarOp::kAdd, x, {axis}, /*keep_axes=*/true);
}

Result Normalize(Context& c, const Tensor& x, const std::optional<Tensor>& weight,
                 const std::optional<Tensor>& bias, double eps, const Ints& axis, bool center) {
  RD_ASSIGN_OR_RETURN(const Ints axes, SortedAxes(axis, x.rank()));
  RD_ASSIGN_OR_RETURN(const DType promoted, CommonType(x, {weight, bias}));
  const DType dtype = FloatFor(promoted);
  const Shape sizes = SizesOf(x.shape(), axes);
  if (weight) RD_RETURN_IF_ERROR(RequireShape(c, "weight", weight->shape(), sizes));
  if (bias) RD_RETURN_IF_ERROR(RequireShape(c, "bias", bias->shape(), sizes));

  const auto aligned = [&](const Tensor& parameter) {
    Shape shape(axes.empty() ? 0 : x.rank() - axes[0], 1);
    for (size_t i = 0; i < axes.size(); ++i) shape[axes[i] - axes[0]] = parameter.shape()[i];
    return build::Reshape(build::Widen(c.Read(parameter, dtype)), shape);
  };
  Value value = build::Widen(c.Read(x, dtype));
  if (center) value = value - MeanOver(value, axes, /*keep_axes=*/true);
  const Value mean_square = MeanOver(value * value, axes, /*keep_axes=*/true);
  value = value * (1.0 / Map(ScalarOp::kSqrt, mean_square + eps));
  if (weight) value = value * aligned(*weight);
  if (bias) value = value + aligned(*bias);
  return build::Cast(value, dtype);
}

}  // namespace

Result Relu(Context& c, const Tensor& x) { return Rectified(c.Read(x)); }

Result Sigmoid(Context& c, const Tensor& x) { return Narrow(Logistic(ReadWide(c, x)), x); }

Result Silu(Context& c, const Tensor& x) {
  const Value value = ReadWide(c, x);
  return Narrow(FiniteBelow(value) * Logistic(value), x);
}

Result Gelu(Context& c, const Tensor& x, GeluApproximate approximate) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  const Value value = ReadWide(c, x);
  if (approximate == GeluApproximate::kNone) {
    const Value erf = Map(ScalarOp::kErf, value * (1 / sqrt2));
    return Narrow(FiniteBelow(value) * (erf * 0.5 + 0.5), x);
  }
  // (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)), which costs less and does not cancel.
  constexpr double kLinear = -2 * sqrt2 * inv_sqrtpi;
  constexpr double kCubic = kLinear * 0.044715;
  const Value exponent = value * (value * value * kCubic + kLinear);
  return Narrow(FiniteBelow(value) / (Map(ScalarOp::kExp, exponent) + 1.0), x);
}

Result Softplus(Context& c, const Tensor& x) {
  return Narrow(SmoothlyRectified(ReadWide(c, x)), x);
}

Result Softmax(Context& c, const Tensor& x, int64_t axis) {
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, x.rank()));
  const Value powers = Map(ScalarOp::kExp, LessMax(ReadWide(c, x), along));
  return Narrow(powers * (1.0 / SumAlong(powers, along)), x);
}

Result LogSoftmax(Context& c, const Tensor& x, int64_t axis) {
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, x.rank()));
  const Value shifted = LessMax(ReadWide(c, x), along);
  return Narrow(shifted - Map(ScalarOp::kLog, SumAlong(Map(ScalarOp::kExp, shifted), along)), x);
}

Result LayerNorm(Context& c, const Tensor& x, const std::optional<Tensor>& weight,
                 const std::optional<Tensor>& bias, double eps, const Ints& axis) {
  return Normalize(c, x, weight, bias, eps, axis, /*center=*/true);
}

Result RmsNorm(Context& c, const Tensor& x, const std::optional<Tensor>& weight, double eps,
               const Ints& axis) {
  return Normalize(c, x, weight, std::nullopt, eps, axis, /*center=*/false);
}

}  // namespace rondel::ops
