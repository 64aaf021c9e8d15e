#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "jit/graph/build.h"
#include "jit/passes/passes.h"

namespace rondel {
namespace {

using Axes = std::vector<int64_t>;

Axes Inverse(const Axes& axes) {
  Axes inverse(axes.size());
  for (int64_t i = 0; i < std::ssize(axes); ++i) inverse[axes[i]] = i;
  return inverse;
}

// What `items`, given for the permuted axes, are for the axes before the permutation.
template <typename T>
std::vector<T> Unpermuted(const std::vector<T>& items, const Axes& axes) {
  std::vector<T> result(items.size());
  for (size_t i = 0; i < axes.size(); ++i) result[axes[i]] = items[i];
  return result;
}

class Sinker {
 public:
  Value Make(const Node& node, absl::Span<const Value> operands) {
    const auto permute = absl::c_find_if(operands, [&](const Value& x) { return IsSinking(x); });
    if (permute != operands.end()) {
      if (Value sunk = Sink(node.operation(), operands, *permute)) return sunk;
    }
    return Note({node.operation(), operands});
  }

 private:
  bool IsSinking(const Value& x) const {
    return x->opcode() == Opcode::kPermute && in_product_order_.contains(x->operand(0)->serial());
  }

  // Marks the values whose natural layout is that of a product, or of a sum of products.
  Value Note(Value value) {
    const Opcode opcode = value->opcode();
    const bool inherits =
        opcode == Opcode::kReshape && in_product_order_.contains(value->operand(0)->serial());
    if (inherits || opcode == Opcode::kPackedMatMul || opcode == Opcode::kTiledMatMul ||
        opcode == Opcode::kWinogradConv || opcode == Opcode::kReduce) {
      in_product_order_.insert(value->serial());
    }
    return value;
  }

  Value Emerge(Operation operation, absl::Span<const Value> operands, Axes axes) {
    operation.type.shape = Unpermuted(operation.type.shape, axes);
    const Value value(std::move(operation), operands);
    in_product_order_.insert(value->serial());
    return build::Permute(value, std::move(axes));
  }

  Value Sink(Operation operation, absl::Span<const Value> operands, const Value& permute) {
    Axes axes = permute->ints();
    const Value& source = permute->operand(0);
    switch (operation.opcode) {
      case Opcode::kMap:
        return SinkPastMap(operation, operands, permute);
      case Opcode::kPad:
        if (permute.node() != operands[0].node()) return {};
        operation.dims = Unpermuted(operation.dims, axes);
        return Emerge(std::move(operation), {source, operands[1]}, std::move(axes));
      case Opcode::kSlice:
        operation.dims = Unpermuted(operation.dims, axes);
        operation.ints = Unpermuted(operation.ints, axes);
        return Emerge(std::move(operation), {source}, std::move(axes));
      case Opcode::kGather:
        if (permute.node() != operands[0].node() || operands[1].rank() != 1) return {};
        operation.ints[0] = axes[operation.ints[0]];
        return Emerge(std::move(operation), {source, operands[1]}, std::move(axes));
      case Opcode::kConcat:
        return SinkPastConcat(std::move(operation), operands, axes);
      case Opcode::kWindow:
        operation.ints[0] = axes[operation.ints[0]];
        axes.push_back(std::ssize(axes));
        return Emerge(std::move(operation), {source}, std::move(axes));
      case Opcode::kReduce:
        return SinkPastReduce(std::move(operation), source, axes);
      default:
        return {};
    }
  }

  Value SinkPastMap(const Operation& map, absl::Span<const Value> operands, const Value& permute) {
    if (permute.shape() != map.type.shape) return {};
    const Axes& axes = permute->ints();
    std::vector<Value> sources;
    for (const Value& operand : operands) {
      if (operand->opcode() == Opcode::kPermute && operand->ints() == axes) {
        sources.push_back(operand->operand(0));
      } else if (ElementCount(operand.shape()) == ElementCount(map.type.shape)) {
        return {};  // One of the two would be read across its rows either way.
      } else if (operand.rank() == 0) {
        sources.push_back(operand);
      } else {
        Shape shape = operand.shape();
        shape.insert(shape.begin(), axes.size() - shape.size(), 1);
        sources.push_back(build::Permute(build::Reshape(operand, shape), Inverse(axes)));
      }
    }
    return Emerge(map, sources, axes);
  }

  Value SinkPastConcat(Operation concat, absl::Span<const Value> pieces, const Axes& axes) {
    std::vector<Value> sources;
    for (const Value& piece : pieces) {
      if (piece->opcode() != Opcode::kPermute || piece->ints() != axes) return {};
      sources.push_back(piece->operand(0));
    }
    concat.ints[0] = axes[concat.ints[0]];
    return Emerge(std::move(concat), sources, axes);
  }

  Value SinkPastReduce(Operation reduce, const Value& source, const Axes& axes) {
    Axes dropped;
    for (const int64_t axis : reduce.ints) dropped.push_back(axes[axis]);
    absl::c_sort(dropped);
    Axes kept;
    for (const int64_t axis : axes) {
      const auto place = absl::c_lower_bound(dropped, axis);
      if (place == dropped.end() || *place != axis)
        kept.push_back(axis - (place - dropped.begin()));
    }
    reduce.ints = std::move(dropped);
    return Emerge(std::move(reduce), {source}, std::move(kept));
  }

  absl::flat_hash_set<uint64_t> in_product_order_;
};

}  // namespace

Graph SinkPermutes(const Graph& graph) {
  const auto permutes = [](const Value& value) { return value->opcode() == Opcode::kPermute; };
  if (absl::c_none_of(graph.nodes(), permutes)) return graph;
  Sinker sinker;
  return graph.Rewrite([&](const Node& node, absl::Span<const Value> operands) {
    return sinker.Make(node, operands);
  });
}

}  // namespace rondel
