#include <cmath>

#include "jit/graph/attention.h"
#include "jit/graph/build.h"
#include "jit/passes/lower.h"
#include "jit/passes/passes.h"

namespace rondel {

namespace {

bool SuitsOneKernel(const Node& attention) {
  const auto fits = [](const Dim& width) {
    constexpr int64_t kMaxWidth = 256;
    return width.is_constant() && width.constant() > 0 && width.constant() <= kMaxWidth;
  };
  return attention.type().dtype == DType::kFloat32 && fits(attention.operand(0).dim(-1)) &&
         fits(attention.type().shape.back());
}

// Dividing after the product saves a sweep over the scores.
Value WeightedMean(const Value& powers, const Value& total, const Value& values, SoftmaxKind kind) {
  const Value zero = build::Number(total.dtype(), 0);
  if (kind == SoftmaxKind::kNanToZero) {
    const Value sums = build::MatMul(build::Select(0.0 <= powers, powers, zero), values);
    return build::Select(0.0 < total, sums / total, build::Map(ScalarOp::kSub, sums, sums));
  }
  const Value is_zero =
      kind == SoftmaxKind::kPlain ? build::DimValue(values.dim(-2)) == 0.0 : total == 0.0;
  return build::Select(is_zero, zero, build::MatMul(powers, values) / total);
}

}  // namespace

Graph LowerAttention(const Graph& graph) {
  return Lower(graph, Opcode::kAttention, [&](const Node& node, absl::Span<const Value> operands) {
    if (SuitsOneKernel(node)) return Value();
    const Value& queries = operands[0];
    const Value& keys = operands[1];
    const Value& values = operands[2];
    const Value zero = build::Number(queries.dtype(), 0);
    Value products = build::MatMul(queries, build::Transpose(keys)) * operands[3];
    if (operands.size() > kVisibleOperand) {
      products = build::Select(operands[kVisibleOperand], products, zero);
    }
    const Value scores = products + operands[4];
    const std::vector<int64_t> last = {scores.rank() - 1};

    const Value top = build::Reduce(ScalarOp::kMax, scores, last, /*keep_axes=*/true);
    const Value powers =
        build::Map(ScalarOp::kExp, scores - build::Select(top == -INFINITY, zero, top));
    const Value total = build::Reduce(ScalarOp::kAdd, powers, last, /*keep_axes=*/true);
    const Value result = WeightedMean(powers, total, values, SoftmaxKindOf(node.operation()));
    return build::Broadcast(result, node.type().shape);
  });
}

}  // namespace rondel
