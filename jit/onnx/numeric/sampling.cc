// The operators that read images between their pixels, at places that come from data.

#include <utility>
#include <vector>

#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/convolution.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/onnx/numeric/slides.h"
#include "jit/ops/indices.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Cast;
using build::Reshape;
using build::Select;
using ops::FromDim;
using ops::Joined;

// The taps of a sample multiply with each axis.
constexpr int kMaxSampledAxes = 3;

enum class Mode { kLinear, kNearest, kCubic };
enum class Outside { kZeros, kBorder, kReflection };

// One of the pixels that each sample is made of. Its index is in range.
struct Tap {
  Value index;
  Value weight;
};

absl::Status ExpectPixels(NodeContext& n, const Value& x) {
  if (x.rank() - 2 > kMaxSampledAxes) {
    return UnsupportedError("more than ", kMaxSampledAxes, " spatial axes are not supported");
  }
  for (const Dim& extent : SpatialSizes(x)) {
    RD_RETURN_IF_ERROR(
        n.context().RequireLessEqual(1, extent, [] { return ValueError("X has no pixels"); }));
  }
  return absl::OkStatus();
}

// [pixels of all the images, channels], in memory, so that a tap reads one contiguous row.
Value PixelRows(const Value& x) {
  const Dim count = x.dim(0) * ElementCount(SpatialSizes(x));
  return build::Barrier(Reshape(build::MoveAxis(x, 1, x.rank() - 1), {count, x.dim(1)}));
}

// For coordinates along one axis, in pixels.
std::vector<Tap> TapsAt(const Value& at, const Dim& extent, Mode mode, Outside outside,
                        bool align_corners = false) {
  const int radius = mode == Mode::kCubic ? 2 : 1;
  const Value whole = mode == Mode::kNearest ? Round(at) : Floor(at);
  // A coordinate may be anything, and adding to it must not wrap.
  const Value start = Cast(Clamp(whole, -0x1p60, 0x1p60), DType::kInt64);
  std::vector<Tap> taps;
  for (int offset = 1 - radius; offset <= (mode == Mode::kNearest ? 0 : radius); ++offset) {
    const Value index = start + offset;
    const Value distance = Abs(at - whole - offset);
    Value weight = NumberLike(at, 1);
    if (mode == Mode::kLinear) weight = LinearWeight(distance);
    if (mode == Mode::kCubic) weight = CubicWeight(distance, -0.75);
    if (outside == Outside::kZeros) {
      weight = Select(IsInside(index, extent), weight, NumberLike(at, 0));
    }
    taps.push_back({outside == Outside::kReflection ? Mirrored(index, extent, !align_corners)
                                                    : NearestInside(index, extent),
                    weight});
  }
  return taps;
}

// Pairs each tap over the axes so far with each along one more.
std::vector<Tap> Cross(const std::vector<Tap>& outer, const std::vector<Tap>& inner,
                       const Dim& extent) {
  std::vector<Tap> taps;
  for (const Tap& a : outer) {
    for (const Tap& b : inner) {
      taps.push_back({a.index * FromDim(extent) + b.index, a.weight * b.weight});
    }
  }
  return taps;
}

// Combines the weighted pixels, whose channels go on a new last axis.
Value Blend(const Value& rows, const std::vector<Tap>& taps, ScalarOp op = ScalarOp::kAdd) {
  Value total;
  for (const Tap& tap : taps) {
    const Value weight = ops::WithTrailingAxes(Cast(tap.weight, rows.dtype()), 1);
    // A pixel that does not count may be infinite.
    const Value term = Select(weight == 0.0, weight, build::Gather(rows, tap.index, 0) * weight);
    total = total ? build::Map(op, total, term) : term;
  }
  return total;
}

Outputs GridSample(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectMinRank("X", x, 3));
  RD_RETURN_IF_ERROR(ExpectPixels(n, x));
  RD_RETURN_IF_ERROR(ExpectFloat("grid", n.input(1)));
  RD_RETURN_IF_ERROR(ExpectRank("grid", n.input(1), x.rank()));
  const Value grid = build::Widen(n.input(1));
  const int count = x.rank() - 2;
  const Shape samples = Joined({x.dim(0)}, ops::SizesOf(grid.shape(), 1, count + 1));
  RD_RETURN_IF_ERROR(ExpectShape(n, "grid", grid, Joined(samples, {count})));
  RD_ASSIGN_OR_RETURN(const Mode mode,
                      n.opset() < 20 ? Choice<Mode>(n, "mode", {"bilinear", "nearest", "bicubic"})
                                     : Choice<Mode>(n, "mode", {"linear", "nearest", "cubic"}));
  RD_ASSIGN_OR_RETURN(const Outside outside,
                      Choice<Outside>(n, "padding_mode", {"zeros", "border", "reflection"}));
  const bool align_corners = n.Flag("align_corners");

  std::vector<Tap> taps = {{AlongAxis(build::Iota({x.dim(0)}), 0, count + 1), NumberLike(grid, 1)}};
  for (int i = 0; i < count; ++i) {
    const Dim& extent = x.dim(2 + i);
    const Value given = Pick(grid, count + 1, count - 1 - i);
    const Value at = align_corners ? (given + 1.0) * 0.5 * FromDim(extent - 1, grid.dtype())
                                   : ((given + 1.0) * FromDim(extent, grid.dtype()) - 1.0) * 0.5;
    taps = Cross(taps, TapsAt(at, extent, mode, outside, align_corners), extent);
  }
  return Cast(build::MoveAxis(Blend(PixelRows(AsReal(x)), taps), count + 1, 1), x.dtype());
}

Outputs AffineGrid(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectFloat("theta", n.input(0)));
  const Value theta = build::Widen(n.input(0));
  RD_ASSIGN_OR_RETURN(const Shape sizes, n.InputDims(1));
  if (sizes.size() != 4 && sizes.size() != 5) {
    return ValueError("size must have 4 or 5 numbers, not ", sizes.size());
  }
  RD_RETURN_IF_ERROR(ops::CheckShape(n.context(), sizes));
  const int count = static_cast<int>(sizes.size()) - 2;
  RD_RETURN_IF_ERROR(ExpectShape(n, "theta", theta, {sizes[0], count, count + 1}));
  const auto column = [&](int index) {
    return Reshape(Pick(theta, 2, index), Joined(Joined({sizes[0]}, Shape(count, 1)), {count}));
  };
  Value grid = column(count);
  for (int i = 0; i < count; ++i) {
    const Dim& extent = sizes[2 + i];
    const Value twice = Ramp(extent, theta.dtype()) * 2.0;
    const Value places = n.Flag("align_corners")
                             ? twice / FromDim(Max(extent - 1, 1), theta.dtype())
                             : (twice + 1.0) / FromDim(extent, theta.dtype());
    grid = grid + AlongAxis(places - 1.0, 1 + i, count + 2) * column(count - 1 - i);
  }
  return Cast(grid, n.input(0).dtype());
}

// How the regions are cut along one axis. Each value is [regions, 1, 1].
struct Bins {
  Value start;
  Value size;
  Value samples;
};

// The taps of the bins' samples with some number.
std::vector<Tap> BinTaps(const Bins& bins, const Value& numbers, const Value& sample,
                         const Dim& extent) {
  const DType dtype = numbers.dtype();
  const Value at = bins.start + numbers * bins.size +
                   (Cast(sample, dtype) + 0.5) * bins.size / Cast(bins.samples, dtype);
  const Value is_near = (-1.0 <= at) & (at <= FromDim(extent, dtype));
  const Value inside = ops::Smaller(ops::Larger(at, NumberLike(at, 0)), FromDim(extent - 1, dtype));
  std::vector<Tap> taps = TapsAt(inside, extent, Mode::kLinear, Outside::kBorder);
  for (Tap& tap : taps) tap.weight = Select(is_near, tap.weight, NumberLike(at, 0));
  return taps;
}

// A trip takes one sample of each bin. The region that needs most decides how many trips there are.
Value PoolBins(const Value& x, const Value& images, const Bins& down, const Bins& across,
               const Shape& shape, ScalarOp op) {
  const Value counts = down.samples * across.samples;
  const auto body = [&](const Value& trip, absl::Span<const Value> state,
                        absl::Span<const Value> fixed) -> std::vector<Value> {
    const Bins rows = {fixed[2], fixed[3], fixed[4]};
    const Bins columns = {fixed[5], fixed[6], fixed[7]};
    const Value row = build::Map(ScalarOp::kFloorDiv, trip, columns.samples);
    const Value column = build::Map(ScalarOp::kMod, trip, columns.samples);
    std::vector<Tap> taps = {{fixed[1], NumberLike(x, 1)}};
    taps = Cross(taps, BinTaps(rows, build::Unsqueeze(Ramp(shape[1], x.dtype()), 1), row, x.dim(2)),
                 x.dim(2));
    taps = Cross(taps, BinTaps(columns, Ramp(shape[2], x.dtype()), column, x.dim(3)), x.dim(3));
    const Value sample = Blend(fixed[0], taps, op);
    const Value total = Select(trip == 0.0, sample, build::Map(op, state[0], sample));
    const Value is_wanted = ops::WithTrailingAxes(trip < rows.samples * columns.samples, 1);
    return {Select(is_wanted, total, state[0])};
  };
  Value totals =
      Repeat(build::Reduce(ScalarOp::kMax, counts, {0, 1, 2}), {build::Number(x.dtype(), 0, shape)},
             {PixelRows(x), images, down.start, down.size, down.samples, across.start, across.size,
              across.samples},
             body)[0];
  if (op == ScalarOp::kMax) return totals;
  return totals / ops::WithTrailingAxes(Cast(ops::Larger(counts, FromDim(1)), x.dtype()), 1);
}

Outputs RoiAlign(NodeContext& n) {
  // Along each axis of a bin. It bounds the time that one absurd region can take.
  constexpr int64_t kMaxSamples = 1024;
  RD_RETURN_IF_ERROR(ExpectFloat("X", n.input(0)));
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 1}));
  const Value x = build::Widen(n.input(0));
  RD_RETURN_IF_ERROR(ExpectRank("X", x, 4));
  RD_RETURN_IF_ERROR(ExpectPixels(n, x));
  RD_RETURN_IF_ERROR(ExpectRank("batch_indices", n.input(2), 1));
  const Dim& regions = n.input(2).dim(0);
  RD_RETURN_IF_ERROR(ExpectShape(n, "rois", n.input(1), {regions, 4}));
  RD_ASSIGN_OR_RETURN(const Value images, ops::CheckedIndices(n.context(), n.input(2), x.dim(0),
                                                              ops::Negatives::kRefuse));
  RD_ASSIGN_OR_RETURN(const int takes_largest, ChoiceIndex(n, "mode", {"avg", "max"}));
  RD_ASSIGN_OR_RETURN(const int unshifted, n.opset() < 16
                                               ? 1
                                               : ChoiceIndex(n, "coordinate_transformation_mode",
                                                             {"half_pixel", "output_half_pixel"}));
  RD_ASSIGN_OR_RETURN(const int64_t height, CountAttribute(n, "output_height", 1));
  RD_ASSIGN_OR_RETURN(const int64_t width, CountAttribute(n, "output_width", 1));
  const int64_t ratio = n.Int("sampling_ratio", 0);
  const bool shifts = unshifted == 0;
  const Value corners =
      build::Widen(n.input(1)) * n.Float("spatial_scale", 1) - (shifts ? 0.5 : 0.0);
  const auto cut = [&](int first, int64_t bins) -> Bins {
    const Value start = AlongAxis(Pick(corners, 1, first), 0, 3);
    const Value length = AlongAxis(Pick(corners, 1, first + 2), 0, 3) - start;
    const Value size =
        (shifts ? length : ops::Larger(length, NumberLike(x, 1))) / static_cast<double>(bins);
    const Value samples =
        ratio > 0 ? build::Integer(DType::kInt64, ratio, size.shape())
                  : ops::Larger(Cast(build::Map(ScalarOp::kCeil, size), DType::kInt64), FromDim(0));
    return {start, size,
            build::Check(samples, samples <= FromDim(kMaxSamples),
                         absl::StrCat("RoiAlign: {} samples across a bin are over the limit of ",
                                      kMaxSamples))};
  };
  const Value y =
      PoolBins(x, AlongAxis(images, 0, 3), cut(1, height), cut(0, width),
               {regions, height, width, x.dim(1)}, takes_largest ? ScalarOp::kMax : ScalarOp::kAdd);
  return Cast(build::MoveAxis(y, 3, 1), n.input(0).dtype());
}

Outputs DeformConv(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectImages(n, 1));
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 1, 2, 3, 4}));
  const Value x = build::Widen(n.input(0));
  const Value w = build::Widen(n.input(1));
  RD_RETURN_IF_ERROR(ExpectPixels(n, x));
  RD_ASSIGN_OR_RETURN(const Convolution plan, PlanConvolution(n, x, w));
  RD_ASSIGN_OR_RETURN(const int64_t sets, CountAttribute(n, "offset_group", 1));
  RD_ASSIGN_OR_RETURN(const Dim channels, EqualParts(n, "the number of channels", x.dim(1), sets));
  const int count = x.rank() - 2;
  const Dim& batch = x.dim(0);
  const Shape kernel = SpatialSizes(w);
  const Dim area = ElementCount(kernel);
  Shape places;
  for (int i = 0; i < count; ++i) places.push_back(plan.slides[i].Count(x.dim(2 + i)));
  RD_RETURN_IF_ERROR(
      ExpectShape(n, "offset", n.input(2), Joined({batch, sets * area * count}, places)));

  // Each set of channels is an image of its own, with samples [images, kernel..., places...].
  const Shape outer = Joined({batch * sets}, kernel);
  const int rank = 1 + 2 * count;
  Value strengths = NumberLike(x, 1);
  if (n.has_input(4)) {
    RD_RETURN_IF_ERROR(ExpectShape(n, "mask", n.input(4), Joined({batch, sets * area}, places)));
    strengths = Reshape(build::Widen(n.input(4)), Joined(outer, places));
  }
  const Value offsets = Reshape(build::Widen(n.input(2)), Joined(Joined(outer, {count}), places));
  std::vector<Tap> taps = {{AlongAxis(build::Iota({outer[0]}), 0, rank), strengths}};
  for (int i = 0; i < count; ++i) {
    const Slide& slide = plan.slides[i];
    const Value regular =
        AlongAxis(build::Iota({slide.size}) * FromDim(slide.dilation), 1 + i, rank) +
        AlongAxis(build::Iota({places[i]}) * FromDim(slide.stride) - FromDim(slide.before),
                  1 + count + i, rank);
    const Value at = Cast(regular, x.dtype()) + Pick(offsets, 1 + count, i);
    taps = Cross(taps, TapsAt(at, x.dim(2 + i), Mode::kLinear, Outside::kZeros), x.dim(2 + i));
  }
  const Value rows = PixelRows(Reshape(x, Joined({outer[0], channels}, SpatialSizes(x))));
  const Dim depth = w.dim(1) * area;
  const Value columns = Reshape(build::MoveAxis(Blend(rows, taps), rank, 1),
                                {batch, plan.groups, depth, ElementCount(places)});
  const Value filters = Reshape(w, {plan.groups, FloorDiv(w.dim(0), plan.groups), depth});
  RD_ASSIGN_OR_RETURN(
      const Value y,
      AddBias(n, Reshape(build::MatMul(filters, columns), Joined({batch, w.dim(0)}, places)), 3));
  return Cast(y, n.input(0).dtype());
}

constexpr Operator kOperators[] = {
    {"AffineGrid", 20, 2, AffineGrid},
    {"DeformConv", 19, 3, DeformConv, "Up to 3 spatial axes"},
    {"GridSample", 16, 2, GridSample, "Up to 3 spatial axes"},
    {"RoiAlign", 10, 3, RoiAlign, "Up to 1,024 samples across a bin"},
};

}  // namespace

absl::Span<const Operator> SamplingOperators() { return kOperators; }

}  // namespace rondel::onnx
