// Convolution over any number of spatial axes.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "jit/onnx/numeric/slides.h"
#include "jit/onnx/operator.h"

namespace rondel::onnx {

struct Convolution {
  Slides slides;
  int64_t groups;
};

// Checks the shapes of x [batch, channels, ...] and of w [outputs, channels / groups, ...], and
// reads the node's attributes.
absl::StatusOr<Convolution> PlanConvolution(NodeContext& n, const Value& x, const Value& w);
Value Convolve(const Value& x, const Value& w, const Convolution& plan);

// Adds an input with one element for each channel of y, if it is present.
absl::StatusOr<Value> AddBias(NodeContext& n, const Value& y, int index);

}  // namespace rondel::onnx
