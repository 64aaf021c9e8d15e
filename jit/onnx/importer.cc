#include "jit/onnx/importer.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "jit/graph/build.h"
#include "jit/onnx/limits.h"
#include "jit/onnx/literals.h"
#include "jit/onnx/node_import.h"
#include "jit/onnx/survey.h"
#include "jit/onnx/table.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

// In steps of HostValues.
constexpr int64_t kEffortToSettle = 128;
constexpr int64_t kEffortToPeek = 1 << 12;
constexpr int64_t kEffortToDemand = int64_t{8} * kMaxHostElements;
// The budget is in nodes, and leaves room to trace the body of a loop twice.
constexpr int64_t kBudget = 2 * kMaxNodes;
constexpr int64_t kStepsPerNode = 64;
constexpr int64_t kNamesPerNode = 8;

bool IsProvisional(const std::vector<Element>& elements) {
  return std::ranges::any_of(elements, &Element::is_provisional);
}

}  // namespace

const Item* Frame::Find(absl::string_view name) const {
  const auto found = items.find(name);
  if (found != items.end()) return &found->second;
  return outer != nullptr ? outer->Find(name) : nullptr;
}

Frame::Closure Frame::Resolve(const Attribute& attribute) const {
  if (attribute.reference.empty()) return {&attribute, this};
  const auto found = root().attributes.find(attribute.reference);
  return found != root().attributes.end() ? found->second : Closure();
}

Importer::Importer(const Model& model, const SizeFacts& facts, const CompileOptions& options,
                   const Sample* sample, Guards& guards)
    : model_(model), facts_(facts), sample_(sample), guards_(guards), host_(facts) {
  auto recording = std::make_unique<ImportRecording>(options);
  recording_ = recording.get();
  tracer_.Push(std::move(recording));
}

absl::StatusOr<Item> Importer::AddInput(int index, const Shape& declared, const Shape& current) {
  const InputDef& input = model_.inputs[index];
  RD_ASSIGN_OR_RETURN(const Tensor tensor, recording_->program().AddInput(
                                               input.name, {.type = {input.dtype, declared}}));
  const Value placeholder = tracer_.Read(tensor);
  input_of_placeholder_[placeholder.node()] = index;
  return Item(Resized(placeholder, current));
}

absl::StatusOr<Item> Importer::ItemFor(const TensorDef& tensor, bool is_initializer) {
  RD_RETURN_IF_ERROR(tensor.refusal);
  if (tensor.value->opcode() == Opcode::kConstant)
    return Item(Value(tensor.value->operation(), {}));
  host_.Bind(recording_->Load(tensor.weight.cell()), tensor.value, is_initializer);
  return Item(tensor.weight);
}

Value Importer::Read(const Tensor& tensor) {
  Value outside = recording_->Load(tensor.cell());
  if (outside->opcode() == Opcode::kConstant || outside->opcode() == Opcode::kDimValue) {
    return outside;
  }
  Value inside = tracer_.Read(tensor);
  if (inside.node() != outside.node()) host_.Bind(inside, outside, /*is_weight=*/false);
  return inside;
}

absl::StatusOr<Items> Importer::RunGraph(const GraphDef& graph, Frame frame,
                                         const Items& arguments) {
  const absl::Cleanup leave = [&] { --depth_; };
  if (++depth_ > kMaxNesting + 1) {
    return ValueError("the model nests deeper than the limit of ", kMaxNesting);
  }
  if (arguments.size() != graph.inputs.size()) {
    return ValueError("the graph takes ", graph.inputs.size(), " inputs, not ", arguments.size());
  }
  work_ += std::ssize(arguments) / kNamesPerNode + std::ssize(graph.initializers) / kNamesPerNode +
           std::ssize(graph.outputs) / kNamesPerNode;
  for (size_t i = 0; i < arguments.size(); ++i) frame.items[graph.inputs[i]] = arguments[i];
  for (const TensorDef& tensor : graph.initializers) {
    Item& item = frame.items[tensor.name];
    RD_ASSIGN_OR_RETURN(item, ItemFor(tensor, /*is_initializer=*/true));
    item.packed_bits = tensor.packed_bits;
  }
  const auto look_up = [&](const std::vector<std::string>& names) -> absl::StatusOr<Items> {
    Items items;
    for (const std::string& name : names) {
      const Item* const item = name.empty() ? nullptr : frame.Find(name);
      if (item == nullptr && !name.empty()) return ValueError("nothing defines '", name, "'");
      items.push_back(item != nullptr ? *item : Item());
    }
    return items;
  };
  for (const NodeDef& node : graph.nodes) {
    RD_ASSIGN_OR_RETURN(Items inputs, look_up(node.inputs));
    RD_ASSIGN_OR_RETURN(Items outputs, RunNode(node, frame, std::move(inputs)));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) frame.items[node.outputs[i]] = std::move(outputs[i]);
    }
  }
  return look_up(graph.outputs);
}

absl::StatusOr<Items> Importer::RunNode(const NodeDef& node, const Frame& frame, Items inputs) {
  // A variadic operator makes a node of each input.
  work_ += std::max<int64_t>(1, std::ssize(node.inputs) - 2) +
           (std::ssize(node.outputs) + std::ssize(node.attributes)) / kNamesPerNode;
  if (IsOverBudget()) {
    return UnsupportedError("unrolled, the model has over the limit of ", kBudget, " nodes");
  }
  const std::string place = absl::StrCat(node.op, " '", node.name, "'");
  std::string outer_place = std::exchange(recording_->place, place);
  absl::StatusOr<Items> outputs = Dispatch(node, frame, std::move(inputs));
  recording_->place = std::move(outer_place);
  absl::Status status = outputs.status();
  for (size_t i = 0; status.ok() && i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    status = i < outputs->size() ? Settle((*outputs)[i]) : ValueError("it has no output ", i);
  }
  if (!status.ok()) return ErrorKind{status.code()}(place, ": ", status.message());
  return outputs;
}

absl::StatusOr<Items> Importer::Dispatch(const NodeDef& node, const Frame& frame, Items inputs) {
  if (const auto callee = model_.functions.find(node.op); callee != model_.functions.end()) {
    return Call(callee->second, node, frame, std::move(inputs));
  }
  RD_ASSIGN_OR_RETURN(const int opset, OpsetOf(node, frame.root().function, model_));
  RD_ASSIGN_OR_RETURN(const Row* const row, FindRow(node.op, node.domain, opset));
  return NodeImport(*this, node, frame, opset, std::move(inputs)).Run(*row);
}

absl::StatusOr<Items> Importer::Call(const FunctionDef& function, const NodeDef& node,
                                     const Frame& frame, Items arguments) {
  // The graph of a default sees no names.
  const Frame nowhere = {.function = &function};
  Frame inner = {.function = &function};
  work_ += std::ssize(function.defaults) / kNamesPerNode;
  for (const Attribute& fallback : function.defaults) {
    inner.attributes[fallback.name] = nowhere.Resolve(fallback);
  }
  for (const Attribute& attribute : node.attributes) {
    const Frame::Closure given = frame.Resolve(attribute);
    if (given.attribute != nullptr) inner.attributes[attribute.name] = given;
  }
  arguments.resize(std::max(arguments.size(), function.body.inputs.size()));
  return RunGraph(function.body, std::move(inner), arguments);
}

// A lone number that is known becomes a constant, which kernels and passes can see. Working out
// short vectors too keeps each later question shallow.
absl::Status Importer::Settle(Item& item) {
  if (!item.is_tensor()) return absl::OkStatus();
  const Value value = recording_->Load(item.tensor.cell());
  RD_RETURN_IF_ERROR(ops::CheckLimits(value));
  const Dim count = ElementCount(value.shape());
  if (IsSource(value->opcode()) || !count.is_constant() || count == 0 ||
      count.constant() > (IsFloat(value.dtype()) ? 1 : kMaxRank)) {
    return absl::OkStatus();
  }
  const std::optional<std::vector<Element>> elements = host_.Elements(value, kEffortToSettle);
  if (!elements || count != 1 || IsProvisional(*elements)) return absl::OkStatus();
  const Element& element = elements->front();
  if (element.bits) {
    item = build::ConstantBits(value.dtype(), *element.bits, value.shape());
  } else if (value.dtype() == DType::kInt64) {
    item = build::Reshape(build::DimValue(element.numerator), value.shape());
  }
  return absl::OkStatus();
}

std::optional<std::vector<Element>> Importer::Peek(const Value& value) {
  std::optional<std::vector<Element>> elements = host_.Elements(value, kEffortToPeek);
  if (elements && IsProvisional(*elements)) return std::nullopt;
  return elements;
}

std::optional<Dim> Importer::PeekDim(const Value& value) {
  if (ElementCount(value.shape()) != 1) return std::nullopt;
  const std::optional<std::vector<Element>> elements = Peek(value);
  return elements ? elements->front().AsDim() : std::nullopt;
}

std::optional<std::vector<int>> Importer::InputsAmong(const HostValues::Needs& needs) const {
  if (!needs.is_within_reach) return std::nullopt;
  std::vector<int> inputs;
  for (const Node* const parameter : needs.parameters) {
    const auto found = input_of_placeholder_.find(parameter);
    if (found == input_of_placeholder_.end()) return std::nullopt;
    Dim count = 1;
    for (const Dim& dim : parameter->type().shape) count = count * Max(dim.Bounds().min, 1);
    if (count.constant() > kMaxDecidingElements) return std::nullopt;
    inputs.push_back(found->second);
  }
  return inputs;
}

std::optional<std::vector<int>> Importer::InputsDeciding(const Value& value) {
  return InputsAmong(host_.NeedsOf(value));
}

absl::StatusOr<std::vector<Element>> Importer::Demand(const Value& value, absl::string_view what) {
  if (auto elements = host_.Elements(value, kEffortToDemand)) return *std::move(elements);
  HostValues::Needs needs = host_.NeedsOf(value);
  std::optional<std::vector<int>> inputs = InputsAmong(needs);
  if (!inputs) {
    return UnsupportedError(what, " must be known before the model runs, but depends on data");
  }
  if (!inputs->empty()) {
    const std::string& name = model_.inputs[inputs->front()].name;
    return Interrupt({.inputs = *std::move(inputs),
                      .reason = absl::StrCat("needs the values of the input '", name, "'")});
  }
  if (needs.symbols.empty()) {
    return UnsupportedError(what, " must be known before the model runs, but is too large");
  }
  std::string reason = absl::StrCat("needs the value of ", needs.symbols.front().ToString());
  return Interrupt({.dims = std::move(needs.symbols), .reason = std::move(reason)});
}

absl::StatusOr<int64_t> Importer::Fix(const Dim& given) {
  const Dim dim = facts_.Simplify(given);
  if (dim.is_constant()) return dim.constant();
  if (sample_ == nullptr) {
    return Interrupt(
        {.dims = {dim}, .reason = absl::StrCat("needs the value of ", dim.ToString())});
  }
  const std::pair guard(dim, sample_->ValueOf(dim));
  if (std::ranges::count(guards_.dims, guard) == 0) guards_.dims.push_back(guard);
  return guard.second;
}

absl::Status Importer::Interrupt(Interruption interruption) {
  interruption.reason = absl::StrCat(recording_->place, " ", interruption.reason);
  interruption_ = std::move(interruption);
  return UnsupportedError(interruption_->reason);
}

bool Importer::IsOverBudget() const { return work_ + host_.steps() / kStepsPerNode > kBudget; }

}  // namespace rondel::onnx
