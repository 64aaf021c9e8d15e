#include <algorithm>
#include <cmath>
#include <vector>

#include "jit/graph/build.h"
#include "jit/graph/winograd.h"
#include "jit/passes/lower.h"
#include "jit/passes/panels.h"
#include "jit/passes/passes.h"

namespace rondel {
namespace {

constexpr int64_t kTaps = 3;
constexpr int64_t kDirect = 0;
// Costs are in multiply-adds. A weight takes this many to arrive from memory, and a transform this
// many for each point of each channel.
constexpr double kWeightCost = 14;
constexpr double kTransformCost = 5;
// Fewer channels leave most lanes of the input's transform idle.
constexpr int64_t kMinChannels = 16;
constexpr int64_t kTypicalExtent = 32;

double Typical(const Dim& extent) {
  const Interval bounds = extent.Bounds();
  return static_cast<double>(std::clamp(kTypicalExtent, bounds.min, bounds.max));
}

// The side of the cheapest patch for the smallest batch, or kDirect.
int64_t ChooseSide(const Shape& result, double channels, double outputs) {
  const double images = static_cast<double>(std::max<int64_t>(result[0].Bounds().min, 1));
  const auto patches_of = [&](double side) {
    return images * std::ceil(Typical(result[2]) / side) * std::ceil(Typical(result[3]) / side);
  };
  // It rounds more and keeps more weights, so it must win clearly.
  constexpr double kMargin = 0.8;
  double least =
      kMargin * kTaps * kTaps * channels * outputs * std::max(patches_of(1), kWeightCost);
  int64_t best = kDirect;
  for (const int side : {2, 4}) {
    const double patches = patches_of(side);
    const double cost = (side + 2) * (side + 2) *
                        (channels * outputs * std::max(patches, kWeightCost) +
                         (channels + outputs) * patches * kTransformCost);
    if (cost < least) {
      least = cost;
      best = side;
    }
  }
  return best;
}

// [points, taps]: each tap's share in the window's value at each point. It includes the divisor of
// Lagrange's interpolation, which leaves the kernel only small, exact factors.
Value EvaluationMatrix(int64_t side) {
  const std::vector<double> magnitudes = WinogradMagnitudes(side);
  std::vector<double> points = {0};
  for (const double magnitude : magnitudes) points.insert(points.end(), {magnitude, -magnitude});
  std::vector<double> shares;
  for (const double point : points) {
    double divisor = 1;
    for (const double other : points) divisor *= other != point ? point - other : 1;
    shares.insert(shares.end(), {1 / divisor, point / divisor, point * point / divisor});
  }
  shares.insert(shares.end(), {0, 0, 1});

  const Value place = build::Iota({side + 2, kTaps});
  Value matrix = build::Number(DType::kFloat64, 0);
  for (size_t i = 0; i < shares.size(); ++i) {
    matrix = build::Select(place == static_cast<double>(i),
                           build::Number(DType::kFloat64, shares[i]), matrix);
  }
  return build::Barrier(matrix);
}

Value Transformed(const Value& weight, int64_t side, const Machine& machine) {
  const int64_t span = side + 2;
  const Value matrix = EvaluationMatrix(side);
  const Value both_axes =
      build::Reshape(matrix, {span, 1, kTaps, 1}) * build::Reshape(matrix, {1, span, 1, kTaps});
  const Value shares = build::Barrier(
      build::Reshape(build::Cast(both_axes, weight.dtype()), {span * span, 1, kTaps * kTaps, 1}));
  const Dim depth = weight.dim(1) * kTaps * kTaps;
  const Value taps =
      Pack(build::Transpose(build::Reshape(weight, {weight.dim(0), depth})), machine);
  const Shape by_channel = {taps.dim(0), 1, weight.dim(1), kTaps * kTaps, taps.dim(2)};
  return build::Reduce(ScalarOp::kAdd, build::Reshape(build::Barrier(taps), by_channel) * shares,
                       {3});
}

// Whether it only adds zeros around each image.
bool IsZeroBorder(const Value& x) {
  if (x->opcode() != Opcode::kPad) return false;
  const Value& fill = x->operand(1);
  const Value& source = x->operand(0);
  return fill->opcode() == Opcode::kConstant && fill->ints()[0] == 0 && x->dims()[0] == 0 &&
         x->dims()[1] == 0 && source.dim(0) == x.dim(0) && source.dim(1) == x.dim(1);
}

}  // namespace

Graph LowerToWinograd(const Graph& graph, const Machine& machine) {
  const std::vector<bool> depends_on_call = DependsOnCall(graph);
  const std::vector<Device> devices = DevicesOf(graph);
  return Lower(graph, Opcode::kConv2d, [&](const Node& node, absl::Span<const Value> operands) {
    const Value& weight = operands[1];
    const Dim& outputs = weight.dim(0);
    const Dim& channels = weight.dim(1);
    const Shape& out = node.type().shape;
    if (IsGpu(devices[node.id]) || depends_on_call[node.operand(1)->id] ||
        weight.dtype() != DType::kFloat32 || std::ranges::max(node.ints()) > 1 ||
        weight.dim(2) != kTaps || weight.dim(3) != kTaps || !outputs.is_constant() ||
        !channels.is_constant() || channels.constant() < kMinChannels ||
        channels != operands[0].dim(1) || outputs != out[1]) {
      return Value();
    }
    const int64_t side = ChooseSide(out, Typical(channels), Typical(outputs));
    if (side == kDirect) return Value();

    Value x = operands[0];
    std::vector<Dim> before = {0, 0};
    if (IsZeroBorder(x)) {
      before = {x->dims()[2], x->dims()[3]};
      x = operands[0]->operand(0);
    }
    const Value result(
        {.opcode = Opcode::kWinogradConv,
         .type = {weight.dtype(), {out[0], out[2], out[3], out[1]}},
         .ints = {side},
         .dims = before},
        {build::Permute(x, {0, 2, 3, 1}), weight, Transformed(weight, side, machine)});
    return build::Permute(result, {0, 3, 1, 2});
  });
}

}  // namespace rondel
