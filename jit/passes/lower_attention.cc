#include <cmath>

#include "jit/graph/build.h"
#include "jit/passes/lower.h"
#include "jit/passes/passes.h"

namespace rondel {

Graph LowerAttention(const Graph& graph) {
  return Lower(graph, Opcode::kAttention, [](const Node& node, absl::Span<const Value> operands) {
    const Value& queries = operands[0];
    const Value& keys = operands[1];
    const Value& values = operands[2];
    const Value scores = build::MatMul(queries, build::Transpose(keys)) * operands[3] + operands[4];
    const std::vector<int64_t> last = {scores.rank() - 1};
    const Value zero = build::Number(scores.dtype(), 0);

    const Value top = build::Reduce(ScalarOp::kMax, scores, last, /*keep_axes=*/true);
    const Value powers =
        build::Map(ScalarOp::kExp, scores - build::Select(top == -INFINITY, zero, top));
    const Value total = build::Reduce(ScalarOp::kAdd, powers, last, /*keep_axes=*/true);
    // Dividing after the product saves a sweep over the scores.
    const Value result = build::Select(total == 0.0, zero, build::MatMul(powers, values) / total);
    return build::Broadcast(result, node.type().shape);
  });
}

}  // namespace rondel
