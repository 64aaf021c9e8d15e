// The operators that read or write at indices that come from data.

#include <cmath>

#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/ops/indices.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Reshape;
using build::Select;
using ops::FromDim;
using ops::Joined;
using ops::SizesOf;

// The position in x of the element that each index picks along an axis. On the other axes, an index
// stands where its element does.
Value PositionsAlong(const Value& x, const Value& indices, int axis) {
  Value positions;
  for (int i = 0; i < x.rank(); ++i) {
    const Value index = i == axis ? indices : ops::IndicesAlong(indices, i);
    const Value term = index * FromDim(ElementCount(SizesOf(x.shape(), i + 1, x.rank())));
    positions = positions ? positions + term : term;
  }
  return positions;
}

// The same for inputs 0 and 1, once they are checked.
absl::StatusOr<Value> ElementPositions(NodeContext& n, int axis) {
  const Value& x = n.input(0);
  const Value& indices = n.input(1);
  RD_RETURN_IF_ERROR(ExpectRank("indices", indices, x.rank()));
  for (const int64_t other : ops::OtherAxes({axis}, x.rank())) {
    RD_RETURN_IF_ERROR(n.context().RequireLessEqual(indices.shape()[other], x.shape()[other], [&] {
      return ValueError("indices of shape ", ToString(indices.shape()), " do not fit in ",
                        ToString(x.shape()));
    }));
  }
  RD_ASSIGN_OR_RETURN(const Value checked, ops::CheckedIndices(n.context(), indices, x.dim(axis)));
  return PositionsAlong(x, checked, axis);
}

// If input 1 is one vector along the axis, expanded over all of input 0's other axes, that vector,
// checked; else null. Exporters write index_add so, and whole rows cost far less than elements.
absl::StatusOr<Value> SharedIndices(NodeContext& n, int axis) {
  const Value& x = n.input(0);
  const Value& indices = n.input(1);
  if (indices->opcode() != Opcode::kBroadcast || indices.rank() != x.rank()) return Value();
  const Value& source = indices->operand(0);
  Shape expanded = x.shape();
  Shape line(x.rank(), 1);
  expanded[axis] = line[axis] = indices.dim(axis);
  if (indices.shape() != expanded ||
      Joined(Shape(x.rank() - source.rank(), 1), source.shape()) != line) {
    return Value();
  }
  return ops::CheckedIndices(n.context(), ops::Flatten(source), x.dim(axis));
}

// Input 0 with the axes that input 1's tuples index merged into the first, and the index there that
// each tuple stands for.
struct Rows {
  Value table;
  Value numbers;
};

absl::StatusOr<Rows> IndexedRows(NodeContext& n, int64_t batch_rank) {
  const Value& x = n.input(0);
  const Value& tuples = n.input(1);
  RD_RETURN_IF_ERROR(ExpectMinRank("indices", tuples, 1));
  const int last = tuples.rank() - 1;
  RD_ASSIGN_OR_RETURN(const int64_t length, n.Fix(tuples.dim(last)));
  if (batch_rank < 0 || batch_rank > last || length > x.rank() - batch_rank) {
    return ValueError("indices of shape ", ToString(tuples.shape()), " with ", batch_rank,
                      " batch axes do not fit rank ", x.rank());
  }
  const int first = static_cast<int>(batch_rank);
  const int end = first + static_cast<int>(length);
  const Shape batch = SizesOf(x.shape(), 0, first);
  RD_RETURN_IF_ERROR(
      ExpectShape(n, "indices", tuples, Joined(batch, SizesOf(tuples.shape(), first, last + 1))));
  Value numbers = build::Broadcast(ops::WithTrailingAxes(build::Iota(batch), last - first),
                                   SizesOf(tuples.shape(), 0, last));
  for (int axis = first; axis < end; ++axis) {
    RD_ASSIGN_OR_RETURN(
        const Value index,
        ops::CheckedIndices(n.context(), Pick(tuples, last, axis - first), x.dim(axis)));
    numbers = axis == 0 ? index : numbers * FromDim(x.dim(axis)) + index;
  }
  const Shape shape =
      Joined({ElementCount(SizesOf(x.shape(), 0, end))}, SizesOf(x.shape(), end, x.rank()));
  return Rows{Reshape(x, shape), numbers};
}

Outputs GatherElements(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(const int axis, AxisAttribute(n, 0, n.input(0).rank()));
  RD_ASSIGN_OR_RETURN(const Value shared, SharedIndices(n, axis));
  if (shared) return build::Gather(n.input(0), shared, axis);
  RD_ASSIGN_OR_RETURN(const Value positions, ElementPositions(n, axis));
  return build::Gather(ops::Flatten(n.input(0)), positions, 0);
}

Outputs GatherND(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(const Rows rows, IndexedRows(n, n.Int("batch_dims", 0)));
  return build::Gather(rows.table, rows.numbers, 0);
}

// For row `numbers[i]` of a table and row i of `updates`, the last of equal numbers winning.
Value WriteRows(const Value& table, const Value& numbers, const Value& updates) {
  const Dim& width = table.dim(1);
  const Value positions = build::Unsqueeze(numbers, 1) * FromDim(width) + build::Iota({width});
  return build::Scatter(table, positions, updates, /*unique=*/false);
}

// Sorts the updates by their row. The last of each run then carries the whole run's reduction, and
// is the one whose write stands.
Value CombineRows(ScalarOp op, const Value& table, const Value& numbers, const Value& updates) {
  const Dim& count = numbers.dim(0);
  const Value order = build::ArgSort(numbers, count);
  const Value sorted = build::Gather(numbers, order, 0);
  const Value places = build::Iota({count});
  const Value is_first = sorted != ops::PadAxis(sorted, FromDim(-1), 0, 1, -1);
  const Value is_last = sorted != ops::PadAxis(sorted, FromDim(-1), 0, -1, 1);
  const Value starts = build::Scan(ScalarOp::kMax, Select(is_first, places, FromDim(0)));
  const Value runs = build::SegmentReduce(op, build::Widen(build::Gather(updates, order, 0)),
                                          starts, Select(is_last, places + 1.0, starts));
  const Value combined = build::Map(op, build::Widen(build::Gather(table, sorted, 0)), runs);
  return WriteRows(table, sorted, build::Cast(combined, table.dtype()));
}

// Applies the updates to their rows, by the attribute reduction, and gives the new table.
absl::StatusOr<Value> Update(NodeContext& n, const Rows& rows, const Value& given) {
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 2}));
  const Shape row = SizesOf(rows.table.shape(), 1, rows.table.rank());
  RD_RETURN_IF_ERROR(ExpectShape(n, "updates", given, Joined(rows.numbers.shape(), row)));
  RD_ASSIGN_OR_RETURN(const int reduction,
                      ChoiceIndex(n, "reduction", {"none", "add", "mul", "max", "min"}));
  const Value numbers = ops::Flatten(rows.numbers);
  const Value table = Reshape(rows.table, {rows.table.dim(0), ElementCount(row)});
  const Value updates = Reshape(given, {numbers.dim(0), table.dim(1)});
  if (reduction == 0) return Reshape(WriteRows(table, numbers, updates), rows.table.shape());
  using enum ScalarOp;
  constexpr ScalarOp kForNumbers[] = {kAdd, kMul, kMax, kMin};
  constexpr ScalarOp kForBools[] = {kMax, kMin, kMax, kMin};
  const ScalarOp op = (table.dtype() == DType::kBool ? kForBools : kForNumbers)[reduction - 1];
  return Reshape(CombineRows(op, table, numbers, updates), rows.table.shape());
}

Outputs ScatterElements(NodeContext& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const int axis, AxisAttribute(n, 0, x.rank()));
  RD_ASSIGN_OR_RETURN(const Value shared, SharedIndices(n, axis));
  if (shared) {
    RD_RETURN_IF_ERROR(ExpectShape(n, "updates", n.input(2), n.input(1).shape()));
    RD_ASSIGN_OR_RETURN(const Value y, Update(n, {build::MoveAxis(x, axis, 0), shared},
                                              build::MoveAxis(n.input(2), axis, 0)));
    return build::MoveAxis(y, 0, axis);
  }
  RD_ASSIGN_OR_RETURN(const Value positions, ElementPositions(n, axis));
  RD_ASSIGN_OR_RETURN(const Value y, Update(n, {ops::Flatten(x), positions}, n.input(2)));
  return Reshape(y, x.shape());
}

Outputs ScatterND(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(const Rows rows, IndexedRows(n, 0));
  RD_ASSIGN_OR_RETURN(const Value y, Update(n, rows, n.input(2)));
  return Reshape(y, n.input(0).shape());
}

Outputs TensorScatter(NodeContext& n) {
  const Value& cache = n.input(0);
  const Value& update = n.input(1);
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 1}));
  RD_ASSIGN_OR_RETURN(const int axis, AxisAttribute(n, -2, cache.rank()));
  if (axis == 0) return ValueError("axis must not be that of the batch");
  RD_ASSIGN_OR_RETURN(const int circular, ChoiceIndex(n, "mode", {"linear", "circular"}));
  RD_RETURN_IF_ERROR(ExpectRank("update", update, cache.rank()));
  const Dim& length = update.dim(axis);
  const Dim& room = cache.dim(axis);
  Shape shape = cache.shape();
  shape[axis] = length;
  RD_RETURN_IF_ERROR(ExpectShape(n, "update", update, shape));
  RD_RETURN_IF_ERROR(n.context().RequireLessEqual(
      length, room, [] { return ValueError("the update is longer than the cache"); }));
  Value indices = ops::IndicesAlong(update, axis);
  if (n.has_input(2)) {
    RD_RETURN_IF_ERROR(ExpectInteger("write_indices", n.input(2)));
    RD_RETURN_IF_ERROR(ExpectShape(n, "write_indices", n.input(2), {cache.dim(0)}));
    const auto wrap = [&](const Value& x) { return build::Map(ScalarOp::kMod, x, FromDim(room)); };
    const Value starts = AlongAxis(build::Cast(n.input(2), DType::kInt64), 0, cache.rank());
    indices = circular ? wrap(wrap(starts) + indices)
                       : build::Check(starts, IsInside(starts, room - length + 1),
                                      "TensorScatter: an update at index {} leaves the cache") +
                             indices;
  }
  return build::Scatter(cache, PositionsAlong(cache, build::Broadcast(indices, shape), axis),
                        update,
                        /*unique=*/true);
}

Outputs OneHot(NodeContext& n) {
  const int rank = n.input(0).rank() + 1;
  RD_ASSIGN_OR_RETURN(const int axis, AxisAttribute(n, -1, rank));
  Dim depth;
  if (IsFloat(n.input(1).dtype())) {
    RD_ASSIGN_OR_RETURN(const double real, n.InputFloat(1));
    if (!(std::abs(real) <= kMaxElements)) return ValueError("depth ", real, " is out of range");
    depth = static_cast<int64_t>(real);
  } else {
    RD_ASSIGN_OR_RETURN(depth, n.InputDim(1));
  }
  RD_RETURN_IF_ERROR(ops::CheckSize(n.context(), "depth", depth));
  RD_RETURN_IF_ERROR(ExpectShape(n, "values", n.input(2), {2}));
  Value indices = build::Unsqueeze(build::Cast(n.input(0), DType::kInt64), axis);
  if (n.opset() >= 11) indices = Select(indices < 0.0, indices + FromDim(depth), indices);
  return Select(indices == AlongAxis(build::Iota({depth}), axis, rank), Pick(n.input(2), 0, 1),
                Pick(n.input(2), 0, 0));
}

Outputs ReverseSequence(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectMinRank("the input", x, 2));
  const int64_t given_axis = n.Int("time_axis", 0);
  if ((given_axis != 0 && given_axis != 1) || n.Int("batch_axis", 1) != 1 - given_axis) {
    return ValueError("one of time_axis and batch_axis must be 0, and the other 1");
  }
  const int time = static_cast<int>(given_axis);
  RD_RETURN_IF_ERROR(ExpectShape(n, "sequence_lens", n.input(1), {x.dim(1 - time)}));
  RD_ASSIGN_OR_RETURN(Value lengths, ops::CheckedIndices(n.context(), n.input(1), x.dim(time) + 1,
                                                         ops::Negatives::kRefuse));
  lengths = AlongAxis(lengths, 1 - time, x.rank());
  const Value steps = ops::IndicesAlong(x, time);
  return ops::GatherAlong(x, Select(steps < lengths, lengths - 1.0 - steps, steps), time);
}

constexpr Operator kOperators[] = {
    {"GatherElements", 11, 2, GatherElements},
    {"GatherND", 11, 2, GatherND},
    {"OneHot", 9, 3, OneHot},
    {"ReverseSequence", 10, 2, ReverseSequence},
    {"Scatter", 9, 3, ScatterElements},
    {"ScatterElements", 11, 3, ScatterElements},
    {"ScatterND", 11, 3, ScatterND},
    {"TensorScatter", 24, 2, TensorScatter},
};

}  // namespace

absl::Span<const Operator> IndexingOperators() { return kOperators; }

}  // namespace rondel::onnx
