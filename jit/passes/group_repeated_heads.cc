#include <algorithm>
#include <vector>

#include "jit/graph/build.h"
#include "jit/passes/lower.h"
#include "jit/passes/passes.h"

namespace rondel {
namespace {

// If x is [..., heads * group, n, d] and repeats each head, gives them as [..., heads, 1, n, d].
Value DistinctHeads(const Value& x) {
  if (x->opcode() != Opcode::kReshape || x->operand(0)->opcode() != Opcode::kBroadcast) return {};
  const Value& copies = x->operand(0);
  const Value& heads = copies->operand(0);
  if (x.rank() < 3 || copies.rank() != x.rank() + 1 || heads.rank() != copies.rank()) return {};
  Shape merged = copies.shape();
  merged.end()[-4] = copies.dim(-4) * copies.dim(-3);
  merged.erase(merged.end() - 3);
  const bool repeats = heads.dim(-3) == 1 && heads.dim(-2) == x.dim(-2) &&
                       heads.dim(-1) == x.dim(-1) && merged == x.shape();
  return repeats ? heads : Value();
}

// An axis of heads that broadcasts goes on doing so.
Value InGroups(const Value& x, const Dim& groups, const Dim& size) {
  if (x.rank() < 3) return x;
  const bool broadcasts = x.dim(-3) == 1;
  Shape shape = x.shape();
  shape.end()[-3] = broadcasts ? 1 : size;
  shape.insert(shape.end() - 3, broadcasts ? 1 : groups);
  return build::Reshape(x, shape);
}

}  // namespace

Graph GroupRepeatedHeads(const Graph& graph) {
  return Lower(graph, Opcode::kAttention, [](const Node& node, absl::Span<const Value> operands) {
    const Value keys = DistinctHeads(operands[1]);
    const Value values = DistinctHeads(operands[2]);
    if (!keys || !values || node.type().rank() == kMaxRank) return Value();
    const Value& copies = operands[1]->operand(0);
    const Dim& groups = copies.dim(-4);
    const Dim& size = copies.dim(-3);
    // The queries must bring the axis that the keys lose, and each of the others.
    const Shape& shape = node.type().shape;
    const Value& queries = operands[0];
    if (operands[2]->operand(0).dim(-3) != size || queries.rank() != node.type().rank() ||
        !std::equal(shape.begin(), shape.end() - 2, queries.shape().begin()) ||
        queries.dim(-3) != groups * size || operands[2].dim(-3) != groups * size) {
      return Value();
    }
    std::vector<Value> grouped;
    for (const Value& operand : operands) grouped.push_back(InGroups(operand, groups, size));
    grouped[1] = keys;
    grouped[2] = values;
    Operation attention = node.operation();
    attention.type.shape = grouped[0].shape();
    attention.type.shape.back() = shape.back();
    return build::Reshape(Value(attention, grouped), shape);
  });
}

}  // namespace rondel
