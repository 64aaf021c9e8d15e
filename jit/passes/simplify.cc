#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "jit/graph/build.h"
#include "jit/graph/compose_views.h"
#include "jit/interpret/scalar.h"
#include "jit/passes/passes.h"

namespace rondel {
namespace {

struct NodeHash {
  size_t operator()(const Value& value) const {
    const Operation& operation = value->operation();
    size_t hash = absl::HashOf(operation.opcode, operation.scalar_op, operation.type.dtype,
                               operation.type.shape, operation.ints, operation.dims);
    for (const Value& operand : value->operands()) hash = absl::HashOf(hash, operand.node());
    return hash;
  }
};

struct SameNode {
  bool operator()(const Value& a, const Value& b) const {
    return a->operation() == b->operation() &&
           std::ranges::equal(a->operands(), b->operands(), {}, &Value::node, &Value::node);
  }
};

bool IsConstant(const Value& value) { return value->opcode() == Opcode::kConstant; }

class Simplifier {
 public:
  Value Make(const Operation& operation, absl::Span<const Value> operands) {
    Value simpler;
    if (IsView(operation.opcode)) simpler = FoldView(operation, operands[0]);
    if (operation.opcode == Opcode::kMap) simpler = FoldMap(operation, operands);
    if (operation.opcode == Opcode::kBarrier && IsInMemory(operands[0])) simpler = operands[0];
    if (simpler) return simpler;
    // Each of these is about to be filled with something else.
    if (operation.opcode == Opcode::kUninitialized) return {operation, operands};
    return Unique({operation, operands});
  }

 private:
  static bool IsInMemory(const Value& value) {
    return value->opcode() == Opcode::kParameter || value->opcode() == Opcode::kScatter ||
           value->opcode() == Opcode::kBarrier;
  }

  Value Unique(Value value) { return *made_.insert(std::move(value)).first; }

  Value Constant(const TensorType& type, uint64_t bits) {
    return Unique(build::ConstantBits(type.dtype, bits, type.shape));
  }

  Value FoldView(const Operation& view, const Value& x) {
    if (view.opcode != Opcode::kWindow && build::IsIdentityView(view, x.type())) return x;
    if (IsConstant(x)) return Constant(view.type, x->ints()[0]);
    const std::optional<Operation> both = ComposeViews(x->operation(), view);
    return both ? Make(*both, x->operands()) : Value();
  }

  Value FoldMap(const Operation& map, absl::Span<const Value> operands) {
    if (absl::c_all_of(operands, IsConstant)) {
      std::vector<uint64_t> bits;
      for (const Value& operand : operands) bits.push_back(operand->ints()[0]);
      return Constant(map.type,
                      EvaluateScalar(map.scalar_op, operands.back().dtype(), map.type.dtype, bits));
    }
    // A square is far cheaper than a power, and as exact.
    if (map.scalar_op == ScalarOp::kPow && IsConstant(operands[1]) &&
        operands[0].type() == map.type &&
        static_cast<uint64_t>(operands[1]->ints()[0]) == EncodeInteger(map.type.dtype, 2)) {
      return Unique(operands[0] * operands[0]);
    }
    return {};
  }

  absl::flat_hash_set<Value, NodeHash, SameNode> made_;
};

}  // namespace

Graph Simplify(const Graph& graph) {
  Simplifier simplifier;
  return graph.Rewrite([&](const Node& node, absl::Span<const Value> operands) {
    return simplifier.Make(node.operation(), operands);
  });
}

}  // namespace rondel
