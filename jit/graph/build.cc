#include "jit/graph/build.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace rondel::build {
namespace {

std::vector<int64_t> AxesInOrder(int rank) {
  std::vector<int64_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Shape BatchShape(const Value& x) { return {x.shape().begin(), x.shape().end() - 2}; }

Shape WithMatrix(Shape batch, const Dim& rows, const Dim& columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

DType WideDType(const Value& x) { return IsHalf(x.dtype()) ? DType::kFloat32 : x.dtype(); }

}  // namespace

Value Parameter(TensorType type) { return Value({Opcode::kParameter, std::move(type)}, {}); }

Value ConstantBits(DType dtype, uint64_t bits, Shape shape) {
  return Value({.opcode = Opcode::kConstant,
                .type = {dtype, std::move(shape)},
                .ints = {static_cast<int64_t>(bits)}},
               {});
}

Value Integer(DType dtype, int64_t value, Shape shape) {
  return ConstantBits(dtype, EncodeInteger(dtype, value), std::move(shape));
}

Value Number(DType dtype, double value, Shape shape) {
  if (!IsFloat(dtype)) return Integer(dtype, static_cast<int64_t>(value), std::move(shape));
  return ConstantBits(dtype, EncodeFloat(dtype, value), std::move(shape));
}

Value DimValue(const Dim& dim) {
  if (dim.is_constant()) return Integer(DType::kInt64, dim.constant());
  return Value({.opcode = Opcode::kDimValue, .type = {DType::kInt64, {}}, .dims = {dim}}, {});
}

Value Iota(Shape shape) { return Value({Opcode::kIota, {DType::kInt64, std::move(shape)}}, {}); }

Operation ReshapeOf(const TensorType& x, Shape shape) {
  return {Opcode::kReshape, {x.dtype, std::move(shape)}};
}

Operation PermuteOf(const TensorType& x, std::vector<int64_t> axes) {
  Shape shape;
  for (const int64_t axis : axes) shape.push_back(x.shape[axis]);
  return {.opcode = Opcode::kPermute, .type = {x.dtype, std::move(shape)}, .ints = std::move(axes)};
}

Operation BroadcastOf(const TensorType& x, Shape shape) {
  return {Opcode::kBroadcast, {x.dtype, std::move(shape)}};
}

Operation SliceOf(const TensorType& x, std::vector<Dim> starts, std::vector<int64_t> steps,
                  Shape sizes) {
  // A step that is never taken may be of any size, which index arithmetic should not meet.
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis].Bounds().max <= 1) steps[axis] = 1;
  }
  return {.opcode = Opcode::kSlice,
          .type = {x.dtype, std::move(sizes)},
          .ints = std::move(steps),
          .dims = std::move(starts)};
}

Operation SliceAxisOf(const TensorType& x, int axis, const Dim& start, const Dim& size,
                      int64_t step) {
  std::vector<Dim> starts(x.rank(), 0);
  std::vector<int64_t> steps(x.rank(), 1);
  Shape sizes = x.shape;
  starts[axis] = start;
  steps[axis] = step;
  sizes[axis] = size;
  return SliceOf(x, std::move(starts), std::move(steps), std::move(sizes));
}

bool IsIdentityView(const Operation& view, const TensorType& x) {
  if (view.type.shape != x.shape || view.opcode == Opcode::kStrided) return false;
  if (view.opcode == Opcode::kPermute) return std::ranges::is_sorted(view.ints);
  return std::ranges::all_of(view.ints, [](int64_t step) { return step == 1; }) &&
         std::ranges::all_of(view.dims, [](const Dim& start) { return start == 0; });
}

Value View(const Value& x, Operation view) {
  return IsIdentityView(view, x.type()) ? x : Value(std::move(view), {x});
}

Value Reshape(const Value& x, Shape shape) {
  return View(x, ReshapeOf(x.type(), std::move(shape)));
}

Value Permute(const Value& x, std::vector<int64_t> axes) {
  return View(x, PermuteOf(x.type(), std::move(axes)));
}

Value MoveAxis(const Value& x, int from, int to) {
  std::vector<int64_t> axes = AxesInOrder(x.rank());
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return Permute(x, std::move(axes));
}

Value Transpose(const Value& x) { return MoveAxis(x, x.rank() - 1, x.rank() - 2); }

Value Unsqueeze(const Value& x, int axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return Reshape(x, std::move(shape));
}

Value Broadcast(const Value& x, Shape shape) {
  return View(x, BroadcastOf(x.type(), std::move(shape)));
}

Value Slice(const Value& x, std::vector<Dim> starts, std::vector<int64_t> steps, Shape sizes) {
  return View(x, SliceOf(x.type(), std::move(starts), std::move(steps), std::move(sizes)));
}

Value SliceAxis(const Value& x, int axis, const Dim& start, const Dim& size, int64_t step) {
  return View(x, SliceAxisOf(x.type(), axis, start, size, step));
}

Dim WindowCount(const Dim& extent, const Dim& size, int64_t step, int64_t dilation) {
  return FloorDiv(extent - (size - 1) * dilation - 1, step) + 1;
}

Value Window(const Value& x, int axis, const Dim& size, int64_t step, int64_t dilation) {
  TensorType type = x.type();
  type.shape[axis] = WindowCount(x.dim(axis), size, step, dilation);
  type.shape.push_back(size);
  return Value({.opcode = Opcode::kWindow, .type = type, .ints = {axis, step, dilation}}, {x});
}

Shape BroadcastShapes(const Shape& a, const Shape& b) {
  const bool a_is_longer = a.size() >= b.size();
  Shape result = a_is_longer ? a : b;
  const Shape& other = a_is_longer ? b : a;
  for (size_t i = 0; i < other.size(); ++i) {
    Dim& dim = result[result.size() - other.size() + i];
    if (dim == 1 || (other[i] != 1 && other[i].is_constant())) dim = other[i];
  }
  return result;
}

Value Map(ScalarOp op, const Value& x) { return Value({Opcode::kMap, x.type(), op}, {x}); }

Value Map(ScalarOp op, const Value& a, const Value& b) {
  const DType dtype = IsComparison(op) ? DType::kBool : a.dtype();
  return Value({Opcode::kMap, {dtype, BroadcastShapes(a.shape(), b.shape())}, op}, {a, b});
}

Value Select(const Value& condition, const Value& if_true, const Value& if_false) {
  Shape shape =
      BroadcastShapes(condition.shape(), BroadcastShapes(if_true.shape(), if_false.shape()));
  return Value({Opcode::kMap, {if_true.dtype(), std::move(shape)}, ScalarOp::kSelect},
               {condition, if_true, if_false});
}

Value Cast(const Value& x, DType dtype) {
  return x.dtype() == dtype ? x : Value({Opcode::kMap, {dtype, x.shape()}, ScalarOp::kCast}, {x});
}

Value Bitcast(const Value& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  return Value({Opcode::kMap, {dtype, x.shape()}, ScalarOp::kBitcast}, {x});
}

Value Check(const Value& value, const Value& ok, std::string message) {
  return Value({.opcode = Opcode::kCheck, .type = value.type(), .text = std::move(message)},
               {value, ok});
}

Value Pad(const Value& x, const Value& fill, std::vector<Dim> before,
          const std::vector<Dim>& after) {
  TensorType type = x.type();
  for (int axis = 0; axis < x.rank(); ++axis) {
    type.shape[axis] = before[axis] + x.dim(axis) + after[axis];
  }
  if (type == x.type() && before == after) return x;
  return Value({.opcode = Opcode::kPad, .type = type, .dims = std::move(before)}, {x, fill});
}

Value Concat(absl::Span<const Value> pieces, int axis) {
  if (pieces.size() == 1) return pieces.front();
  TensorType type = pieces.front().type();
  for (const Value& piece : pieces.subspan(1))
    type.shape[axis] = type.shape[axis] + piece.dim(axis);
  return Value({.opcode = Opcode::kConcat, .type = type, .ints = {axis}}, pieces);
}

Value Gather(const Value& x, const Value& indices, int axis) {
  TensorType type = x.type();
  type.shape.insert(type.shape.erase(type.shape.begin() + axis), indices.shape().begin(),
                    indices.shape().end());
  return Value({.opcode = Opcode::kGather, .type = type, .ints = {axis}}, {x, indices});
}

Value Scatter(const Value& base, const Value& positions, const Value& values, bool unique) {
  return Value({.opcode = Opcode::kScatter, .type = base.type(), .ints = {unique ? 1 : 0}},
               {base, positions, Broadcast(values, positions.shape())});
}

Value Widen(const Value& x) { return Cast(x, WideDType(x)); }

Value Reduce(ScalarOp op, const Value& x, std::vector<int64_t> axes, bool keep_axes) {
  if (axes.empty()) return x;
  std::ranges::sort(axes);
  Shape dropped;
  Shape kept = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::binary_search(axes, axis)) {
      kept[axis] = 1;
    } else {
      dropped.push_back(x.dim(axis));
    }
  }
  const Value wide({Opcode::kReduce, {WideDType(x), dropped}, op, std::move(axes)}, {Widen(x)});
  const Value result = Cast(wide, x.dtype());
  return keep_axes ? Reshape(result, std::move(kept)) : result;
}

Value SegmentReduce(ScalarOp op, const Value& x, const Value& starts, const Value& ends) {
  TensorType type = {WideDType(x), x.shape()};
  type.shape[0] = starts.dim(0);
  return Cast(Value({Opcode::kSegmentReduce, type, op}, {Widen(x), starts, ends}), x.dtype());
}

Value Scan(ScalarOp op, const Value& x) {
  return Cast(Value({Opcode::kScan, {WideDType(x), x.shape()}, op}, {Widen(x)}), x.dtype());
}

Value MatMul(const Value& a, const Value& b) {
  Shape shape = WithMatrix(BroadcastShapes(BatchShape(a), BatchShape(b)), a.dim(-2), b.dim(-1));
  return Cast(Value({Opcode::kMatMul, {WideDType(a), std::move(shape)}}, {Widen(a), Widen(b)}),
              a.dtype());
}

Value Conv2d(const Value& x, const Value& weight, std::vector<int64_t> strides_dilations_groups) {
  const auto extent = [&](int spatial) {
    return WindowCount(x.dim(2 + spatial), weight.dim(2 + spatial),
                       strides_dilations_groups[spatial], strides_dilations_groups[2 + spatial]);
  };
  const TensorType type = {WideDType(x), {x.dim(0), weight.dim(0), extent(0), extent(1)}};
  return Cast(
      Value({.opcode = Opcode::kConv2d, .type = type, .ints = std::move(strides_dilations_groups)},
            {Widen(x), Widen(weight)}),
      x.dtype());
}

Value Attention(const Value& q, const Value& k, const Value& v, const Value& scale,
                const Value& bias) {
  Shape batch = BroadcastShapes(BatchShape(q), BroadcastShapes(BatchShape(k), BatchShape(v)));
  if (bias.rank() > 2) batch = BroadcastShapes(batch, BatchShape(bias));
  const TensorType type = {WideDType(q), WithMatrix(std::move(batch), q.dim(-2), v.dim(-1))};
  return Cast(
      Value({Opcode::kAttention, type}, {Widen(q), Widen(k), Widen(v), Widen(scale), Widen(bias)}),
      q.dtype());
}

Value ArgSort(const Value& keys, const Dim& count) {
  TensorType type = keys.type();
  type.shape.back() = count;
  return Value({Opcode::kArgSort, type}, {keys});
}

Value Transfer(const Value& x, Device from) {
  return Value(
      {.opcode = Opcode::kTransfer, .type = x.type(), .ints = {static_cast<int64_t>(from)}}, {x});
}

Value Barrier(const Value& x) { return Value({Opcode::kBarrier, x.type()}, {x}); }

}  // namespace rondel::build
