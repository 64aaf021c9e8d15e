// Pools, and the operators that put windows back.

#include <cstdint>
#include <utility>

#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/onnx/numeric/slides.h"
#include "jit/ops/indices.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Map;
using build::Select;
using ops::FromDim;
using ops::Joined;

absl::StatusOr<Slides> PlanPool(NodeContext& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const Shape window, ReadPoolWindow(n, x));
  return PlanSlides(n, SpatialSizes(x), window, n.Flag("ceil_mode"));
}

// The position in x of the first of the largest elements of each window.
Value PositionsOfLargest(const Value& x, const Value& largest, const Slides& slides) {
  const Value none = FromDim(INT64_MAX);
  const Value windows = Windows(x, NumberLike(x, 0), slides);
  const Value is_largest =
      (windows == ops::WithTrailingAxes(largest, x.rank() - 2)) | ops::IsNan(windows);
  const Value positions = Windows(build::Iota(x.shape()), none, slides);
  return build::Reduce(ScalarOp::kMin, Select(is_largest, positions, none),
                       AxesFrom(x.rank(), windows.rank()));
}

// The same positions, counted with the spatial axes in reverse order.
Value ColumnMajor(Value positions, const Shape& extents) {
  Value within = FromDim(0);
  for (auto extent = extents.rbegin(); extent != extents.rend(); ++extent) {
    within = within * FromDim(*extent) + Map(ScalarOp::kMod, positions, FromDim(*extent));
    positions = Map(ScalarOp::kFloorDiv, positions, FromDim(*extent));
  }
  return positions * FromDim(ElementCount(extents)) + within;
}

Outputs MaxPool(NodeContext& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const Slides slides, PlanPool(n));
  const bool is_column_major = n.Flag("storage_order");
  Value largest = Pool(ScalarOp::kMax, x, slides);
  if (!n.wants_output(1)) return largest;
  const Value positions = PositionsOfLargest(x, largest, slides);
  return Values{largest, is_column_major ? ColumnMajor(positions, SpatialSizes(x)) : positions};
}

// How many elements of each window count toward its mean.
Value WindowSizes(const Value& x, Slides slides, bool counts_padding) {
  Shape counted = SpatialSizes(x);
  Dim whole = 1;
  bool all_whole = true;
  for (size_t i = 0; i < slides.size(); ++i) {
    Slide& slide = slides[i];
    if (counts_padding) {
      counted[i] = counted[i] + std::exchange(slide.before, 0) + std::exchange(slide.after, 0);
    }
    whole = whole * slide.size;
    all_whole = all_whole && slide.before == 0 && slide.after == 0 && slide.overhang == 0;
  }
  if (all_whole) return FromDim(whole, x.dtype());
  return Pool(ScalarOp::kAdd, build::Number(x.dtype(), 1, counted), slides);
}

Outputs AveragePool(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectImages(n, 1));
  RD_ASSIGN_OR_RETURN(const Slides slides, PlanPool(n));
  const Value x = build::Widen(n.input(0));
  const Value sizes = WindowSizes(x, slides, n.Flag("count_include_pad"));
  return build::Cast(Pool(ScalarOp::kAdd, x, slides) / sizes, n.input(0).dtype());
}

// The p-norms of the sets of elements that `sum` adds up.
Outputs Norms(NodeContext& n, absl::FunctionRef<Value(const Value&)> sum) {
  RD_ASSIGN_OR_RETURN(const int64_t p, CountAttribute(n, "p", 2));
  const auto exponent = static_cast<double>(p);
  RD_ASSIGN_OR_RETURN(const Value powers,
                      n.Apply("pow", {Abs(build::Widen(n.input(0))), exponent}));
  RD_ASSIGN_OR_RETURN(const Value norms, n.Apply("pow", {sum(powers), 1 / exponent}));
  return build::Cast(norms, n.input(0).dtype());
}

Outputs LpPool(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectImages(n, 1));
  RD_ASSIGN_OR_RETURN(const Slides slides, PlanPool(n));
  return Norms(n, [&](const Value& x) { return Pool(ScalarOp::kAdd, x, slides); });
}

Value PoolAll(ScalarOp op, const Value& x) {
  return build::Reduce(op, x, AxesFrom(2, x.rank()), /*keep_axes=*/true);
}

Outputs GlobalLpPool(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectImages(n, 0));
  return Norms(n, [](const Value& x) { return PoolAll(ScalarOp::kAdd, x); });
}

Outputs GlobalMaxPool(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectImages(n, 0));
  return PoolAll(ScalarOp::kMax, n.input(0));
}

Outputs GlobalAveragePool(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectImages(n, 0));
  return n.Apply("mean", {n.input(0), AxesFrom(2, n.input(0).rank()), /*keepdims=*/true});
}

Outputs MaxUnpool(NodeContext& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const Shape window, ReadPoolWindow(n, x));
  RD_ASSIGN_OR_RETURN(const Slides slides, ReadSlides(n, window));
  RD_RETURN_IF_ERROR(ExpectShape(n, "I", n.input(1), x.shape()));
  Shape shape = x.shape();
  for (size_t i = 0; i < slides.size(); ++i) {
    const Slide& slide = slides[i];
    shape[2 + i] = (shape[2 + i] - 1) * slide.stride + slide.Span() - slide.before - slide.after;
  }
  if (n.has_input(2)) {
    // The specification's text counts positions in the stated shape, but its test counts them in
    // the inferred one and pads the result. No answer would be right by both.
    RD_ASSIGN_OR_RETURN(const Shape stated, n.InputDims(2));
    if (stated.size() != shape.size()) {
      return ValueError("output_shape must have ", shape.size(), " numbers, not ", stated.size());
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      RD_RETURN_IF_ERROR(n.context().RequireEqual(stated[axis], shape[axis], [&] {
        return UnsupportedError("an output_shape, ", ToString(stated),
                                ", that is not the inferred ", ToString(shape),
                                " is not supported");
      }));
    }
  }
  RD_RETURN_IF_ERROR(ops::CheckShape(n.context(), shape));
  RD_ASSIGN_OR_RETURN(
      const Value positions,
      ops::CheckedIndices(n.context(), n.input(1), ElementCount(shape), ops::Negatives::kRefuse));
  return build::Scatter(build::Number(x.dtype(), 0, shape), positions, x, /*unique=*/false);
}

// Replaces `axis`, of a window's elements, and the next, of its places, by the axis that it slid
// over. Each element of that sums the few windows that cover it.
Value Overlapped(const Value& x, int axis, const Slide& slide, const Dim& extent) {
  const Dim& places = x.dim(axis + 1);
  const Value stride = FromDim(slide.stride);
  const Value at = build::Iota({extent, 1}) + FromDim(slide.before);
  const Value offsets = slide.dilation == 1
                            ? Map(ScalarOp::kMod, at, stride) +
                                  build::Iota({CeilDiv(slide.size, slide.stride)}) * stride
                            : build::Iota({slide.size}) * FromDim(slide.dilation);
  const Value element = Map(ScalarOp::kFloorDiv, offsets, FromDim(slide.dilation));
  const Value place = Map(ScalarOp::kFloorDiv, at - offsets, stride);
  const Value covers =
      IsInside(element, slide.size) & IsInside(place, places) & (place * stride + offsets == at);
  Shape merged = x.shape();
  merged.erase(merged.begin() + axis);
  merged[axis] = slide.size * places;
  const Value terms =
      build::Gather(build::Reshape(x, merged),
                    Select(covers, element * FromDim(places) + place, FromDim(0)), axis);
  const Value mask = ops::WithTrailingAxes(covers, x.rank() - axis - 2);
  return build::Reduce(ScalarOp::kAdd, Select(mask, terms, NumberLike(x, 0)), {axis + 1});
}

Outputs Col2Im(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectNumber("the input", x));
  RD_RETURN_IF_ERROR(ExpectRank("the input", x, 3));
  RD_ASSIGN_OR_RETURN(const Shape extents, n.InputDims(1));
  RD_ASSIGN_OR_RETURN(const Ints block, n.InputInts(2));
  const int count = static_cast<int>(block.size());
  if (block.empty() || block.size() != extents.size()) {
    return ValueError("image_shape and block_shape must have one length, above 0");
  }
  RD_RETURN_IF_ERROR(ops::CheckShape(n.context(), Joined({1, 1}, extents)));
  for (const int64_t size : block) RD_RETURN_IF_ERROR(ExpectExtent("block_shape", size, 1));
  const Shape window(block.begin(), block.end());
  RD_ASSIGN_OR_RETURN(const Slides slides, PlanSlides(n, extents, window));
  RD_ASSIGN_OR_RETURN(const Dim channels, EqualParts(n, "the size of axis 1", x.dim(1),
                                                     ElementCount(window).constant()));
  Shape places;
  Ints order = {0, 1};
  for (int i = 0; i < count; ++i) {
    places.push_back(slides[i].Count(extents[i]));
    order.insert(order.end(), {2 + i, 2 + count + i});
  }
  RD_RETURN_IF_ERROR(ExpectShape(n, "the input", x, {x.dim(0), x.dim(1), ElementCount(places)}));
  Value y = build::Permute(
      build::Reshape(build::Widen(x), Joined(Joined({x.dim(0), channels}, window), places)), order);
  for (int i = 0; i < count; ++i) y = Overlapped(y, 2 + i, slides[i], extents[i]);
  return build::Cast(y, x.dtype());
}

constexpr Operator kOperators[] = {
    {"AveragePool", 1, 1, AveragePool},
    {"Col2Im", 18, 3, Col2Im},
    {"GlobalAveragePool", 1, 1, GlobalAveragePool},
    {"GlobalLpPool", 2, 1, GlobalLpPool},
    {"GlobalMaxPool", 1, 1, GlobalMaxPool},
    {"LpPool", 2, 1, LpPool},
    {"MaxPool", 1, 1, MaxPool},
    {"MaxUnpool", 9, 2, MaxUnpool, "`output_shape` must be the inferred shape"},
};

}  // namespace

absl::Span<const Operator> PoolingOperators() { return kOperators; }

}  // namespace rondel::onnx
