// The operators that cut tensors and join them.

#include <optional>
#include <utility>
#include <vector>

#include "jit/graph/build.h"
#include "jit/graph/graph.h"
#include "jit/onnx/node_import.h"
#include "jit/onnx/structure/operators.h"
#include "jit/onnx/structure/pieces.h"
#include "jit/ops/formulas.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using Result = absl::StatusOr<Items>;

Result Concat(NodeImport& n) {
  RD_ASSIGN_OR_RETURN(const std::vector<Value> inputs, n.AllInputs());
  RD_ASSIGN_OR_RETURN(const int64_t axis, n.RequiredInt("axis"));
  // PyTorch joins an empty vector to anything, and starts its caches so.
  std::vector<Value> pieces = inputs;
  std::erase_if(pieces, [](const Value& x) { return x.shape() == Shape{0}; });
  return n.Apply("concat", {pieces.empty() ? inputs : pieces, axis});
}

Result Split(NodeImport& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const int axis, ops::NormalizeAxis(n.Int("axis", 0), x.rank()));
  RD_ASSIGN_OR_RETURN(std::optional<std::vector<Dim>> sizes, n.DimsOr(1, "split"));
  const int64_t count = n.output_count();
  if (!sizes || sizes->empty()) {
    const Dim each = CeilDiv(x.dim(axis), count);
    sizes.emplace(n.Int("num_outputs", count) == count ? count : 0, each);
    if (n.opset() >= 18 && !sizes->empty()) sizes->back() = x.dim(axis) - each * (count - 1);
  }
  if (std::ssize(*sizes) != count) return ValueError("it does not have an output for each piece");
  RD_ASSIGN_OR_RETURN(const std::vector<Value> pieces, Cut(n, x, axis, *sizes));
  return Items(pieces.begin(), pieces.end());
}

Result Gather(NodeImport& n) {
  const Value& x = n.input(0);
  const Value& indices = n.input(1);
  RD_ASSIGN_OR_RETURN(const int axis, ops::NormalizeAxis(n.Int("axis", 0), x.rank()));
  const std::optional<Dim> index =
      IsInteger(indices.dtype()) ? n.importer().PeekDim(indices) : std::nullopt;
  if (!index) return n.Apply("take", {x, indices, axis});
  RD_ASSIGN_OR_RETURN(const Value picked, Indexed(n, x, axis, *index));
  Shape shape = picked.shape();
  shape.insert(shape.begin() + axis, indices.rank(), 1);
  return build::Reshape(picked, shape);
}

absl::StatusOr<Value> SliceAxis(NodeImport& n, const Value& x, int axis, const Dim& start,
                                const Dim& end, int64_t step) {
  // An end of int64 stands for "all the way", which no symbolic size could be proved to stay below.
  const auto bound = [&](const Dim& dim, bool is_end) {
    const bool is_far =
        dim.is_constant() &&
        (is_end == (step > 0) ? dim.constant() > kMaxElements : dim.constant() < -kMaxElements);
    return is_far ? Argument() : Argument{dim};
  };
  Argument::List subscript(axis, {Argument::Slice{Argument::List(3)}});
  subscript.push_back({Argument::Slice{{bound(start, false), bound(end, true), {step}}}});
  RD_ASSIGN_OR_RETURN(const Value cut, n.Apply("getitem", {x, Argument{std::move(subscript)}}));
  if (cut->opcode() != Opcode::kSlice || cut.node() == x.node()) return cut;
  const auto simplify = [&](const Dim& dim) { return n.importer().facts().Simplify(dim); };
  return build::View(cut->operand(0), MapDims(cut->operation(), simplify));
}

// A window of known length at a place that comes from data, as in x[i : i + 4]. It cannot be cut
// short at the end of the axis, as that would change its shape.
Value WindowAt(const Value& x, int axis, const Value& given, const Dim& length) {
  const Value start = build::Cast(given, DType::kInt64);
  const Dim& size = x.dim(axis);
  const Value from_front = (0.0 <= start) & (start <= ops::FromDim(size - length));
  const Value from_back = (ops::FromDim(-size) <= start) & (start < ops::FromDim(-length));
  const Value checked =
      build::Check(start, from_front | from_back,
                   absl::StrCat("Slice: ", length.ToString(), " elements from index {} do not fit ",
                                "in an axis of size ", size.ToString()));
  const Value first = build::Select(checked < 0.0, checked + ops::FromDim(size), checked);
  return build::Gather(x, build::Iota({length}) + first, axis);
}

// The lengths, if the bounds come from data but lie a known distance apart.
std::optional<std::vector<Dim>> WindowLengths(NodeImport& n, const Ints& steps) {
  if (!n.has_input(1) || !n.has_input(2) || n.input(1).rank() != 1) return std::nullopt;
  if (n.importer().InputsDeciding(n.input(1)) == std::vector<int>()) return std::nullopt;
  auto lengths = n.importer().host().Differences(n.input(1), n.input(2));
  const bool fits = lengths && std::ranges::all_of(*lengths, ProvablyNonNegative) &&
                    std::ranges::all_of(steps, [](int64_t step) { return step == 1; });
  return fits ? lengths : std::nullopt;
}

Result Slice(NodeImport& n) {
  Value x = n.input(0);
  RD_ASSIGN_OR_RETURN(const std::optional<Ints> given_axes, n.IntsOr(3, "axes"));
  RD_ASSIGN_OR_RETURN(Ints steps, n.has_input(4) ? n.InputInts(4) : Ints());
  const bool is_known = n.has_input(1) && n.importer().Peek(n.input(1)).has_value();
  const std::optional<std::vector<Dim>> lengths = is_known ? std::nullopt : WindowLengths(n, steps);
  RD_ASSIGN_OR_RETURN(const auto starts, lengths ? lengths : n.DimsOr(1, "starts"));
  RD_ASSIGN_OR_RETURN(const auto ends, lengths ? lengths : n.DimsOr(2, "ends"));
  if (!starts || !ends) return ValueError("the starts or the ends are missing");

  const size_t count = starts->size();
  if (!n.has_input(4)) steps.assign(count, 1);
  RD_ASSIGN_OR_RETURN(
      const Ints axes,
      ops::NormalizeAxes(given_axes.value_or(ops::OtherAxes({}, static_cast<int>(count))),
                         x.rank()));
  if (ends->size() != count || axes.size() != count || steps.size() != count) {
    return ValueError("the starts, ends, axes and steps differ in number");
  }
  for (int i = 0; i < count; ++i) {
    const int axis = static_cast<int>(axes[i]);
    if (lengths) {
      x = WindowAt(x, axis, build::SliceAxis(n.input(1), 0, i, 1), (*lengths)[i]);
    } else {
      RD_ASSIGN_OR_RETURN(x, SliceAxis(n, x, axis, (*starts)[i], (*ends)[i], steps[i]));
    }
  }
  return x;
}

constexpr StructureOperator kOperators[] = {
    {"Concat", 4, 1, Concat},
    {"Gather", 1, 2, Gather},
    {"Slice", 1, 1, Slice,
     "Bounds that come from data must lie a known distance apart, and inside the axis."},
    {"Split", 2, 1, Split},
};

}  // namespace

absl::Span<const StructureOperator> SlicingOperators() { return kOperators; }

}  // namespace rondel::onnx
