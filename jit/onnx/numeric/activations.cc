#include "jit/onnx/numeric/activations.h"

#include <algorithm>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Map;
using build::Select;

// A function of float32 or float64, with the defaults of the parameters that it has.
struct Curve {
  const char* name;
  Value (*function)(const Value& x, double alpha, double beta);
  std::optional<double> alpha = std::nullopt;
  std::optional<double> beta = std::nullopt;
};

Value Expm1(const Value& x) { return Map(ScalarOp::kExpm1, x); }

#define RD_CURVE(formula)                                                           \
  [](const Value& x, [[maybe_unused]] double alpha, [[maybe_unused]] double beta) { \
    return formula;                                                                 \
  }
constexpr Curve kAffine = {"Affine", RD_CURVE(x* alpha + beta), 1, 0};
constexpr Curve kCelu = {"Celu", RD_CURVE(Select(x < 0.0, Expm1(x / alpha) * alpha, x)), 1};
constexpr Curve kElu = {"Elu", RD_CURVE(Select(x < 0.0, Expm1(x) * alpha, x)), 1};
constexpr Curve kHardSigmoid = {"HardSigmoid", RD_CURVE(Clamp(x* alpha + beta, 0, 1)), 0.2F, 0.5};
constexpr Curve kHardSwish = {"HardSwish", RD_CURVE(Clamp(x * (1.0 / 6) + 0.5, 0, 1) * x)};
constexpr Curve kLeakyRelu = {"LeakyRelu", RD_CURVE(Select(x < 0.0, x* alpha, x)), 0.01F};
constexpr Curve kMish = {"Mish", RD_CURVE(Tanh(ops::SmoothlyRectified(x)) * x)};
constexpr Curve kRelu = {"Relu", RD_CURVE(ops::Rectified(x))};
constexpr Curve kScaledTanh = {"ScaledTanh", RD_CURVE(Tanh(x* beta) * alpha), 1, 1};
constexpr Curve kSigmoid = {"Sigmoid", RD_CURVE(ops::Logistic(x))};
constexpr Curve kSoftplus = {"Softplus", RD_CURVE(ops::SmoothlyRectified(x))};
constexpr Curve kSoftsign = {"Softsign", RD_CURVE(x / (Abs(x) + 1.0))};
constexpr Curve kSwish = {"Swish", RD_CURVE(ops::Logistic(x* alpha) * x), 1};
constexpr Curve kTanh = {"Tanh", RD_CURVE(Tanh(x))};
constexpr Curve kThresholdedRelu = {"ThresholdedRelu",
                                    RD_CURVE(Select(alpha < x, x, NumberLike(x, 0))), 1};
#undef RD_CURVE

constexpr const Curve* kRecurrentCurves[] = {
    &kAffine,  &kElu,      &kHardSigmoid, &kLeakyRelu, &kRelu,           &kScaledTanh,
    &kSigmoid, &kSoftplus, &kSoftsign,    &kTanh,      &kThresholdedRelu};

Outputs ApplyCurve(NodeContext& n, const Curve& curve) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectFloat("X", x));
  const double alpha = curve.alpha ? n.Float("alpha", *curve.alpha) : 0;
  const double beta = curve.beta ? n.Float("beta", *curve.beta) : 0;
  return build::Cast(curve.function(build::Widen(x), alpha, beta), x.dtype());
}

template <const Curve& kCurve>
Outputs Activate(NodeContext& n) {
  return ApplyCurve(n, kCurve);
}

Outputs Relu(NodeContext& n) { return ops::Rectified(n.input(0)); }

Outputs Gelu(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectFloat("X", n.input(0)));
  RD_ASSIGN_OR_RETURN(const int approximate, ChoiceIndex(n, "approximate", {"none", "tanh"}));
  return n.Apply("gelu", {n.input(0), approximate});
}

Outputs Selu(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectFloat("X", n.input(0)));
  const Value elu = kElu.function(build::Widen(n.input(0)), n.Float("alpha", 1.6732632F), 0);
  return build::Cast(elu * n.Float("gamma", 1.050701F), n.input(0).dtype());
}

Outputs PRelu(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectNumber("X", x));
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 1}));
  RD_RETURN_IF_ERROR(ops::RequireBroadcasts(n.context(), n.input(1).shape(), x.shape()));
  return Select(x < 0.0, x * n.input(1), x);
}

Outputs Shrink(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectNumber("the input", n.input(0)));
  const Value x = AsReal(n.input(0));
  const double bias = n.Float("bias", 0);
  const double limit = n.Float("lambd", 0.5);
  const Value y = Select(x < -limit, x + bias, Select(limit < x, x - bias, NumberLike(x, 0)));
  return build::Cast(y, n.input(0).dtype());
}

// Applies a function along an axis. Before opset 13, that axis took in all those after it.
Outputs AlongRows(NodeContext& n, absl::FunctionRef<absl::StatusOr<Value>(const Value&, int)> row) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectFloat("the input", x));
  const bool flattens = n.opset() < 13;
  RD_ASSIGN_OR_RETURN(const int axis, AxisAttribute(n, flattens ? 1 : -1, x.rank()));
  Shape shape = x.shape();
  if (flattens) {
    shape.resize(axis);
    shape.push_back(ElementCount(ops::SizesOf(x.shape(), axis, x.rank())));
  }
  RD_ASSIGN_OR_RETURN(const Value y, row(build::Reshape(x, shape), axis));
  return build::Reshape(y, x.shape());
}

Outputs Softmax(NodeContext& n) {
  return AlongRows(n, [&](const Value& x, int axis) { return n.Apply("softmax", {x, axis}); });
}

Outputs LogSoftmax(NodeContext& n) {
  return AlongRows(n, [&](const Value& x, int axis) { return n.Apply("log_softmax", {x, axis}); });
}

Outputs Hardmax(NodeContext& n) {
  return AlongRows(n, [&](const Value& x, int axis) -> absl::StatusOr<Value> {
    RD_ASSIGN_OR_RETURN(const Value first, n.Apply("argmax", {x, axis, /*keepdims=*/true}));
    return build::Cast(ops::IndicesAlong(x, axis) == first, x.dtype());
  });
}

constexpr Operator kOperators[] = {
    {"Celu", 12, 1, Activate<kCelu>},
    {"Elu", 6, 1, Activate<kElu>},
    {"Gelu", 20, 1, Gelu},
    {"HardSigmoid", 6, 1, Activate<kHardSigmoid>},
    {"HardSwish", 14, 1, Activate<kHardSwish>},
    {"Hardmax", 1, 1, Hardmax},
    {"LeakyRelu", 6, 1, Activate<kLeakyRelu>},
    {"LogSoftmax", 1, 1, LogSoftmax},
    {"Mish", 18, 1, Activate<kMish>},
    {"PRelu", 7, 2, PRelu},
    {"Relu", 6, 1, Relu},
    {"Selu", 6, 1, Selu},
    {"Shrink", 9, 1, Shrink},
    {"Sigmoid", 6, 1, Activate<kSigmoid>},
    {"Softmax", 1, 1, Softmax},
    {"Softplus", 1, 1, Activate<kSoftplus>},
    {"Softsign", 1, 1, Activate<kSoftsign>},
    {"Swish", 24, 1, Activate<kSwish>},
    {"ThresholdedRelu", 10, 1, Activate<kThresholdedRelu>},
};

// Hands out the numbers of an attribute to the functions that have such a parameter, in order.
class Parameters {
 public:
  Parameters(NodeContext& n, const char* name)
      : numbers_(n.FloatList(name).value_or(std::vector<double>())) {}

  double Take(std::optional<double> fallback) {
    return fallback && next_ < numbers_.size() ? numbers_[next_++] : fallback.value_or(0);
  }

 private:
  std::vector<double> numbers_;
  size_t next_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<Activation>> ReadActivations(NodeContext& n,
                                                        const std::vector<std::string>& defaults) {
  std::vector<std::string> names = n.StringList("activations").value_or(defaults);
  // RNN's own default names two, whatever the direction.
  if (defaults.size() == 1 && names.size() == 2) names.pop_back();
  if (names.size() != defaults.size()) {
    return ValueError("there must be ", defaults.size(), " activations, not ", names.size());
  }
  Parameters alphas(n, "activation_alpha");
  Parameters betas(n, "activation_beta");
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    const auto* found = std::ranges::find_if(kRecurrentCurves, [&](const Curve* curve) {
      return absl::EqualsIgnoreCase(curve->name, name);
    });
    if (found == std::end(kRecurrentCurves)) {
      return ValueError("there is no activation '", absl::CHexEscape(name), "'");
    }
    const Curve& curve = **found;
    activations.emplace_back(
        [&curve, alpha = alphas.Take(curve.alpha), beta = betas.Take(curve.beta)](const Value& x) {
          return curve.function(x, alpha, beta);
        });
  }
  return activations;
}

absl::Span<const Operator> ActivationOperators() { return kOperators; }

}  // namespace rondel::onnx
