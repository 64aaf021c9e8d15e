// The operators that make tensors from shapes, shapes from tensors, and one shape from another.

#include "jit/ops/shapes.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "jit/graph/build.h"
#include "jit/onnx/literals.h"
#include "jit/onnx/node_import.h"
#include "jit/onnx/structure/operators.h"
#include "jit/ops/formulas.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using Result = absl::StatusOr<Items>;

Result Identity(NodeImport& n) { return n.item(0); }

template <typename T>
Result VectorLiteral(DType dtype, const std::vector<T>& elements) {
  return Literal(elements.data(), {dtype, {std::ssize(elements)}});
}

Result Constant(NodeImport& n) {
  for (const char* name : {"value", "sparse_value"}) {
    RD_ASSIGN_OR_RETURN(Value value, n.TensorAttribute(name));
    if (value) return value;
  }
  if (const auto number = n.Int("value_int")) return build::Integer(DType::kInt64, *number);
  if (const auto number = n.Float("value_float")) return build::Number(DType::kFloat32, *number);
  if (const auto list = n.IntList("value_ints")) return VectorLiteral(DType::kInt64, *list);
  if (const auto list = n.FloatList("value_floats")) {
    return VectorLiteral(DType::kFloat32, std::vector<float>(list->begin(), list->end()));
  }
  if (n.has_attribute("value_string") || n.has_attribute("value_strings")) {
    return UnsupportedError("strings are out of scope");
  }
  return ValueError("it has no value");
}

Result ConstantOfShape(NodeImport& n) {
  RD_ASSIGN_OR_RETURN(Value fill, n.TensorAttribute("value"));
  if (!fill) fill = build::Number(DType::kFloat32, 0);
  if (ElementCount(fill.shape()) != 1) return ValueError("the value must have one element");
  RD_ASSIGN_OR_RETURN(const Shape shape, n.InputDims(0));
  RD_RETURN_IF_ERROR(ops::CheckShape(n.context(), shape));
  return build::ConstantBits(fill.dtype(), fill->ints()[0], shape);
}

Result ShapeOf(NodeImport& n) {
  const Value& x = n.input(0);
  const auto clamped = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()));
  };
  const int start = clamped(n.Int("start", 0));
  return VectorOf(ops::SizesOf(x.shape(), start, std::max(start, clamped(n.Int("end", x.rank())))));
}

Result Size(NodeImport& n) { return build::DimValue(ElementCount(n.input(0).shape())); }

Result Reshape(NodeImport& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(Shape shape, n.InputDims(1));
  for (int axis = 0; axis < std::ssize(shape) && !n.Flag("allowzero"); ++axis) {
    if (shape[axis] != 0) continue;
    if (axis >= x.rank()) return ValueError("the input has no axis ", axis, " for a 0 to copy");
    shape[axis] = x.dim(axis);
  }
  return n.Apply("reshape", {x, shape});
}

Result Flatten(NodeImport& n) {
  const Value& x = n.input(0);
  const int64_t given = n.Int("axis", 1);
  RD_ASSIGN_OR_RETURN(const int axis,
                      given == x.rank() ? x.rank() : ops::NormalizeAxis(given, x.rank()));
  return build::Reshape(x, {ElementCount(ops::SizesOf(x.shape(), 0, axis)),
                            ElementCount(ops::SizesOf(x.shape(), axis, x.rank()))});
}

Result Squeeze(NodeImport& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const std::optional<Ints> given, n.IntsOr(1, "axes"));
  if (given && !given->empty()) return n.Apply("squeeze", {x, *given});
  Ints axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    RD_ASSIGN_OR_RETURN(const int64_t is_one, n.Fix(IsEqual(x.dim(axis), 1)));
    if (is_one != 0) axes.push_back(axis);
  }
  return n.Apply("squeeze", {x, axes});
}

Result Unsqueeze(NodeImport& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const std::optional<Ints> given, n.IntsOr(1, "axes"));
  if (!given) return ValueError("the axes are missing");
  const int64_t rank = x.rank() + std::ssize(*given);
  if (rank > kMaxRank) return UnsupportedError("rank ", rank, " is over the limit of ", kMaxRank);
  RD_ASSIGN_OR_RETURN(const Ints axes, ops::SortedAxes(given, static_cast<int>(rank)));
  Shape shape = x.shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return build::Reshape(x, shape);
}

Result Transpose(NodeImport& n) {
  Ints reversed = ops::OtherAxes({}, n.input(0).rank());
  std::ranges::reverse(reversed);
  return n.Apply("permute_dims", {n.input(0), n.IntList("perm").value_or(reversed)});
}

Result Expand(NodeImport& n) {
  RD_ASSIGN_OR_RETURN(Shape target, n.InputDims(1));
  RD_RETURN_IF_ERROR(ops::CheckShape(n.context(), target));
  RD_ASSIGN_OR_RETURN(const Shape source, n.WithOnes(n.input(0).shape(), target));
  RD_ASSIGN_OR_RETURN(target, n.WithOnes(target, source));
  RD_ASSIGN_OR_RETURN(const Shape shape, ops::BroadcastTogether(n.context(), source, target));
  return build::Broadcast(Resized(n.input(0), source), shape);
}

Result Tile(NodeImport& n) {
  RD_ASSIGN_OR_RETURN(const Shape repeats, n.InputDims(1));
  if (std::ssize(repeats) != n.input(0).rank()) {
    return ValueError("there are ", repeats.size(), " repeats for rank ", n.input(0).rank());
  }
  return n.Apply("tile", {n.input(0), repeats});
}

// The length needs only how far apart the ends are, so the start itself may be data.
absl::StatusOr<Dim> RangeLength(NodeImport& n) {
  Importer& importer = n.importer();
  if (IsFloat(n.input(0).dtype()) && !std::ranges::all_of(Ints{0, 1, 2}, [&](int64_t index) {
        return importer.PeekDim(n.input(static_cast<int>(index))).has_value();
      })) {
    RD_ASSIGN_OR_RETURN(const double start, n.InputFloat(0));
    RD_ASSIGN_OR_RETURN(const double limit, n.InputFloat(1));
    RD_ASSIGN_OR_RETURN(const double delta, n.InputFloat(2));
    const double length = std::ceil((limit - start) / delta);
    if (!std::isfinite(length)) return ValueError("the range has no finite length");
    return Dim(static_cast<int64_t>(std::clamp(length, 0.0, 0x1p62)));
  }
  RD_ASSIGN_OR_RETURN(const Dim delta, n.InputDim(2));
  RD_ASSIGN_OR_RETURN(const int64_t descends, n.Fix(IsLess(delta, 0)));
  const Dim sign = descends != 0 ? -1 : 1;
  RD_RETURN_IF_ERROR(
      n.context().RequireLessEqual(1, delta * sign, [] { return ValueError("the step is zero"); }));
  Dim span;
  if (const auto differences = importer.host().Differences(n.input(0), n.input(1))) {
    span = differences->front();
  } else {
    RD_ASSIGN_OR_RETURN(const Dim start, n.InputDim(0));
    RD_ASSIGN_OR_RETURN(const Dim limit, n.InputDim(1));
    span = limit - start;
  }
  return importer.facts().Simplify(Max(CeilDiv(span * sign, delta * sign), 0));
}

Result Range(NodeImport& n) {
  const DType dtype = n.input(0).dtype();
  for (const int index : {0, 1, 2}) {
    const Value& x = n.input(index);
    if (x.dtype() == dtype && dtype != DType::kBool && ElementCount(x.shape()) == 1) continue;
    return ValueError("the inputs must be numbers of one dtype, not ", x.type().ToString());
  }
  RD_ASSIGN_OR_RETURN(const Dim length, RangeLength(n));
  RD_RETURN_IF_ERROR(ops::CheckSize(n.context(), "length", length));
  Value numbers = build::Cast(build::Iota({length}), dtype);
  if (n.importer().PeekDim(n.input(2)) != Dim(1))
    numbers = numbers * build::Reshape(n.input(2), {});
  if (n.importer().PeekDim(n.input(0)) != Dim(0))
    numbers = numbers + build::Reshape(n.input(0), {});
  return numbers;
}

constexpr StructureOperator kOperators[] = {
    {"Constant", 1, 0, Constant},
    {"ConstantOfShape", 9, 1, ConstantOfShape},
    {"Expand", 8, 2, Expand},
    {"Flatten", 1, 1, Flatten},
    {"Identity", 1, 0, Identity},
    {"Range", 11, 3, Range},
    {"Reshape", 5, 2, Reshape, "A symbolic size stands for itself even when it is 0."},
    {"Shape", 1, 1, ShapeOf},
    {"Size", 1, 1, Size},
    {"Squeeze", 1, 1, Squeeze, "With no axes, it specialises on which dynamic axes are 1."},
    {"Tile", 6, 2, Tile},
    {"Transpose", 1, 1, Transpose},
    {"Unsqueeze", 1, 1, Unsqueeze},
};

}  // namespace

absl::Span<const StructureOperator> ShapeOperators() { return kOperators; }

}  // namespace rondel::onnx
