#include "jit/graph/build.h"
#include "jit/passes/lower.h"
#include "jit/passes/passes.h"

namespace rondel {
namespace {

using build::Permute;
using build::Reshape;

// Returns [images, height, width, outputs].
Value ConvolveChannelsLast(const Node& convolution, const Value& x, const Value& weight) {
  const std::vector<int64_t>& ints = convolution.ints();
  const int64_t groups = ints[4];
  const Shape& out = convolution.type().shape;
  const Dim pixels = out[0] * out[2] * out[3];
  const Dim outputs = FloorDiv(out[1], groups);
  const Dim& channels = weight.dim(1);
  const Dim& tall = weight.dim(2);
  const Dim& wide = weight.dim(3);
  const Shape result = {out[0], out[2], out[3], out[1]};

  Value windows = Permute(x, {0, 2, 3, 1});
  windows = build::Window(windows, 1, tall, ints[0], ints[2]);
  windows = build::Window(windows, 2, wide, ints[1], ints[3]);
  const Value filters = Reshape(weight, {groups, outputs, channels, tall, wide});

  if (groups > 1 && channels == 1) {
    // Depthwise: no sum runs over channels, so they are the lanes of a vector.
    const Value taps = build::Barrier(Permute(filters, {3, 4, 2, 0, 1}));
    const Value products = Reshape(windows, {out[0], out[2], out[3], groups, 1, 1, tall, wide}) *
                           Permute(taps, {3, 4, 2, 0, 1});
    return Reshape(build::Reduce(ScalarOp::kAdd, products, {5, 6, 7}), result);
  }
  const Dim depth = tall * wide * channels;
  windows = Reshape(windows, {out[0], out[2], out[3], groups, channels, tall, wide});
  const Value left = Reshape(Permute(windows, {3, 0, 1, 2, 5, 6, 4}), {groups, pixels, depth});
  const Value right = Reshape(Permute(filters, {0, 3, 4, 2, 1}), {groups, depth, outputs});
  const Value product = build::MatMul(left, right);
  return Reshape(groups == 1 ? product : Permute(product, {1, 0, 2}), result);
}

}  // namespace

Graph LowerConvolutions(const Graph& graph) {
  return Lower(graph, Opcode::kConv2d, [](const Node& node, absl::Span<const Value> operands) {
    return Permute(ConvolveChannelsLast(node, operands[0], operands[1]), {0, 3, 1, 2});
  });
}

}  // namespace rondel
