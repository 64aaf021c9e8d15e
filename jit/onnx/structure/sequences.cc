// Sequences and optionals. They exist only while tracing, so they cost nothing when a model runs.

#include <memory>
#include <utility>
#include <vector>

#include "jit/graph/build.h"
#include "jit/onnx/limits.h"
#include "jit/onnx/node_import.h"
#include "jit/onnx/structure/operators.h"
#include "jit/onnx/structure/pieces.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using Result = absl::StatusOr<Items>;
using Tensors = std::vector<Tensor>;

absl::Status CheckLength(int64_t length) {
  if (length <= kMaxUnrolled) return absl::OkStatus();
  return UnsupportedError("a sequence of ", length, " is over the limit of ", kMaxUnrolled);
}

Result SequenceOf(const std::vector<Value>& values) {
  RD_RETURN_IF_ERROR(CheckLength(std::ssize(values)));
  Tensors tensors;
  tensors.reserve(values.size());
  for (const Value& value : values) tensors.emplace_back(value, Device::kCpu);
  return Item::Sequence(std::move(tensors));
}

// Null unless the input is a stack.
Value RowsOf(NodeImport& n, int index) {
  const Item& item = n.item(index);
  return item.kind == Item::Kind::kStack ? n.importer().Read(item.tensor) : Value();
}

absl::StatusOr<Tensors> ElementsOf(NodeImport& n, int index) {
  if (n.item(index).kind == Item::Kind::kSequence) return *n.item(index).elements;
  const Value rows = RowsOf(n, index);
  if (!rows) return ValueError("input ", index, " must be a sequence");
  RD_ASSIGN_OR_RETURN(const int64_t length, n.Fix(rows.dim(0)));
  RD_RETURN_IF_ERROR(CheckLength(length));
  Tensors tensors;
  for (int64_t i = 0; i < length; ++i) {
    RD_ASSIGN_OR_RETURN(const Value row, Indexed(n, rows, 0, i));
    tensors.emplace_back(row, Device::kCpu);
  }
  return tensors;
}

// A position from -length up to `last`. With no input, it is `last`.
absl::StatusOr<int64_t> PositionFrom(NodeImport& n, int index, int64_t length, int64_t last) {
  RD_ASSIGN_OR_RETURN(const int64_t given, n.has_input(index) ? n.InputInt(index) : last);
  if (given >= -length && given <= last) return given < 0 ? given + length : given;
  return IndexError("position ", given, " is out of range for a sequence of ", length);
}

Result SequenceEmpty(NodeImport& /*n*/) { return Item::Sequence({}); }

Result SequenceConstruct(NodeImport& n) {
  RD_ASSIGN_OR_RETURN(const std::vector<Value> values, n.AllInputs());
  return SequenceOf(values);
}

Result SequenceLength(NodeImport& n) {
  if (const Value rows = RowsOf(n, 0)) return build::DimValue(rows.dim(0));
  RD_ASSIGN_OR_RETURN(const Tensors elements, ElementsOf(n, 0));
  return build::DimValue(std::ssize(elements));
}

Result SequenceAt(NodeImport& n) {
  if (!n.has_input(1)) return ValueError("the position is missing");
  if (const Value rows = RowsOf(n, 0)) {
    if (const auto index = n.importer().PeekDim(n.input(1))) return Indexed(n, rows, 0, *index);
    RD_ASSIGN_OR_RETURN(const Value index, n.Apply("reshape", {n.input(1), Shape()}));
    return n.Apply("take", {rows, index, 0});
  }
  RD_ASSIGN_OR_RETURN(const Tensors elements, ElementsOf(n, 0));
  const int64_t length = std::ssize(elements);
  RD_ASSIGN_OR_RETURN(const int64_t position, PositionFrom(n, 1, length, length - 1));
  return Item(elements[position]);
}

Result SequenceInsert(NodeImport& n) {
  if (const Item& tail = n.item(0); tail.kind == Item::Kind::kTail) {
    if (!tail.elements->empty() || !n.has_input(1) || n.has_input(2)) {
      return UnsupportedError("a trip may only append one tensor");
    }
    Item longer = tail;
    longer.elements = std::make_shared<const Tensors>(1, n.item(1).tensor);
    return longer;
  }
  RD_ASSIGN_OR_RETURN(Tensors elements, ElementsOf(n, 0));
  if (!n.has_input(1)) return ValueError("the tensor to insert is missing");
  const int64_t length = std::ssize(elements);
  RD_RETURN_IF_ERROR(CheckLength(length + 1));
  RD_ASSIGN_OR_RETURN(const int64_t position, PositionFrom(n, 2, length, length));
  elements.insert(elements.begin() + position, n.item(1).tensor);
  return Item::Sequence(std::move(elements));
}

Result SequenceErase(NodeImport& n) {
  RD_ASSIGN_OR_RETURN(Tensors elements, ElementsOf(n, 0));
  const int64_t length = std::ssize(elements);
  RD_ASSIGN_OR_RETURN(const int64_t position, PositionFrom(n, 1, length, length - 1));
  elements.erase(elements.begin() + position);
  return Item::Sequence(std::move(elements));
}

Result SequenceMap(NodeImport& n) {
  RD_ASSIGN_OR_RETURN(const NodeImport::Subgraph body, n.GraphAttribute("body"));
  std::vector<Tensors> inputs(n.input_count());
  RD_ASSIGN_OR_RETURN(const Tensors first, ElementsOf(n, 0));
  for (int index = 0; index < n.input_count(); ++index) {
    RD_ASSIGN_OR_RETURN(inputs[index], n.has_input(index)
                                           ? Tensors(first.size(), n.item(index).tensor)
                                           : ElementsOf(n, index));
    if (inputs[index].size() != first.size()) return ValueError("the sequences differ in length");
  }
  std::vector<Tensors> outputs(body.graph.outputs.size());
  for (size_t position = 0; position < first.size(); ++position) {
    Items arguments;
    for (const Tensors& input : inputs) arguments.emplace_back(input[position]);
    RD_ASSIGN_OR_RETURN(const Items results, n.RunGraph(body, arguments));
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].is_tensor()) return ValueError("the body must give tensors");
      outputs[i].push_back(results[i].tensor);
    }
  }
  Items sequences;
  for (Tensors& output : outputs) sequences.push_back(Item::Sequence(std::move(output)));
  return sequences;
}

Result SplitToSequence(NodeImport& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const int axis, ops::NormalizeAxis(n.Int("axis", 0), x.rank()));
  const Dim& size = x.dim(axis);
  if (!n.has_input(1)) {
    const Value rows = build::MoveAxis(x, axis, 0);
    return Item::Stack(n.Flag("keepdims", true) ? build::Unsqueeze(rows, axis + 1) : rows);
  }
  RD_ASSIGN_OR_RETURN(std::vector<Dim> sizes, n.InputDims(1));
  if (n.input(1).rank() == 0) {
    const Dim each = sizes.front();
    RD_RETURN_IF_ERROR(
        n.context().RequireLessEqual(1, each, [] { return ValueError("the pieces are empty"); }));
    RD_ASSIGN_OR_RETURN(const int64_t count, n.Fix(CeilDiv(size, each)));
    RD_RETURN_IF_ERROR(CheckLength(count));
    sizes.assign(std::max<int64_t>(count, 0), each);
    if (count > 0) sizes.back() = size - each * (count - 1);
  }
  RD_ASSIGN_OR_RETURN(const std::vector<Value> pieces, Cut(n, x, axis, sizes));
  return SequenceOf(pieces);
}

Result ConcatFromSequence(NodeImport& n) {
  RD_ASSIGN_OR_RETURN(const int64_t given, n.RequiredInt("axis"));
  const bool is_new = n.Flag("new_axis");
  if (const Value rows = RowsOf(n, 0)) {
    RD_ASSIGN_OR_RETURN(const int axis, ops::NormalizeAxis(given, rows.rank() - (is_new ? 0 : 1)));
    Value stacked = build::MoveAxis(rows, 0, axis);
    if (is_new) return stacked;
    Shape shape = stacked.shape();
    shape[axis + 1] = shape[axis + 1] * shape[axis];
    shape.erase(shape.begin() + axis);
    return build::Reshape(stacked, shape);
  }
  RD_ASSIGN_OR_RETURN(const Tensors elements, ElementsOf(n, 0));
  std::vector<Value> pieces;
  pieces.reserve(elements.size());
  for (const Tensor& element : elements) pieces.push_back(n.importer().Read(element));
  return n.Apply(is_new ? "stack" : "concat", {pieces, given});
}

Result Optional(NodeImport& n) { return n.item(0); }

Result OptionalHasElement(NodeImport& n) {
  return build::Integer(DType::kBool, n.item(0).kind != Item::Kind::kNothing ? 1 : 0);
}

Result OptionalGetElement(NodeImport& n) {
  if (n.item(0).kind == Item::Kind::kNothing) return ValueError("the optional is empty");
  return n.item(0);
}

constexpr char kInside[] = "Only inside a graph: a model takes and gives tensors.";

constexpr StructureOperator kOperators[] = {
    {"ConcatFromSequence", 11, 0, ConcatFromSequence, kInside},
    {"Optional", 15, 0, Optional, kInside},
    {"OptionalGetElement", 15, 0, OptionalGetElement, kInside},
    {"OptionalHasElement", 15, 0, OptionalHasElement, kInside},
    {"SequenceAt", 11, 0, SequenceAt, kInside},
    {"SequenceConstruct", 11, 1, SequenceConstruct, kInside},
    {"SequenceEmpty", 11, 0, SequenceEmpty, kInside},
    {"SequenceErase", 11, 0, SequenceErase, kInside},
    {"SequenceInsert", 11, 0, SequenceInsert, kInside},
    {"SequenceLength", 11, 0, SequenceLength, kInside},
    {"SequenceMap", 17, 0, SequenceMap, kInside},
    {"SplitToSequence", 11, 1, SplitToSequence, kInside},
};

}  // namespace

absl::Span<const StructureOperator> SequenceOperators() { return kOperators; }

}  // namespace rondel::onnx
