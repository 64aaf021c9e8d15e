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

absl::StatusOr<Value> SliceAxis(NodeImport& n, const Value& x, int axis, Dim start, const Dim& end,
                                int64_t step) {
  // Going backwards from before the first element takes that element, where NumPy takes none.
  if (step < 0 && ProvablyLess(start, -1)) start = Max(x.dim(axis) + start, 0);
  // An end of int64 stands for "all the way", which no symbolic size could be proved to stay below.
  const auto bound = [&](const Dim& dim, bool is_end) {
    const bool is_far =
        dim.is_constant() &&
        (is_end == (step > 0) ? dim.constant() > kMaxElements : dim.constant() < -kMaxElements);
    return is_far ? Argument() : Argument{dim};
  };
  Argument::List subscript(axis, {Argument::Slice{Argument::List(3)}});
  subscript.push_back({Argument::Slice{{bound(start, false), bound(end, true), {step}}}});
  RD_ASSIGN_OR_RETURN(Value cut, n.Apply("getitem", {x, Argument{std::move(subscript)}}));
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
                                "in an axis of size ", size.ToString(),
                                ", and Rondel cannot cut short a slice whose place is data"));
  const Value first = build::Select(checked < 0.0, checked + ops::FromDim(size), checked);
  return build::Gather(x, build::Iota({length}) + first, axis);
}

// What a Slice takes of one axis: a range, or else a window of some length at `place`.
struct Stretch {
  Dim start = 0;
  Dim end = 0;
  Value place = {};
  Dim length = 0;
};

// Nothing, unless some of the bounds come from data, each a known distance from its other end.
std::optional<std::vector<Stretch>> WindowsOf(NodeImport& n, const Ints& steps) {
  Importer& importer = n.importer();
  const Value& starts = n.input(1);
  const Value& ends = n.input(2);
  if (!starts || !ends || starts.rank() != 1 || starts.type() != ends.type() ||
      !ProvablyLessEqual(starts.dim(0), kMaxRank) || !starts.dim(0).is_constant() ||
      importer.Peek(starts) || importer.InputsDeciding(starts) == std::vector<int>()) {
    return std::nullopt;
  }
  std::vector<Stretch> stretches;
  for (int64_t i = 0; i < starts.dim(0).constant(); ++i) {
    const Value start = build::SliceAxis(starts, 0, i, 1);
    const Value end = build::SliceAxis(ends, 0, i, 1);
    const std::optional<Dim> first = importer.PeekDim(start);
    if (const std::optional<Dim> last = importer.PeekDim(end); first && last) {
      stretches.push_back({*first, *last});
      continue;
    }
    const std::optional<std::vector<Dim>> length = importer.host().Differences(start, end);
    if (!length || !ProvablyNonNegative(length->front()) || (i < steps.size() && steps[i] != 1)) {
      return std::nullopt;
    }
    stretches.push_back({.place = start, .length = length->front()});
  }
  return stretches;
}

absl::StatusOr<std::vector<Stretch>> StretchesOf(NodeImport& n, const Ints& steps) {
  if (auto windows = WindowsOf(n, steps)) return *std::move(windows);
  RD_ASSIGN_OR_RETURN(const auto starts, n.DimsOr(1, "starts"));
  RD_ASSIGN_OR_RETURN(const auto ends, n.DimsOr(2, "ends"));
  if (!starts || !ends || starts->size() != ends->size()) {
    return ValueError("there must be an end for each start");
  }
  std::vector<Stretch> stretches;
  stretches.reserve(starts->size());
  for (size_t i = 0; i < starts->size(); ++i) stretches.push_back({(*starts)[i], (*ends)[i]});
  return stretches;
}

Result Slice(NodeImport& n) {
  Value x = n.input(0);
  RD_ASSIGN_OR_RETURN(const std::optional<Ints> given, n.IntsOr(3, "axes"));
  RD_ASSIGN_OR_RETURN(Ints steps, n.has_input(4) ? n.InputInts(4) : Ints());
  RD_ASSIGN_OR_RETURN(const std::vector<Stretch> stretches, StretchesOf(n, steps));
  const int count = static_cast<int>(stretches.size());
  if (!n.has_input(4)) steps.assign(count, 1);
  RD_ASSIGN_OR_RETURN(const Ints axes,
                      ops::NormalizeAxes(given.value_or(ops::OtherAxes({}, count)), x.rank()));
  if (axes.size() != count || steps.size() != count) {
    return ValueError("the starts, axes and steps differ in number");
  }
  for (int i = 0; i < count; ++i) {
    const auto& [start, end, place, length] = stretches[i];
    const int axis = static_cast<int>(axes[i]);
    RD_ASSIGN_OR_RETURN(
        x, place ? WindowAt(x, axis, place, length) : SliceAxis(n, x, axis, start, end, steps[i]));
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
