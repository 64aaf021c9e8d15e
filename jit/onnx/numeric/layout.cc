// Padding, cropping, and the moves between space and depth.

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
using ops::FromDim;

enum class PadMode { kConstant, kReflect, kEdge, kWrap };

// Pads with elements of x itself: those that are left once negative padding has cropped it.
absl::StatusOr<Value> Extend(NodeContext& n, const Value& x, int axis, const Dim& before,
                             const Dim& after, PadMode mode) {
  if (before == 0 && after == 0) return x;
  const Dim size = x.dim(axis) + before + after;
  const Dim kept = x.dim(axis) + Min(before, 0) + Min(after, 0);
  RD_RETURN_IF_ERROR(n.context().RequireLessEqual(Min(size, 1), kept, [&] {
    return ValueError("axis ", axis, " has no elements to pad with");
  }));
  Value indices = build::Iota({size}) - FromDim(Max(before, 0));
  if (mode == PadMode::kEdge) indices = NearestInside(indices, kept);
  if (mode == PadMode::kReflect) indices = Mirrored(indices, kept, /*repeats_ends=*/false);
  if (mode == PadMode::kWrap) indices = build::Map(ScalarOp::kMod, indices, FromDim(kept));
  return build::Gather(x, indices - FromDim(Min(before, 0)), axis);
}

Outputs PadWith(NodeContext& n, const Shape& pads, const Ints& axes, const Value& fill) {
  Value x = n.input(0);
  RD_ASSIGN_OR_RETURN(const PadMode mode,
                      Choice<PadMode>(n, "mode", {"constant", "reflect", "edge", "wrap"}));
  if (pads.size() != 2 * axes.size()) {
    return ValueError("pads must have ", 2 * axes.size(), " numbers, not ", pads.size());
  }
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (const Dim& pad : pads) {
    if (pad.constant() >= -kMaxElements && pad.constant() <= kMaxElements) continue;
    return ValueError("the padding ", pad.ToString(), " is too large");
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = static_cast<int>(axes[i]);
    before[axis] = pads[i];
    after[axis] = pads[axes.size() + i];
    RD_RETURN_IF_ERROR(
        ops::CheckSize(n.context(), "the padded size", x.dim(axis) + before[axis] + after[axis]));
  }
  if (mode == PadMode::kConstant) return build::Pad(x, fill, std::move(before), after);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    RD_ASSIGN_OR_RETURN(x, Extend(n, x, axis, before[axis], after[axis], mode));
  }
  return x;
}

Outputs PadByAttributes(NodeContext& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const Ints pads, n.RequiredIntList("pads"));
  const Value fill = build::Cast(build::Number(DType::kFloat32, n.Float("value", 0)), x.dtype());
  return PadWith(n, Shape(pads.begin(), pads.end()), AxesFrom(0, x.rank()), fill);
}

Outputs Pad(NodeContext& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const Shape pads, n.InputDims(1));
  Value fill = NumberLike(x, 0);
  if (n.has_input(2) && ElementCount(n.input(2).shape()) != 0) {
    RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 2}));
    RD_ASSIGN_OR_RETURN(fill, ScalarInput(n, "constant_value", 2));
  }
  Ints axes = AxesFrom(0, x.rank());
  if (n.has_input(3)) {
    RD_ASSIGN_OR_RETURN(axes, n.InputInts(3));
    RD_ASSIGN_OR_RETURN(axes, ops::NormalizeAxes(axes, x.rank()));
  }
  return PadWith(n, pads, axes, fill);
}

Outputs CenterCropPad(NodeContext& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const Shape sizes, n.InputDims(1));
  RD_ASSIGN_OR_RETURN(
      const Ints axes,
      ops::NormalizeAxes(n.IntList("axes").value_or(AxesFrom(0, x.rank())), x.rank()));
  if (sizes.size() != axes.size()) {
    return ValueError("shape must have ", axes.size(), " numbers, not ", sizes.size());
  }
  RD_RETURN_IF_ERROR(ops::CheckShape(n.context(), sizes));
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = sizes[i] - x.shape()[axes[i]];
    before[axes[i]] = FloorDiv(Max(growth, 0), 2) - FloorDiv(Max(-growth, 0), 2);
    after[axes[i]] = growth - before[axes[i]];
  }
  return build::Pad(x, NumberLike(x, 0), std::move(before), after);
}

Outputs DepthToSpace(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectRank("the input", x, 4));
  RD_ASSIGN_OR_RETURN(const int64_t block, CountAttribute(n, "blocksize"));
  RD_ASSIGN_OR_RETURN(const int channels_first, ChoiceIndex(n, "mode", {"DCR", "CRD"}));
  RD_ASSIGN_OR_RETURN(const Dim depth,
                      EqualParts(n, "the number of channels", x.dim(1), block * block));
  const Value blocks =
      channels_first ? Permute(Reshape(x, {x.dim(0), depth, block, block, x.dim(2), x.dim(3)}),
                               {0, 1, 4, 2, 5, 3})
                     : Permute(Reshape(x, {x.dim(0), block, block, depth, x.dim(2), x.dim(3)}),
                               {0, 3, 4, 1, 5, 2});
  return Reshape(blocks, {x.dim(0), depth, x.dim(2) * block, x.dim(3) * block});
}

Outputs SpaceToDepth(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectRank("the input", x, 4));
  RD_ASSIGN_OR_RETURN(const int64_t block, CountAttribute(n, "blocksize"));
  RD_ASSIGN_OR_RETURN(const Dim height, EqualParts(n, "the height", x.dim(2), block));
  RD_ASSIGN_OR_RETURN(const Dim width, EqualParts(n, "the width", x.dim(3), block));
  const Value blocks = Reshape(x, {x.dim(0), x.dim(1), height, block, width, block});
  return Reshape(Permute(blocks, {0, 3, 5, 1, 2, 4}),
                 {x.dim(0), x.dim(1) * (block * block), height, width});
}

constexpr Operator kOperators[] = {
    {"CenterCropPad", 18, 2, CenterCropPad}, {"DepthToSpace", 1, 1, DepthToSpace},
    {"Pad", 2, 1, PadByAttributes, "", 10},  {"Pad", 11, 2, Pad},
    {"SpaceToDepth", 1, 1, SpaceToDepth},
};

}  // namespace

absl::Span<const Operator> LayoutOperators() { return kOperators; }

}  // namespace rondel::onnx
