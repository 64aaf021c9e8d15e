// How a window moves over the spatial axes of [batch, channels, ...], in convolutions and pools.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "jit/onnx/operator.h"

namespace rondel::onnx {

// Along one axis.
struct Slide {
  Dim Span() const { return (size - 1) * dilation + 1; }
  // How many places the window takes on an axis of this size.
  Dim Count(const Dim& extent) const {
    return FloorDiv(before + extent + after + overhang - Span(), stride) + 1;
  }

  Dim size;
  int64_t stride = 1;
  int64_t dilation = 1;
  // Padding, which crops where it is negative.
  Dim before = 0;
  Dim after = 0;
  // How far the last window reaches past the padding, when the count of windows rounds up.
  Dim overhang = 0;
};
using Slides = std::vector<Slide>;

enum class AutoPad { kNone, kSameUpper, kSameLower, kValid };

// An attribute of `count` numbers. Each is at least `least`, which is also their default.
absl::StatusOr<Ints> ExtentsAttribute(NodeContext& n, const char* name, size_t count,
                                      int64_t least);
// The attribute kernel_shape of a pool over x.
absl::StatusOr<Shape> ReadPoolWindow(NodeContext& n, const Value& x);
// From the attributes strides, dilations and pads.
absl::StatusOr<Slides> ReadSlides(NodeContext& n, const Shape& window);
absl::StatusOr<AutoPad> ReadAutoPad(NodeContext& n, const Slides& slides);

// Reads all of those, and fits the slides to axes of these sizes.
absl::StatusOr<Slides> PlanSlides(NodeContext& n, const Shape& extents, const Shape& window,
                                  bool rounds_up = false);

// The sizes of the axes after the batch and the channels.
Shape SpatialSizes(const Value& x);

// These slide over the last axes of x. The elements of each window go on as many new last axes.
Value Padded(const Value& x, const Value& fill, const Slides& slides);
Value Windows(const Value& x, const Value& fill, const Slides& slides);
Value Pool(ScalarOp op, const Value& x, const Slides& slides);

}  // namespace rondel::onnx
