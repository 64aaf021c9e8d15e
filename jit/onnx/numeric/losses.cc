// The losses, which also serve to score a model's predictions.

#include <optional>

#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/ops/indices.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Select;

enum class Reduction { kMean, kSum, kNone };

// Of log probabilities [batch, classes, ...], for the targets and weights of inputs 1 and 2.
absl::StatusOr<Value> Loss(NodeContext& n, const Value& logs) {
  RD_ASSIGN_OR_RETURN(const Reduction reduction,
                      Choice<Reduction>(n, "reduction", {"mean", "sum", "none"}));
  const Shape shape = ops::SizesOf(logs.shape(), ops::OtherAxes({1}, logs.rank()));
  RD_RETURN_IF_ERROR(ExpectInteger("the targets", n.input(1)));
  RD_RETURN_IF_ERROR(ExpectShape(n, "the targets", n.input(1), shape));
  const Value targets = build::Cast(n.input(1), DType::kInt64);
  const std::optional<int64_t> ignored = n.Int("ignore_index");
  const auto unless_ignored = [&](const Value& x) {
    return ignored ? Select(targets == ops::FromDim(*ignored), NumberLike(x, 0), x) : x;
  };
  RD_ASSIGN_OR_RETURN(const Value classes,
                      ops::CheckedIndices(n.context(), unless_ignored(targets), logs.dim(1),
                                          ops::Negatives::kRefuse));
  Value weights = build::Number(logs.dtype(), 1, shape);
  if (n.has_input(2)) {
    RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 2}));
    RD_RETURN_IF_ERROR(ExpectShape(n, "the weights", n.input(2), {logs.dim(1)}));
    weights = build::Gather(build::Widen(n.input(2)), classes, 0);
  }
  const Value picked = Pick(ops::GatherAlong(logs, build::Unsqueeze(classes, 1), 1), 1, 0);
  const auto total = [](const Value& x) {
    return build::Reduce(ScalarOp::kAdd, x, AxesFrom(0, x.rank()));
  };
  Value loss = unless_ignored(-picked * weights);
  if (reduction != Reduction::kNone) loss = total(loss);
  if (reduction == Reduction::kMean) loss = loss / total(unless_ignored(weights));
  return build::Cast(loss, n.input(0).dtype());
}

Outputs NegativeLogLikelihoodLoss(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectImages(n, 0));
  return Loss(n, build::Widen(n.input(0)));
}

Outputs SoftmaxCrossEntropyLoss(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectImages(n, 0));
  RD_ASSIGN_OR_RETURN(const Value logs, n.Apply("log_softmax", {build::Widen(n.input(0)), 1}));
  RD_ASSIGN_OR_RETURN(const Value loss, Loss(n, logs));
  return Values{loss, build::Cast(logs, n.input(0).dtype())};
}

constexpr Operator kOperators[] = {
    {"NegativeLogLikelihoodLoss", 12, 2, NegativeLogLikelihoodLoss},
    {"SoftmaxCrossEntropyLoss", 12, 2, SoftmaxCrossEntropyLoss},
};

}  // namespace

absl::Span<const Operator> LossOperators() { return kOperators; }

}  // namespace rondel::onnx
