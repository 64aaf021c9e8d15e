#include "jit/onnx/numeric/convolution.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Permute;
using build::Reshape;
using ops::Joined;
using ops::SizesOf;

absl::StatusOr<Shape> ReadKernel(NodeContext& n, const Value& x, const Value& w) {
  RD_RETURN_IF_ERROR(ExpectMinRank("X", x, 3));
  RD_RETURN_IF_ERROR(ExpectRank("W", w, x.rank()));
  Shape kernel = SpatialSizes(w);
  if (const std::optional<Ints> stated = n.IntList("kernel_shape")) {
    RD_RETURN_IF_ERROR(ops::RequireShape(n.context(), "by kernel_shape, the kernel", kernel,
                                         Shape(stated->begin(), stated->end())));
  }
  return kernel;
}

absl::Status ExpectChannels(NodeContext& n, const Value& x, const Dim& taken) {
  return n.context().RequireEqual(x.dim(1), taken, [&] {
    return ValueError("X has ", x.dim(1).ToString(), " channels, but W takes ", taken.ToString());
  });
}

// `x` has been padded.
Value Correlate(const Value& x, const Value& w, absl::Span<const Slide> slides, int64_t groups) {
  const Slide& first = slides.front();
  if (slides.size() == 1) {
    return Pick(build::Conv2d(build::Unsqueeze(x, 2), build::Unsqueeze(w, 2),
                              {1, first.stride, 1, first.dilation, groups}),
                2, 0);
  }
  if (slides.size() == 2) {
    return build::Conv2d(
        x, w, {first.stride, slides[1].stride, first.dilation, slides[1].dilation, groups});
  }
  // Along the first axis, the window's places join the batch and its elements join the channels.
  const int rank = x.rank();
  const Value windows = build::Window(x, 2, first.size, first.stride, first.dilation);
  const Dim& places = windows.dim(2);
  const Value images =
      Reshape(Permute(windows, Joined({0, 2, 1, rank}, AxesFrom(3, rank))),
              Joined({x.dim(0) * places, x.dim(1) * first.size}, SizesOf(x.shape(), 3, rank)));
  const Value filters =
      Reshape(w, Joined({w.dim(0), w.dim(1) * first.size}, SizesOf(w.shape(), 3, rank)));
  const Value y = Correlate(images, filters, slides.subspan(1), groups);
  return build::MoveAxis(Reshape(y, Joined({x.dim(0), places}, SizesOf(y.shape(), 1, y.rank()))), 1,
                         2);
}

Outputs Conv(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectFloat("X", x));
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 1, 2}));
  RD_ASSIGN_OR_RETURN(const Convolution plan, PlanConvolution(n, x, n.input(1)));
  RD_ASSIGN_OR_RETURN(const Value y,
                      AddBias(n, Convolve(build::Widen(x), build::Widen(n.input(1)), plan), 2));
  return build::Cast(y, x.dtype());
}

// Sets each slide's `before` to how much is cut from the start of the full result, and gives the
// sizes of what is kept.
absl::StatusOr<Shape> PlanTransposed(NodeContext& n, const Shape& extents, Slides& slides) {
  RD_ASSIGN_OR_RETURN(const AutoPad mode, ReadAutoPad(n, slides));
  RD_ASSIGN_OR_RETURN(const Ints extra, ExtentsAttribute(n, "output_padding", slides.size(), 0));
  Ints stated = n.IntList("output_shape").value_or(Ints());
  if (stated.size() == slides.size() + 2) stated.erase(stated.begin(), stated.begin() + 2);
  if (!stated.empty() && stated.size() != slides.size()) {
    return ValueError("output_shape must have ", slides.size(), " numbers, not ", stated.size());
  }
  const bool is_same = mode == AutoPad::kSameUpper || mode == AutoPad::kSameLower;
  Shape sizes;
  for (size_t i = 0; i < slides.size(); ++i) {
    Slide& slide = slides[i];
    const Dim full = (extents[i] - 1) * slide.stride + slide.Span() + extra[i];
    Dim size = full - slide.before - slide.after;
    if (is_same || !stated.empty()) {
      size = stated.empty() ? extents[i] * slide.stride : stated[i];
      slide.before = FloorDiv(Max(full - size, 0) + (mode == AutoPad::kSameUpper ? 0 : 1), 2);
    }
    RD_RETURN_IF_ERROR(ops::CheckSize(n.context(), "the output's size", size));
    sizes.push_back(size);
  }
  return sizes;
}

// Puts `step - 1` zeros after each element of an axis.
Value Spaced(const Value& x, int axis, int64_t step) {
  Shape shape = x.shape();
  shape[axis] = shape[axis] * step;
  return Reshape(WithLength(build::Unsqueeze(x, axis + 1), axis + 1, step), shape);
}

// The outputs whose places are equal modulo the stride, a phase, meet the same taps of the kernel.
// So each phase is a plain convolution, and no work is spent on zeros between the input's elements.
Value ConvolveTransposed(Value x, Value w, const Slides& slides, const Shape& sizes,
                         int64_t groups) {
  const int count = static_cast<int>(slides.size());
  const Dim channels = FloorDiv(w.dim(0), groups);
  const Dim outputs = w.dim(1);
  Slides plain;
  Shape split = {groups, channels, outputs};
  Shape phases;
  Shape starts = {0, 0};
  for (int i = 0; i < count; ++i) {
    const Slide& slide = slides[i];
    // All strides that reach past the result's end come to the same.
    int64_t stride = std::clamp<int64_t>((slide.before + sizes[i]).Bounds().max, 1, slide.stride);
    // A dilated kernel has no such phases.
    if (slide.dilation > 1) x = Spaced(x, 2 + i, std::exchange(stride, 1));
    Slide& phase = plain.emplace_back(Slide{CeilDiv(slide.size, stride), 1, slide.dilation});
    w = WithLength(w, 2 + i, phase.size * stride);
    split.insert(split.end(), {phase.size, stride});
    phases.emplace_back(stride);
    // Only the strides that the result meets are computed.
    phase.before = phase.Span() - 1 - FloorDiv(slide.before, stride);
    phase.after = CeilDiv(slide.before + sizes[i], stride) - x.dim(2 + i);
    starts.push_back(Mod(slide.before, stride));
  }

  // From [groups, channels, outputs, (tap, phase)...] to [(groups, outputs, phases), channels,
  // taps].
  w = Reshape(w, split);
  Ints order = {0, 2};
  Shape filter_shape = {groups * outputs * ElementCount(phases), channels};
  for (int i = 0; i < count; ++i) order.push_back(4 + 2 * i);
  order.push_back(1);
  for (int i = 0; i < count; ++i) {
    w = Reversed(w, 3 + 2 * i);
    order.push_back(3 + 2 * i);
    filter_shape.push_back(plain[i].size);
  }
  const Value y = Convolve(x, Reshape(Permute(w, order), filter_shape), {plain, groups});

  // Each axis takes in its phases.
  const Shape leading = {x.dim(0), groups * outputs};
  Shape merged = leading;
  order = {0, 1};
  for (int i = 0; i < count; ++i) {
    order.insert(order.end(), {2 + count + i, 2 + i});
    merged.push_back(y.dim(2 + i) * phases[i]);
  }
  const Value by_phase = Reshape(y, Joined(Joined(leading, phases), SpatialSizes(y)));
  return build::Slice(Reshape(Permute(by_phase, order), merged), starts, Ints(2 + count, 1),
                      Joined(leading, sizes));
}

Outputs ConvTranspose(NodeContext& n) {
  const Value& x = n.input(0);
  const Value& w = n.input(1);
  RD_RETURN_IF_ERROR(ExpectFloat("X", x));
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 1, 2}));
  RD_ASSIGN_OR_RETURN(const Shape kernel, ReadKernel(n, x, w));
  RD_ASSIGN_OR_RETURN(const int64_t groups, CountAttribute(n, "group", 1));
  RD_RETURN_IF_ERROR(ExpectChannels(n, x, w.dim(0)));
  RD_RETURN_IF_ERROR(EqualParts(n, "the number of channels", w.dim(0), groups).status());
  RD_ASSIGN_OR_RETURN(Slides slides, ReadSlides(n, kernel));
  RD_ASSIGN_OR_RETURN(const Shape sizes, PlanTransposed(n, SpatialSizes(x), slides));
  RD_ASSIGN_OR_RETURN(
      const Value y,
      AddBias(n, ConvolveTransposed(build::Widen(x), build::Widen(w), slides, sizes, groups), 2));
  return build::Cast(y, x.dtype());
}

constexpr Operator kOperators[] = {
    {"Conv", 1, 2, Conv},
    {"ConvTranspose", 1, 2, ConvTranspose},
};

}  // namespace

absl::StatusOr<Convolution> PlanConvolution(NodeContext& n, const Value& x, const Value& w) {
  RD_ASSIGN_OR_RETURN(const Shape kernel, ReadKernel(n, x, w));
  RD_ASSIGN_OR_RETURN(const int64_t groups, CountAttribute(n, "group", 1));
  RD_RETURN_IF_ERROR(ExpectChannels(n, x, w.dim(1) * groups));
  RD_RETURN_IF_ERROR(EqualParts(n, "the number of filters", w.dim(0), groups).status());
  RD_ASSIGN_OR_RETURN(Slides slides, PlanSlides(n, SpatialSizes(x), kernel));
  return Convolution{std::move(slides), groups};
}

Value Convolve(const Value& x, const Value& w, const Convolution& plan) {
  return Correlate(Padded(x, NumberLike(x, 0), plan.slides), w, plan.slides, plan.groups);
}

absl::StatusOr<Value> AddBias(NodeContext& n, const Value& y, int index) {
  if (!n.has_input(index)) return y;
  RD_RETURN_IF_ERROR(ExpectShape(n, "B", n.input(index), {y.dim(1)}));
  return y + AlongAxis(build::Cast(n.input(index), y.dtype()), 1, y.rank());
}

absl::Span<const Operator> ConvolutionOperators() { return kOperators; }

}  // namespace rondel::onnx
