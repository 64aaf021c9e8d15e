// The ops that lay out a new tensor from copies of their operands.

#include "jit/ops/formulas.h"
#include "jit/ops/ops.h"
#include "jit/ops/promotion.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

absl::StatusOr<std::vector<Value>> ReadPromoted(Context& c, const Tensors& arrays) {
  if (arrays.empty()) return ValueError("expected at least one tensor");
  RD_ASSIGN_OR_RETURN(const DType dtype, CommonType(arrays));
  std::vector<Value> values;
  for (const Tensor& x : arrays) values.push_back(c.Read(x, dtype));
  return values;
}

// Puts copies of x on a new axis at `place`, and merges that into the axis beside it.
Value Multiplied(const Value& x, int axis, int place, const Dim& copies) {
  if (copies == 1) return x;
  Shape spread = x.shape();
  spread.insert(spread.begin() + place, copies);
  Shape merged = x.shape();
  merged[axis] = merged[axis] * copies;
  return build::Reshape(build::Broadcast(build::Unsqueeze(x, place), spread), merged);
}

Result RepeatEach(Context& c, const Value& x, int axis, const Tensor& repeats) {
  RD_RETURN_IF_ERROR(RequireBroadcasts(c, repeats.shape(), {x.dim(axis)}));
  const Value counts = build::Broadcast(c.Read(repeats, DType::kInt64), {x.dim(axis)});
  // The one number that is fetched tells of a negative count, or of a sum that would overflow, too.
  const Value rough_total =
      build::Reduce(ScalarOp::kAdd, build::Cast(counts, DType::kFloat64), {0});
  const Value exact_total = build::Select(
      rough_total < 0x1p62, build::Reduce(ScalarOp::kAdd, counts, {0}), FromDim(INT64_MAX));
  const Value any_negative = build::Reduce(ScalarOp::kMin, counts, {0}) < 0.0;
  RD_ASSIGN_OR_RETURN(const int64_t total,
                      c.FetchCount(build::Select(any_negative, FromDim(-1), exact_total)));
  if (total < 0) return ValueError("a number of repeats is negative");
  RD_RETURN_IF_ERROR(CheckSize(c, "the total of repeats", total));
  const Value ends = build::Scan(ScalarOp::kAdd, counts);
  return build::Gather(x, CountBelow(ends, build::Iota({total}), /*count_equal=*/true), axis);
}

Value Rolled(const Value& x, int axis, const Dim& shift) {
  const Dim& size = x.dim(axis);
  const Dim tail = Mod(shift, Max(size, 1));
  if (tail == 0) return x;
  return build::Concat(
      {build::SliceAxis(x, axis, size - tail, tail), build::SliceAxis(x, axis, 0, size - tail)},
      axis);
}

}  // namespace

Result Concat(Context& c, const Tensors& arrays, std::optional<int64_t> axis) {
  RD_ASSIGN_OR_RETURN(std::vector<Value> pieces, ReadPromoted(c, arrays));
  if (!axis) {
    for (Value& piece : pieces) piece = Flatten(piece);
  }
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis.value_or(0), pieces[0].rank()));
  Shape expected = pieces[0].shape();
  for (size_t i = 1; i < pieces.size(); ++i) {
    if (along < pieces[i].rank()) expected[along] = pieces[i].dim(along);
    const std::string name = absl::StrCat("tensor ", i);
    RD_RETURN_IF_ERROR(RequireShape(c, name.c_str(), pieces[i].shape(), expected));
  }
  return build::Concat(pieces, along);
}

Result Stack(Context& c, const Tensors& arrays, int64_t axis) {
  RD_ASSIGN_OR_RETURN(std::vector<Value> pieces, ReadPromoted(c, arrays));
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, arrays[0].rank() + 1));
  for (Value& piece : pieces) {
    RD_RETURN_IF_ERROR(RequireShape(c, "each tensor", piece.shape(), arrays[0].shape()));
    piece = build::Unsqueeze(piece, along);
  }
  return build::Concat(pieces, along);
}

Result Pad(Context& c, const Tensor& x, const Pairs& pad_width, const Scalar& value) {
  const std::vector<Dim>& widths = pad_width.dims;
  const bool is_shared = widths.size() == 1 || widths.size() == 2;
  const bool is_paired = pad_width.list_length.value_or(2) == 2 || widths.size() == 1;
  if (!is_paired || (!is_shared && std::ssize(widths) != 2 * x.rank())) {
    return ValueError("pad_width needs one (before, after) pair, or one for each of ", x.rank(),
                      " axes");
  }
  for (const Dim& width : widths) RD_RETURN_IF_ERROR(CheckSize(c, "padding", width));
  std::vector<Dim> before;
  std::vector<Dim> after;
  for (int axis = 0; axis < x.rank(); ++axis) {
    before.push_back(widths[(2 * axis) % widths.size()]);
    after.push_back(widths[(2 * axis + 1) % widths.size()]);
  }
  RD_ASSIGN_OR_RETURN(const Value fill, Fill(c, value, x.dtype()));
  return build::Pad(c.Read(x), fill, before, after);
}

Result Repeat(Context& c, const Tensor& x, const Operand& repeats, std::optional<int64_t> axis) {
  const Value source = axis ? c.Read(x) : Flatten(c.Read(x));
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis.value_or(0), source.rank()));
  if (!IsInteger(DTypeOf(repeats))) {
    return TypeError("repeats must be integers, not ", NameOf(DTypeOf(repeats)));
  }
  if (const auto* each = std::get_if<Tensor>(&repeats)) return RepeatEach(c, source, along, *each);
  const auto* dim = std::get_if<Dim>(&std::get<Scalar>(repeats));
  const Dim copies = dim != nullptr ? *dim : INT64_MAX;
  RD_RETURN_IF_ERROR(CheckSize(c, "repeats", copies));
  return Multiplied(source, along, along + 1, copies);
}

Result Tile(Context& c, const Tensor& x, const Shape& repetitions) {
  const int rank = std::max(x.rank(), static_cast<int>(repetitions.size()));
  const Shape copies = Joined(Shape(rank - repetitions.size(), 1), repetitions);
  Value tiled = build::Reshape(c.Read(x), Joined(Shape(rank - x.rank(), 1), x.shape()));
  for (int axis = 0; axis < rank; ++axis) {
    RD_RETURN_IF_ERROR(CheckSize(c, "repetitions", copies[axis]));
    tiled = Multiplied(tiled, axis, axis, copies[axis]);
  }
  return tiled;
}

Result Roll(Context& c, const Tensor& x, const Shape& shift, const std::optional<Ints>& axis) {
  const Ints axes = axis.value_or(Ints{0});
  if (shift.size() != 1 && shift.size() != axes.size()) {
    return ValueError("there are ", shift.size(), " shifts for ", axes.size(), " axes");
  }
  Value rolled = axis ? c.Read(x) : Flatten(c.Read(x));
  for (size_t i = 0; i < axes.size(); ++i) {
    RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axes[i], rolled.rank()));
    rolled = Rolled(rolled, along, shift[i % shift.size()]);
  }
  return build::Reshape(rolled, x.shape());
}

}  // namespace rondel::ops
