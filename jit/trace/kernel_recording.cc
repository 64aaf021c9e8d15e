#include "jit/trace/kernel_recording.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_replace.h"
#include "jit/graph/build.h"
#include "jit/graph/regions.h"
#include "jit/graph/verify.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

constexpr int kTokenSlot = 0;
// What the cell of a reference holds. Only a mistake reads it.
constexpr char kReferenceText[] = "kernel, as a reference";

bool IsReferenceMark(const Value& value) {
  const TraceLock lock;
  return value->opcode() == Opcode::kParameter && value->operation().text == kReferenceText;
}

std::string WordFrom(absl::string_view name, absl::string_view fallback) {
  return absl::StrReplaceAll(name.empty() ? fallback : name, {{" ", "_"}});
}

Graph WithoutDevices(const Graph& graph) {
  const Graph plain = graph.Rewrite([](const Node& node, absl::Span<const Value> operands) {
    if (node.opcode() == Opcode::kTransfer) return operands[0];
    Operation operation = node.operation();
    for (Region& region : operation.regions) {
      region = std::make_shared<const Graph>(WithoutDevices(*region));
    }
    return Value(std::move(operation), operands);
  });
  std::vector<Graph::Input> inputs = plain.inputs();
  std::vector<Graph::Output> outputs = plain.outputs();
  for (Graph::Input& input : inputs) input.device = Device::kCpu;
  for (Graph::Output& output : outputs) output.device = Device::kCpu;
  return {std::move(inputs), std::move(outputs)};
}

template <typename To, typename From, typename Convert>
BasicSelection<To> Converted(const BasicSelection<From>& from, const Convert& convert) {
  BasicSelection<To> to = {from.memory, from.type,         from.block,   {},
                           {},          from.covered_axes, from.is_whole};
  for (const From& index : from.block_index) to.block_index.push_back(convert(index));
  for (const From& indices : from.indices) to.indices.push_back(convert(indices));
  return to;
}

}  // namespace

Value IndicesAlong(const Shape& shape, int axis) {
  Shape line(shape.size() - axis, 1);
  line.front() = shape[axis];
  return build::Iota(std::move(line));
}

KernelRecording::KernelRecording(Recording* enclosing, std::string name,
                                 std::optional<CheckOptions> check)
    : RegionRecording("kernel", enclosing),
      name_(std::move(name)),
      check_(check),
      token_(AddArgument({}, NoElements(), Device::kCpu)) {}

absl::StatusOr<std::unique_ptr<KernelRecording>> KernelRecording::Begin(
    Tracer& tracer, absl::string_view name, std::optional<CheckOptions> check) {
  if (tracer.kernel() != nullptr) return JitError("kernel: one kernel cannot call another");
  return std::unique_ptr<KernelRecording>(
      new KernelRecording(tracer.recording(), WordFrom(name, "kernel"), check));
}

int KernelRecording::AddMemory(absl::string_view name, Role role, const TensorType& type,
                               Value given, Device device) {
  AddArgument(std::move(given), type, device);
  memories_.push_back({WordFrom(name, absl::StrCat("reference", memories_.size())), role,
                       static_cast<int>(slots().size()) - 1});
  return static_cast<int>(memories_.size()) - 1;
}

Tensor KernelRecording::ReferToWhole(int memory) {
  const TensorType type = slots()[memories_[memory].slot].placeholder.type();
  Selection whole = {.memory = memory, .type = type, .block = type.shape, .is_whole = true};
  for (int axis = 0; axis < type.rank(); ++axis) {
    whole.block_index.push_back(build::DimValue(0));
    whole.indices.push_back(IndicesAlong(type.shape, axis));
    whole.covered_axes.push_back(axis);
  }
  return Refer(whole);
}

absl::StatusOr<Value> KernelRecording::ReadArgument(const Tensor& tensor) const {
  if (IsReference(tensor)) return TypeError(name_, ": an argument must not be a reference");
  if (tensor.cell()->id() > last_outer_cell_) {
    return ValueError(name_, ": an argument must be made before the kernel begins");
  }
  return ReadOutside(tensor);
}

void KernelRecording::NoteDevice(Device device) {
  if (device != Device::kCpu) device_ = device;
}

absl::Status KernelRecording::AddAxis(const Dim& size, const std::optional<Tensor>& given,
                                      bool is_parallel) {
  if (axes_.size() == kMaxRank) return ValueError(name_, ": a grid has up to ", kMaxRank, " axes");
  Axis axis = {.size = given ? 0 : size, .memory = -1, .is_parallel = is_parallel};
  if (given) {
    if (!IsInteger(given->dtype()) || ElementCount(given->shape()) != 1) {
      return TypeError(name_, ": a grid's size must be one integer, not ",
                       given->type().ToString());
    }
    RD_ASSIGN_OR_RETURN(Value count, ReadArgument(*given));
    count = build::Cast(build::Reshape(count, {}), DType::kInt64);
    axis.memory = AddMemory("grid", Role::kGridSize, count.type(), count, given->device());
  } else if (const int64_t value = size.BoundValue().value_or(0);
             value < 0 || value > kMaxGridSize) {
    return ValueError(name_, ": a grid's size must be from 0 to ", kMaxGridSize, ", not ", value);
  }
  axis.count = Tensor(given ? slots().back().placeholder : build::DimValue(size), Device::kCpu);
  axis.id = Tensor(
      Value(
          {.opcode = Opcode::kProgramId, .type = {DType::kInt64, {}}, .ints = {std::ssize(axes_)}},
          {slots()[kTokenSlot].placeholder}),
      Device::kCpu);
  axes_.push_back(std::move(axis));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> KernelRecording::AddInput(absl::string_view name, const Tensor& tensor,
                                                 bool is_writable) {
  RD_ASSIGN_OR_RETURN(Value given, ReadArgument(tensor));
  if (is_writable) RD_RETURN_IF_ERROR(Tracer::CheckWritable(tensor));
  if (tensor.rank() > 0) NoteDevice(tensor.device());
  const int memory = AddMemory(name, is_writable ? Role::kWritable : Role::kInput, tensor.type(),
                               std::move(given), tensor.device());
  if (is_writable) memories_[memory].tensor = tensor;
  return ReferToWhole(memory);
}

absl::StatusOr<Tensor> KernelRecording::AddOutput(Tracer& tracer, absl::string_view name,
                                                  const TensorType& type, Device device,
                                                  const std::optional<Tensor>& initial) {
  NoteDevice(device);
  if (!initial) return ReferToWhole(AddMemory(name, Role::kOutput, type, {}, device));
  const auto mismatch = [&] {
    return (initial->dtype() != type.dtype ? TypeError : ValueError)(
        name_, ": an output of ", type.ToString(), " cannot be an alias of a ",
        initial->type().ToString());
  };
  if (initial->dtype() != type.dtype || initial->rank() != type.rank()) return mismatch();
  for (int axis = 0; axis < type.rank(); ++axis) {
    RD_RETURN_IF_ERROR(tracer.RequireEqual(initial->dim(axis), type.shape[axis], mismatch));
  }
  NoteDevice(initial->device());
  RD_ASSIGN_OR_RETURN(const Value given, ReadArgument(*initial));
  return ReferToWhole(
      AddMemory(name, Role::kOutput, type, build::Reshape(given, type.shape), initial->device()));
}

Tensor KernelRecording::AddScratch(absl::string_view name, const TensorType& type) {
  return ReferToWhole(AddMemory(name, Role::kScratch, type, {}, Device::kCpu));
}

Tensor KernelRecording::AddSemaphores(absl::string_view name, const Shape& shape) {
  return ReferToWhole(AddMemory(name, Role::kSemaphores, {DType::kInt32, shape}, {}, Device::kCpu));
}

absl::StatusOr<Value> KernelRecording::ProgramId(Tracer& tracer, int64_t axis) const {
  RD_RETURN_IF_ERROR(ProgramCount(tracer, axis).status());
  return tracer.Read(axes_[axis].id);
}

absl::StatusOr<Value> KernelRecording::ProgramCount(Tracer& tracer, int64_t axis) const {
  if (axis >= 0 && axis < std::ssize(axes_)) return tracer.Read(axes_[axis].count);
  return ValueError("axis ", axis, " is out of range for a grid of rank ", axes_.size());
}

bool KernelRecording::IsReference(const Tensor& tensor) const {
  const auto found = origins_.find(tensor.cell()->id());
  return found != origins_.end() && found->second.is_reference;
}

std::optional<Selection> KernelRecording::SelectionOf(Tracer& tracer, const Tensor& tensor) const {
  const auto found = origins_.find(tensor.cell()->id());
  if (found == origins_.end()) return std::nullopt;
  Selection selection = Converted<Value>(found->second.selection,
                                         [&](const Tensor& held) { return tracer.Read(held); });
  if (!tensor.is_view() && tensor.type() == selection.type) return selection;
  for (Value& indices : selection.indices) {
    if (indices.rank() > 0)
      indices = tensor.ViewOf(build::Broadcast(indices, selection.type.shape));
  }
  selection.type = tensor.type();
  selection.covered_axes.assign(tensor.rank(), Selection::kPartial);
  selection.is_whole = false;
  return selection;
}

Tensor KernelRecording::Remember(const Selection& selection, Value value, bool is_reference) {
  Tensor tensor(std::move(value), Device::kCpu);
  const auto hold = [](const Value& integers) { return Tensor(integers, Device::kCpu); };
  origins_[tensor.cell()->id()] = {Converted<Tensor>(selection, hold), is_reference};
  return tensor;
}

Tensor KernelRecording::Refer(const Selection& selection) {
  const Value mark({.opcode = Opcode::kParameter, .type = selection.type, .text = kReferenceText},
                   {});
  return Remember(selection, mark, /*is_reference=*/true);
}

Tensor KernelRecording::Index(Tracer& tracer, const Selection& selection) {
  if (memories_[selection.memory].role == Role::kSemaphores) return Refer(selection);
  return Remember(selection, LoadFrom(tracer, selection), /*is_reference=*/false);
}

const std::string& KernelRecording::NameOf(const Selection& selection) const {
  return memories_[selection.memory].name;
}

void KernelRecording::NoteWrite(const Tensor& tensor) {
  const uint64_t id = tensor.cell()->id();
  std::string& warning = unread_writes_[id];
  if (const auto found = origins_.find(id); found != origins_.end()) {
    warning = absl::StrCat(name_, ": the write", place_.empty() ? "" : " at ", place_,
                           " changes only a value that was loaded from ",
                           memories_[found->second.selection.memory].name,
                           ", and nothing reads it; index the reference once, or use `at`");
    origins_.erase(found);
  }
  if (warning.empty()) unread_writes_.erase(id);
}

Value KernelRecording::AddressOf(const Selection& selection) {
  std::vector<Value> operands = {slots()[memories_[selection.memory].slot].placeholder};
  operands.insert(operands.end(), selection.block_index.begin(), selection.block_index.end());
  operands.insert(operands.end(), selection.indices.begin(), selection.indices.end());
  return Value(
      {.opcode = Opcode::kAddress, .type = selection.type, .dims = selection.block, .text = place_},
      operands);
}

absl::Status KernelRecording::Fail(const absl::Status& error) {
  if (!error.ok()) failure_.Update({error.code(), absl::StrCat(name_, ": ", error.message())});
  return error;
}

absl::Status KernelRecording::CheckHoldsData(const Selection& selection) const {
  if (memories_[selection.memory].role != Role::kSemaphores) return absl::OkStatus();
  return TypeError(NameOf(selection), " is a semaphore, which holds no data");
}

absl::Status KernelRecording::CheckIsSemaphore(const Selection& selection) const {
  if (memories_[selection.memory].role != Role::kSemaphores) {
    return TypeError(NameOf(selection), " is not a semaphore");
  }
  if (ElementCount(selection.type.shape) == 1) return absl::OkStatus();
  return ValueError(NameOf(selection), " has the shape ", ToString(selection.type.shape),
                    "; index it to pick one semaphore");
}

absl::Status KernelRecording::MarkWritten(const Selection& selection) {
  RD_RETURN_IF_ERROR(CheckHoldsData(selection));
  Memory& memory = memories_[selection.memory];
  if (memory.role == Role::kInput) {
    return ValueError(name_, " writes ", memory.name,
                      ", an input that the call does not declare as written");
  }
  memory.is_written = true;
  return absl::OkStatus();
}

Value KernelRecording::LoadFrom(Tracer& tracer, const Selection& source, const Value& mask) {
  Fail(CheckHoldsData(source)).IgnoreError();
  std::vector<Value> operands = {tracer.Read(token_), AddressOf(source)};
  if (mask) operands.push_back(mask);
  return Value({Opcode::kLoad, source.type}, operands);
}

absl::Status KernelRecording::AddEffect(Tracer& tracer, Opcode opcode,
                                        std::vector<Value> operands) {
  operands.insert(operands.begin(), tracer.Read(token_));
  return tracer.Write(token_, Value({opcode, NoElements()}, operands));
}

absl::Status KernelRecording::StoreTo(Tracer& tracer, const Selection& destination,
                                      const Value& values, const Value& mask) {
  RD_RETURN_IF_ERROR(MarkWritten(destination));
  std::vector<Value> operands = {AddressOf(destination), values};
  if (mask) operands.push_back(mask);
  return AddEffect(tracer, Opcode::kStore, std::move(operands));
}

absl::Status KernelRecording::StartCopy(Tracer& tracer, const Selection& source,
                                        const Selection& destination, const Selection& semaphore) {
  RD_RETURN_IF_ERROR(CheckHoldsData(source));
  RD_RETURN_IF_ERROR(CheckIsSemaphore(semaphore));
  RD_RETURN_IF_ERROR(MarkWritten(destination));
  return AddEffect(tracer, Opcode::kStartCopy,
                   {AddressOf(source), AddressOf(destination), AddressOf(semaphore)});
}

absl::Status KernelRecording::Wait(Tracer& tracer, const Selection& semaphore) {
  RD_RETURN_IF_ERROR(CheckIsSemaphore(semaphore));
  return AddEffect(tracer, Opcode::kWait, {AddressOf(semaphore)});
}

absl::Status KernelRecording::Store(const std::shared_ptr<Cell>& cell, Value value) {
  if (cell->id() > last_outer_cell_) return RegionRecording::Store(cell, std::move(value));
  if (Tracer::IsGenerator(*cell)) {
    return Fail(ValueError("a kernel cannot draw random numbers; pass them as an input"));
  }
  return Fail(ValueError("it writes a ", cell->type().ToString(),
                         " tensor from outside; pass it as an input, and declare it as written"));
}

absl::StatusOr<std::vector<Value>> KernelRecording::MakeNode(absl::Span<const int> results) {
  // Each memory is an output for now, so that all are inputs of the closed graph.
  std::vector<Graph::Output> roots;
  std::vector<std::string> name_of_slot(slots().size());
  for (const Memory& memory : memories_) {
    roots.push_back({slots()[memory.slot].placeholder});
    name_of_slot[memory.slot] = memory.name;
  }
  roots.push_back({token_.cell()->CurrentValue(), kTokenSlot});
  RD_ASSIGN_OR_RETURN(const Closed closed, Close({roots}));
  const Graph body = WithoutDevices(closed.graphs[0]);

  const auto rank = [&](int input) {
    return closed.operands[input] ? 0 : closed.slots[input] != kTokenSlot ? 1 : 2;
  };
  std::vector<int> order(body.inputs().size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int input) {
    return std::pair(rank(input), static_cast<unsigned>(closed.slots[input]));
  });

  const Device device = check_ ? Device::kCpu : device_;
  KernelCall call = {.name = name_, .check = check_};
  std::vector<Graph::Input> inputs;
  std::vector<Value> operands;
  std::vector<int> input_of_slot(slots().size());
  for (const int input : order) {
    const int slot = closed.slots[input];
    if (const Value& operand = closed.operands[input]) {
      if (slot < 0 && IsReferenceMark(operand)) {
        return TypeError(name_, ": a branch or a loop gives a reference, or vmap maps one; ",
                         "index it to get a value");
      }
      const Device from = closed.graphs[0].inputs()[input].device;
      operands.push_back(build::Moved(operand, from, device));
    }
    const bool is_named = slot >= 0 && !name_of_slot[slot].empty();
    if (slot != kTokenSlot) call.memory_names.push_back(is_named ? name_of_slot[slot] : "captured");
    if (slot >= 0) input_of_slot[slot] = static_cast<int>(inputs.size());
    inputs.push_back({body.inputs()[input].parameter, /*is_weight=*/false, device});
  }
  call.operand_count = static_cast<int>(operands.size());
  for (const Axis& axis : axes_) {
    const int operand = axis.memory >= 0 ? input_of_slot[memories_[axis.memory].slot] : -1;
    call.grid.push_back({axis.size, operand, axis.is_parallel});
  }
  std::vector<Graph::Output> outputs;
  for (const int memory : results) {
    const int input = input_of_slot[memories_[memory].slot];
    outputs.push_back({inputs[input].parameter, input < call.operand_count ? input : -1, device});
  }
  outputs.push_back({body.outputs().back().value, -1, device});
  call.body = std::make_shared<const Graph>(std::move(inputs), std::move(outputs));
  if (const absl::Status fault = VerifyKernelBody(call); !fault.ok()) {
    return JitError(name_, ": ", fault.message());
  }
  return build::Results(call.ToOperation(), operands);
}

absl::StatusOr<Effects> KernelRecording::Finish() {
  RD_RETURN_IF_ERROR(failure_);
  if (!unread_writes_.empty()) return ValueError(unread_writes_.begin()->second);
  std::vector<int> results;
  for (int i = 0; i < std::ssize(memories_); ++i) {
    const Memory& memory = memories_[i];
    const Slot& slot = slots()[memory.slot];
    const bool has_say = slot.given ? slot.given.rank() > 0 : slot.device != Device::kCpu;
    if (has_say && slot.device != device_) {
      return ValueError(name_, ": its tensors are on different devices, ", rondel::NameOf(device_),
                        " and ", rondel::NameOf(slot.device), "; copy one across with `to`");
    }
    if (memory.role == Role::kOutput || (memory.role == Role::kWritable && memory.is_written)) {
      results.push_back(i);
    }
  }
  Effects effects;
  if (results.empty()) return effects;
  RD_ASSIGN_OR_RETURN(const std::vector<Value> values, MakeNode(results));
  const Device computed_on = check_ ? Device::kCpu : device_;
  for (size_t i = 0; i < results.size(); ++i) {
    const Memory& memory = memories_[results[i]];
    if (memory.role == Role::kOutput) {
      effects.results.emplace_back(build::Moved(values[i], computed_on, device_), device_);
    } else {
      effects.writes.emplace_back(memory.tensor,
                                  build::Moved(values[i], computed_on, memory.tensor.device()));
    }
  }
  return effects;
}

}  // namespace rondel
