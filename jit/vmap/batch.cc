// A rule for each opcode. The batch is always the first axis.
#include "jit/vmap/batch.h"

#include <functional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "jit/graph/build.h"
#include "jit/graph/devices.h"
#include "jit/graph/regions.h"

namespace rondel::vmap {
namespace {

using Operands = absl::Span<const Examples>;

// Joins an axis and the next.
Value Merged(const Value& x, int axis) {
  Shape shape = x.shape();
  shape[axis] = shape[axis] * shape[axis + 1];
  shape.erase(shape.begin() + axis + 1);
  return build::Reshape(x, std::move(shape));
}

class Rules {
 public:
  Rules(const Operation& operation, const Dim& size) : op_(operation), size_(size) {
    op_.type = WithBatch(op_.type, size);
  }

  // Null if the examples must take turns.
  Value Apply(Operands x) && {
    switch (op_.opcode) {
      case Opcode::kMap:
      case Opcode::kBroadcast:
        return Broadcasting(x);
      case Opcode::kMatMul:
        return MatMul(x[0], x[1]);
      case Opcode::kAttention:
        return Attention(x);
      case Opcode::kPad:
        return Pad(x[0], x[1]);
      case Opcode::kGather:
        return Gather(x[0], x[1], static_cast<int>(op_.ints[0]));
      case Opcode::kScatter:
        return Scatter(x[0], x[1], x[2]);
      case Opcode::kSegmentReduce:
        return SegmentReduce(x[0], x[1], x[2]);
      case Opcode::kConv2d:
        return Conv2d(x[0], x[1]);
      case Opcode::kPermute:
        for (int64_t& axis : op_.ints) ++axis;
        op_.ints.insert(op_.ints.begin(), 0);
        return OnBatched(x);
      case Opcode::kSlice:
        op_.ints.insert(op_.ints.begin(), 1);
        op_.dims.insert(op_.dims.begin(), 0);
        return OnBatched(x);
      case Opcode::kReduce:
        for (int64_t& axis : op_.ints) ++axis;
        return OnBatched(x);
      case Opcode::kWindow:
      case Opcode::kConcat:
        ++op_.ints[0];
        return OnBatched(x);
      case Opcode::kReshape:
      case Opcode::kCheck:
      case Opcode::kScan:
      case Opcode::kArgSort:
      case Opcode::kBarrier:
      case Opcode::kTransfer:
        return OnBatched(x);
      default:
        return {};
    }
  }

 private:
  Value OnBatched(Operands x) const {
    std::vector<Value> operands;
    for (const Examples& operand : x) operands.push_back(Batched(operand, size_));
    return {op_, operands};
  }

  Value Broadcasting(Operands x) const {
    std::vector<Value> operands;
    for (const Examples& operand : x) operands.push_back(Aligned(operand, op_.type.rank() - 1));
    return {op_, operands};
  }

  Value MatMul(const Examples& a, const Examples& b) const {
    // One matrix times many columns is a product of two matrices.
    if (!a.is_batched && a.value.rank() == 2 && b.value.rank() == 3 && b.value.dim(-1) == 1) {
      return build::Reshape(build::MatMul(Merged(b.value, 1), build::Transpose(a.value)),
                            op_.type.shape);
    }
    return Broadcasting({a, b});
  }

  Value Attention(Operands x) const {
    const Examples& scale = x[3];
    if (!scale.is_batched) return Broadcasting(x);
    const int rank = op_.type.rank() - 1;
    const Examples scaled = {Aligned(x[0], rank) * Aligned(scale, rank), true};
    std::vector<Examples> operands(x.begin(), x.end());
    operands[0] = scaled;
    operands[3] = {build::Number(op_.type.dtype, 1)};
    return Broadcasting(operands);
  }

  Value Pad(const Examples& x, const Examples& fill) {
    op_.dims.insert(op_.dims.begin(), 0);
    const Value source = Batched(x, size_);
    if (!fill.is_batched) return Value(op_, {source, fill.value});
    const Value padded(op_, {source, build::Number(source.dtype(), 0)});
    op_.type.dtype = DType::kBool;
    const Value is_inside(
        op_, {build::Integer(DType::kBool, 1, source.shape()), build::Integer(DType::kBool, 0)});
    return build::Select(is_inside, padded, Aligned(fill, source.rank() - 1));
  }

  // Indices into each example's `extent` items, as indices into those of all the examples in a row.
  Value Spread(const Value& indices, const Dim& extent) const {
    const Value firsts = build::Iota({size_}) * build::DimValue(extent);
    return indices + Aligned({firsts, true}, indices.rank() - 1);
  }

  Value Gather(const Examples& x, const Examples& indices, int axis) const {
    if (!indices.is_batched) return build::Gather(x.value, indices.value, axis + 1);
    const Value picked = x.is_batched
                             ? build::Gather(Merged(build::MoveAxis(x.value, 0, axis), axis),
                                             Spread(indices.value, x.value.dim(axis + 1)), axis)
                             : build::Gather(x.value, indices.value, axis);
    return build::MoveAxis(picked, axis, 0);
  }

  Value Scatter(const Examples& base, const Examples& positions, const Examples& values) const {
    const Dim count = ElementCount(absl::MakeConstSpan(op_.type.shape).subspan(1));
    // A kernel sees through a gather of an iota, so a write to a view stays a strided store.
    const Value spread = positions.is_batched
                             ? Spread(positions.value, count)
                             : build::Gather(build::Iota({size_, count}), positions.value, 1);
    return Value(op_, {Batched(base, size_), spread, Batched(values, size_)});
  }

  Value SegmentReduce(const Examples& x, const Examples& starts, const Examples& ends) const {
    const auto reduce = [&](const Value& rows, const Value& from, const Value& to) {
      return build::SegmentReduce(op_.scalar_op, rows, from, to);
    };
    if (!starts.is_batched && !ends.is_batched) {
      return build::MoveAxis(reduce(build::MoveAxis(x.value, 0, 1), starts.value, ends.value), 1,
                             0);
    }
    const auto flat = [&](const Examples& bounds) {
      const Value all = Batched(bounds, size_);
      return Merged(x.is_batched ? Spread(all, x.value.dim(1)) : all, 0);
    };
    const Value rows = x.is_batched ? Merged(x.value, 0) : x.value;
    return build::Reshape(reduce(rows, flat(starts), flat(ends)), op_.type.shape);
  }

  Value Conv2d(const Examples& x, const Examples& weight) {
    Shape shape = op_.type.shape;
    if (!weight.is_batched) {
      op_.type.shape = {shape[0] * shape[1], shape[2], shape[3], shape[4]};
      return build::Reshape(Value(op_, {Merged(x.value, 0), weight.value}), shape);
    }
    // Each example becomes a group of channels, and their number is part of the code.
    if (!size_.is_constant() || size_ == 0) return {};
    op_.ints[4] *= size_.constant();
    op_.type.shape = {shape[1], shape[0] * shape[2], shape[3], shape[4]};
    const Value images = Merged(build::MoveAxis(Batched(x, size_), 0, 1), 1);
    std::swap(shape[0], shape[1]);
    return build::MoveAxis(build::Reshape(Value(op_, {images, Merged(weight.value, 0)}), shape), 1,
                           0);
  }

  Operation op_;
  const Dim& size_;
};

}  // namespace

TensorType WithBatch(TensorType type, const Dim& size) {
  type.shape.insert(type.shape.begin(), size);
  return type;
}

Value Batched(const Examples& x, const Dim& size) {
  return x.is_batched ? x.value : build::Broadcast(x.value, WithBatch(x.value.type(), size).shape);
}

Value Aligned(const Examples& x, int rank) {
  if (!x.is_batched) return x.value;
  Shape shape = x.value.shape();
  shape.insert(shape.begin() + 1, rank + 1 - x.value.rank(), 1);
  return build::Reshape(x.value, std::move(shape));
}

std::vector<Examples> Batch(const Graph& graph, absl::Span<const Examples> inputs,
                            const Dim& size) {
  const std::vector<Device> devices = DevicesOf(graph);
  std::vector<Examples> values(inputs.begin(), inputs.end());
  values.resize(graph.size());
  absl::flat_hash_map<int, std::vector<Examples>> results;
  for (const Value& node : absl::MakeSpan(graph.nodes()).subspan(inputs.size())) {
    const Operation& operation = node->operation();
    std::vector<Examples> operands;
    std::vector<Value> plain;
    for (const Value& operand : node->operands()) {
      plain.push_back(operands.emplace_back(values[operand->id]).value);
    }
    if (operation.opcode == Opcode::kResult && results.contains(node->operand(0)->id)) {
      values[node->id] = results[node->operand(0)->id][operation.ints[0]];
    } else if (absl::c_none_of(operands, std::mem_fn(&Examples::is_batched))) {
      values[node->id] = {Value(operation, plain)};
    } else if (HasRegions(operation.opcode)) {
      results[node->id] = BatchRegions(operation, operands, size);
    } else if (Value batched = Rules(operation, size).Apply(operands)) {
      values[node->id] = {std::move(batched), true};
    } else {
      values[node->id] = ApplyInTurn(operation, operands, size, devices[node->id]).front();
    }
  }
  std::vector<Examples> outputs;
  outputs.reserve(graph.outputs().size());
  for (const Graph::Output& output : graph.outputs()) outputs.push_back(values[output.value->id]);
  return outputs;
}

}  // namespace rondel::vmap
