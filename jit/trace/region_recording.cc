#include "jit/trace/region_recording.h"

#include <utility>

#include "jit/graph/regions.h"
#include "jit/trace/kernel_recording.h"
#include "jit/trace/pending.h"
#include "runtime/errors.h"

namespace rondel {

// The body's writes to its own tensors were made once, whereas it runs any number of times. So one
// that is kept, such as a counter made on first use, must not seem to have a value.
RegionRecording::~RegionRecording() {
  for (const auto& [written, placeholder] : written_inner_cells_) {
    if (const std::shared_ptr<Cell> cell = written.lock()) StoreNow(*cell, placeholder);
  }
}

// The text is for the error that a tensor gets if it escapes.
Value RegionRecording::Placeholder(TensorType type) const {
  return Value({.opcode = Opcode::kParameter, .type = std::move(type), .text = name_}, {});
}

Value RegionRecording::LoadOutside(const std::shared_ptr<Cell>& cell) const {
  return enclosing_ != nullptr ? enclosing_->Load(cell) : cell->CurrentValue();
}

Value RegionRecording::Read(const Tensor& tensor) {
  if (KernelRecording* const around = kernel()) around->NoteRead(tensor);
  return tensor.ViewOf(Load(tensor.cell()));
}

Value RegionRecording::ReadOutside(const Tensor& tensor) const {
  return tensor.ViewOf(LoadOutside(tensor.cell()));
}

RegionRecording::Slot& RegionRecording::AddSlot(std::shared_ptr<Cell> cell, Value given,
                                                TensorType type, Device device) {
  const Value placeholder = Placeholder(std::move(type));
  return slots_.emplace_back(
      Slot{std::move(cell), device, std::move(given), placeholder, placeholder});
}

Tensor RegionRecording::AddArgument(Value given, TensorType type, Device device) {
  return {AddSlot(nullptr, std::move(given), std::move(type), device).placeholder, device};
}

RegionRecording::Slot* RegionRecording::SlotOf(const std::shared_ptr<Cell>& cell) {
  if (cell->id() > last_outer_cell_) return nullptr;
  const auto [entry, is_new] = slot_of_cell_.try_emplace(cell->id(), slots_.size());
  if (!is_new) return &slots_[entry->second];
  const Value given = LoadOutside(cell);
  return &AddSlot(cell, given, given.type(), cell->device());
}

Value RegionRecording::Load(const std::shared_ptr<Cell>& cell) {
  const Slot* slot = SlotOf(cell);
  return slot != nullptr ? slot->current : cell->CurrentValue();
}

absl::Status RegionRecording::Store(const std::shared_ptr<Cell>& cell, Value value) {
  if (Slot* slot = SlotOf(cell)) {
    slot->current = std::move(value);
  } else {
    StoreNow(*cell, std::move(value));
    written_inner_cells_.emplace_back(cell, Placeholder(cell->type()));
  }
  return absl::OkStatus();
}

bool RegionRecording::IsGiven(const Value& value) const {
  const TraceLock lock;
  return value->opcode() == Opcode::kParameter || value->opcode() == Opcode::kBuffer;
}

absl::Status RegionRecording::AllowRead(const TensorType& type, absl::string_view /*place*/) {
  return JitError(name_, ": cannot read the value of a ", type.ToString(),
                  " tensor while its function is being recorded; read it before, or return it");
}

absl::Status RegionRecording::Assert(Assertion assertion) {
  if (enclosing_ != nullptr) return enclosing_->Assert(std::move(assertion));
  return UnboundDimError(assertion.non_negative);
}

absl::StatusOr<RegionRecording::Closed> RegionRecording::Close(
    absl::Span<const std::vector<Graph::Output>> outputs) {
  std::vector<Value> roots;
  for (const std::vector<Graph::Output>& list : outputs) {
    for (const Graph::Output& output : list) {
      roots.push_back(output.value);
      if (output.replaces >= 0) roots.push_back(slots_[output.replaces].placeholder);
    }
  }
  absl::flat_hash_map<const Node*, int> slot_of_placeholder;
  for (int i = 0; i < std::ssize(slots_); ++i)
    slot_of_placeholder[slots_[i].placeholder.node()] = i;

  Closed closed;
  const TraceLock lock;
  const Pending pending(roots);
  std::vector<Graph::Input> inputs(pending.leaf_count());
  for (int i = 0; i < pending.leaf_count(); ++i) {
    const auto found = slot_of_placeholder.find(pending[i].node());
    const int slot =
        closed.slots.emplace_back(found != slot_of_placeholder.end() ? found->second : -1);
    closed.operands.push_back(slot >= 0 ? slots_[slot].given : pending[i]);
    inputs[i].device =
        slot >= 0 ? slots_[slot].device : pending[i]->home.load().value_or(Device::kCpu);
  }
  for (std::vector<Graph::Output> list : outputs) {
    const std::vector<Value> clones = pending.Clone([](const Dim& dim) { return dim; });
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i].parameter = clones[i];
    for (Graph::Output& output : list) {
      output.value = clones[pending.IndexOf(output.value)];
      if (output.replaces >= 0)
        output.replaces = pending.IndexOf(slots_[output.replaces].placeholder);
    }
    if (RegionDepth(closed.graphs.emplace_back(inputs, std::move(list))) >= kMaxRegionDepth) {
      return JitError(name_, ": regions nest over ", kMaxRegionDepth, " deep");
    }
  }
  return closed;
}

}  // namespace rondel
