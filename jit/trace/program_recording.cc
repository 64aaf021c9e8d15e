#include "jit/trace/program_recording.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "jit/graph/build.h"
#include "jit/trace/pending.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

// A program is a snapshot of the host's state, of which a bound dim is a part.
Dim FreezeBound(const Dim& dim) {
  return dim.Substitute([](const Atom& symbol) { return std::optional<Dim>(symbol.bound_value); });
}

TensorType FreezeShape(TensorType type) {
  for (Dim& dim : type.shape) dim = FreezeBound(dim);
  return type;
}

}  // namespace

absl::StatusOr<Tensor> ProgramRecording::AddInput(std::optional<std::string> name,
                                                  Signature::Port port) {
  port.name = std::move(name).value_or(absl::StrCat("input", inputs_.size()));
  port.type = FreezeShape(std::move(port.type));
  port.dim = FreezeBound(port.dim);
  for (const Dim& dim : port.type.shape) {
    if (dim.Bounds().max >= 0) continue;
    return ValueError("compile: input '", port.name,
                      "' has a negative size: ", port.type.ToString());
  }
  if (IsOversized(port.type.shape)) {
    return ValueError("compile: input '", port.name, "' is too large: ", port.type.ToString());
  }
  placeholders_.push_back(build::Parameter(port.type));
  Tensor tensor(placeholders_.back(), port.device);
  arguments_.push_back(tensor);
  input_of_cell_[tensor.cell()->id()] = static_cast<int>(inputs_.size());
  inputs_.push_back(std::move(port));
  return tensor;
}

void ProgramRecording::AddOutput(std::optional<std::string> name, const Tensor& tensor) {
  outputs_.push_back({std::move(name).value_or(absl::StrCat("output", outputs_.size())),
                      FreezeShape(tensor.type()), tensor.device()});
  results_.push_back(tensor);
}

absl::Status ProgramRecording::NameWeight(const Tensor& tensor, const std::string& name,
                                          bool is_hint) {
  const uint64_t cell = tensor.cell()->id();
  if (is_hint) {
    if (!tensor.is_view()) hints_.try_emplace(cell, name);
    return absl::OkStatus();
  }
  if (name.empty()) return ValueError("compile: a weight's name is empty");
  if (tensor.is_view() || cell > last_outer_cell_) {
    return ValueError("compile: the weight '", name, "' ",
                      tensor.is_view() ? "is a view; name the tensor that it views"
                                       : "was made in the body; only one from outside has a name");
  }
  if (cell_of_name_.try_emplace(name, cell).first->second != cell) {
    return ValueError("compile: two weights are named '", name, "'");
  }
  // Tied weights go by their first name.
  names_.try_emplace(cell, name);
  return absl::OkStatus();
}

std::vector<std::string> ProgramRecording::NamesOf(const CapturedCells::Cells& cells) const {
  std::vector<std::string> names(cells.size());
  absl::flat_hash_set<std::string> taken = {""};
  const auto offer = [&](const auto& name_of) {
    for (size_t i = 0; i < cells.size(); ++i) {
      if (!names[i].empty()) continue;
      std::string name = name_of(*cells[i]);
      if (taken.insert(name).second) names[i] = std::move(name);
    }
  };
  const auto look_up = [](const absl::flat_hash_map<uint64_t, std::string>& table) {
    return
        [&table](const Cell& cell) { return table.contains(cell.id()) ? table.at(cell.id()) : ""; };
  };
  offer(look_up(names_));
  offer([](const Cell& cell) { return cell.name(); });
  offer(look_up(hints_));
  return names;
}

ProgramRecording::Slot* ProgramRecording::SlotOf(const std::shared_ptr<Cell>& cell) {
  if (cell->id() > last_outer_cell_) return nullptr;
  const auto [entry, is_new] = slot_of_cell_.try_emplace(cell->id(), slots_.size());
  if (is_new) {
    const Value placeholder = build::Parameter(cell->type());
    slots_.push_back({cell, placeholder, placeholder});
  }
  return &slots_[entry->second];
}

Value ProgramRecording::Load(const std::shared_ptr<Cell>& cell) {
  const Slot* slot = SlotOf(cell);
  return slot != nullptr ? slot->current : cell->CurrentValue();
}

absl::Status ProgramRecording::Store(const std::shared_ptr<Cell>& cell, Value value) {
  const auto input = input_of_cell_.find(cell->id());
  if (input != input_of_cell_.end() && inputs_[input->second].kind != Signature::Kind::kWritable) {
    return JitError("a program cannot write to its argument '", inputs_[input->second].name,
                    "': declare it writable, or write to a clone of it");
  }
  if (Slot* slot = SlotOf(cell)) {
    slot->current = std::move(value);
  } else {
    StoreNow(*cell, std::move(value));
  }
  return absl::OkStatus();
}

bool ProgramRecording::IsGiven(const Value& value) const {
  const TraceLock lock;
  return value->opcode() == Opcode::kParameter || value->opcode() == Opcode::kBuffer;
}

absl::Status ProgramRecording::AllowRead(const TensorType& /*type*/, absl::string_view /*place*/) {
  return JitError(
      "cannot read a tensor's value under compile, where the body runs only once; "
      "jit allows it, as a graph break");
}

absl::Status ProgramRecording::Assert(Assertion assertion) {
  assertion.non_negative = FreezeBound(assertion.non_negative);
  if (asserted_.insert(assertion.non_negative).second) assertions_.push_back(std::move(assertion));
  return absl::OkStatus();
}

Graph ProgramRecording::MakeGraph(CapturedCells::Cells& cells) {
  std::vector<Value> roots;
  roots.reserve(results_.size());
  for (const Tensor& result : results_) roots.push_back(result.ViewOf(Load(result.cell())));
  std::vector<int> writable;
  for (int i = 0; i < std::ssize(inputs_); ++i) {
    if (inputs_[i].kind != Signature::Kind::kWritable) continue;
    writable.push_back(i);
    roots.push_back(arguments_[i].cell()->CurrentValue());
  }
  std::vector<const Slot*> state;
  absl::flat_hash_map<const Node*, const Slot*> weight_of_placeholder;
  for (const Slot& slot : slots_) {
    if (slot.current.node() == slot.placeholder.node()) {
      weight_of_placeholder[slot.placeholder.node()] = &slot;
    } else {
      state.push_back(&slot);
      roots.push_back(slot.current);
    }
  }
  roots.insert(roots.end(), placeholders_.begin(), placeholders_.end());
  for (const Slot* slot : state) roots.push_back(slot->placeholder);

  const TraceLock lock;
  const Pending pending(roots);
  const std::vector<Value> clones = pending.Clone(FreezeBound);
  const auto clone_of = [&](const Value& value) { return clones[pending.IndexOf(value)]; };

  std::vector<Graph::Input> inputs;
  std::vector<Graph::Output> outputs;
  inputs.reserve(pending.leaf_count());
  outputs.reserve(results_.size() + state.size());
  for (size_t i = 0; i < placeholders_.size(); ++i) {
    inputs.push_back({clone_of(placeholders_[i]), /*is_weight=*/false, inputs_[i].device});
  }
  for (size_t i = 0; i < results_.size(); ++i) {
    outputs.push_back({clone_of(roots[i]), /*replaces=*/-1, results_[i].device()});
  }
  for (const int input : writable) {
    outputs.push_back({clone_of(roots[outputs.size()]), input, inputs_[input].device});
  }
  for (const Slot* slot : state) {
    outputs.push_back(
        {clone_of(slot->current), static_cast<int>(inputs.size()), slot->cell->device()});
    inputs.push_back({clone_of(slot->placeholder), /*is_weight=*/false, slot->cell->device()});
    cells.push_back(slot->cell);
  }
  for (int i = 0; i < pending.leaf_count(); ++i) {
    const Value& leaf = pending[i];
    const auto weight = weight_of_placeholder.find(leaf.node());
    if (weight != weight_of_placeholder.end()) {
      cells.push_back(weight->second->cell);
    } else if (leaf->opcode() == Opcode::kBuffer) {
      cells.push_back(std::make_shared<Cell>(leaf, leaf->buffer()->device()));
    } else {
      continue;
    }
    inputs.push_back({clones[i], /*is_weight=*/true, cells.back()->device()});
  }
  return {std::move(inputs), std::move(outputs)};
}

absl::StatusOr<std::shared_ptr<TracedProgram>> ProgramRecording::Finish(Program::Limits limits) {
  RD_ASSIGN_OR_RETURN(Signature signature,
                      Signature::Create(inputs_, outputs_, assertions_, result_));
  CapturedCells::Cells cells;
  Graph graph = MakeGraph(cells);
  for (const Value& value : graph.nodes()) {
    if (value->opcode() == Opcode::kParameter && value->id >= graph.inputs().size()) {
      return JitError(
          "compile: the body uses a ", value.type().ToString(),
          " tensor that escaped from another compile or from a region, and so has no value");
    }
    absl::Status status;
    ForEachDim(value->operation(),
               [&](const Dim& dim) { status.Update(signature.CheckDetermined(dim)); });
    RD_RETURN_IF_ERROR(status);
  }
  std::vector<std::string> names = NamesOf(cells);
  return TracedProgram::Create(std::move(signature), std::move(graph), std::move(cells),
                               std::move(names), options_, /*text=*/{}, limits);
}

}  // namespace rondel
