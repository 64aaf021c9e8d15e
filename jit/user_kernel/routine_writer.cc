#include "jit/user_kernel/routine_writer.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/algorithm/container.h"
#include "jit/graph/build.h"
#include "jit/user_kernel/symbols.h"
#include "runtime/errors.h"

namespace rondel::user_kernel {
namespace {

// Enough for the arithmetic of indices and masks.
constexpr int kMaxCheapNodes = 48;

// The inputs of a graph that is being made.
struct Inputs {
  // The one that is exactly these elements, or their number if there is none.
  size_t Find(const Place& place, const TensorType& type) const {
    size_t i = 0;
    while (i < places.size() && (places[i] != place || ports[i].parameter.dtype() != type.dtype ||
                                 ports[i].parameter.type().ByteSize() != type.ByteSize())) {
      ++i;
    }
    return i;
  }

  Value At(const Place& place, const TensorType& type, Device device) {
    const size_t i = Find(place, type);
    if (i == places.size()) {
      places.push_back(place);
      ports.push_back({.parameter = build::Parameter(type), .device = device});
    }
    return build::Reshape(ports[i].parameter, type.shape);
  }

  std::vector<Graph::Input> ports;
  std::vector<Place> places;
};

}  // namespace

RoutineWriter::RoutineWriter(Device device, Scheduler schedule)
    : schedule_(schedule), routine_{device}, scopes_(1) {}

absl::StatusOr<Routine> RoutineWriter::Finish() && {
  RD_RETURN_IF_ERROR(failure_);
  routine_.body = std::move(scopes_.front().block);
  return std::move(routine_);
}

int RoutineWriter::AddArea(Area area) {
  routine_.areas.push_back(std::move(area));
  return static_cast<int>(routine_.areas.size()) - 1;
}

Value RoutineWriter::Read(const Place& place, const TensorType& type) {
  Value value = build::Parameter(type);
  scopes_.back().homes[value.node()] = {value, place};
  return value;
}

Value RoutineWriter::ReadToPick(int area, const TensorType& type) {
  Value value = Read({area}, type);
  scopes_.back().homes[value.node()].is_only_picked = true;
  return value;
}

const RoutineWriter::Home* RoutineWriter::Find(const Node& node) const {
  for (const Scope& scope : std::views::reverse(scopes_)) {
    if (const auto found = scope.homes.find(&node); found != scope.homes.end()) {
      return &found->second;
    }
  }
  return nullptr;
}

void RoutineWriter::AddShortcut(const Value& value, Shortcut shortcut) {
  scopes_.back().shortcuts[value.node()] = {value, std::move(shortcut)};
}

const RoutineWriter::Shortcut* RoutineWriter::ShortcutTo(const Node& node) const {
  if (Find(node) != nullptr) return nullptr;
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.shortcuts.find(&node); found != scope.shortcuts.end()) {
      return &found->second.second;
    }
  }
  return nullptr;
}

bool RoutineWriter::IsCheap(const Value& value) const {
  std::vector<const Node*> nodes = {value.node()};
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = *nodes[i];
    if (Find(node) != nullptr) continue;
    const bool counts = node.opcode() == Opcode::kMap && !IsFloat(node.type().dtype);
    if (!IsSource(node.opcode()) && !IsView(node.opcode()) && !counts) return false;
    for (const Value& operand : node.operands()) nodes.push_back(operand.node());
    if (nodes.size() > kMaxCheapNodes) return false;
  }
  return true;
}

std::vector<Value> RoutineWriter::ConeOf(std::vector<Value> values, bool takes_shortcuts) const {
  Nodes seen;
  std::vector<Value> cone;
  while (!values.empty()) {
    const Value value = std::move(values.back());
    values.pop_back();
    if (!seen.insert(value.node()).second) continue;
    cone.push_back(value);
    if (const Shortcut* shortcut = takes_shortcuts ? ShortcutTo(*value.node()) : nullptr) {
      values.push_back(shortcut->value);
    } else if (!IsInMemory(value)) {
      absl::c_copy(value->operands(), std::back_inserter(values));
    }
  }
  std::ranges::sort(cone, {}, [](const Value& value) { return value->serial(); });
  return cone;
}

bool RoutineWriter::Reads(const Value& value, absl::FunctionRef<bool(int)> is_sought) const {
  return absl::c_any_of(ConeOf({value}), [&](const Value& part) {
    const Home* home = Find(*part.node());
    return home != nullptr && is_sought(home->place.area);
  });
}

// Searches down from all that will be needed later. It stops at what is costly and about to be
// computed anyway, and at what is loaded from memory that is about to change.
std::vector<Value> RoutineWriter::ValuesToStore(const Request& request) const {
  absl::flat_hash_set<int> doomed = request.doomed;
  std::vector<Value> roots = request.to_store;
  for (const Assignment& assignment : request.assignments) {
    doomed.insert(assignment.place.area);
    roots.push_back(assignment.value);
  }
  absl::c_copy(request.to_settle, std::back_inserter(roots));
  Nodes computed;
  for (const Value& value : ConeOf(std::move(roots))) computed.insert(value.node());

  const auto must_store = [&](const Value& value) {
    if (const Home* home = Find(*value.node())) {
      return !home->is_only_picked && doomed.contains(home->place.area);
    }
    if (IsSource(value->opcode())) return false;
    const Home* whole = Find(*value->operand(0).node());
    if (whole != nullptr && whole->is_only_picked && doomed.contains(whole->place.area))
      return true;
    return computed.contains(value.node()) && !IsView(value->opcode()) && !IsCheap(value);
  };
  std::vector<Value> stored = request.to_store;
  Nodes seen;
  for (const Value& value : stored) seen.insert(value.node());
  std::vector<Value> pending = request.to_settle;
  for (const auto& [id, value] : scopes_.back().live) pending.push_back(value);
  while (!pending.empty()) {
    const Value value = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(value.node()).second) continue;
    if (must_store(value)) {
      stored.push_back(value);
    } else if (!IsInMemory(value)) {
      absl::c_copy(value->operands(), std::back_inserter(pending));
    }
  }
  return stored;
}

void RoutineWriter::Flush(const Request& request) {
  std::vector<Assignment> assignments = request.assignments;
  for (const Value& value : ValuesToStore(request)) {
    assignments.push_back({value, NewTemporary(value.type().ByteSize())});
  }
  ComputeEitherWay(assignments);
  for (const Assignment& stored : absl::MakeSpan(assignments).subspan(request.assignments.size())) {
    scopes_.back().homes[stored.value.node()] = {stored.value, stored.place};
  }
}

void RoutineWriter::ComputeEitherWay(const std::vector<Assignment>& assignments) {
  std::vector<Dim> slacks;
  const auto take = [&](const Shortcut& shortcut) {
    for (const Dim& slack : shortcut.slacks) {
      if (!absl::c_linear_search(slacks, slack)) slacks.push_back(slack);
    }
  };
  std::vector<Assignment> quick = assignments;
  std::vector<Value> roots;
  for (Assignment& each : quick) {
    if (const std::optional<Shortcut> shortcut = each.shortcut) {
      take(*shortcut);
      each = {shortcut->value, shortcut->place};
    }
    roots.push_back(each.value);
  }
  for (const Value& value : ConeOf(std::move(roots), /*takes_shortcuts=*/true)) {
    if (const Shortcut* shortcut = ShortcutTo(*value.node())) take(*shortcut);
  }
  if (slacks.empty()) return Compute(quick, /*takes_shortcuts=*/true);
  Block inside = Nested([&] { Compute(quick, /*takes_shortcuts=*/true); });
  Block at_edge = Nested([&] { Compute(assignments, /*takes_shortcuts=*/false); });
  Add({Branch{std::move(slacks), std::move(inside), std::move(at_edge)}});
}

void RoutineWriter::Compute(const std::vector<Assignment>& assignments, bool takes_shortcuts) {
  std::vector<Value> roots;
  std::vector<Place> destinations;
  for (const auto& [value, place, shortcut] : assignments) {
    if (ElementCount(value.shape()) == 0) continue;
    roots.push_back(value);
    destinations.push_back(place);
  }
  if (roots.empty() || !failure_.ok()) return;

  Inputs inputs;
  absl::flat_hash_map<const Node*, Value> copies;
  for (const Value& value : ConeOf(roots, takes_shortcuts)) {
    if (const Shortcut* shortcut = takes_shortcuts ? ShortcutTo(*value.node()) : nullptr) {
      Value quick = copies.at(shortcut->value.node());
      copies[value.node()] = std::move(quick);
      continue;
    }
    if (const Home* home = Find(*value.node())) {
      copies[value.node()] = inputs.At(home->place, value.type(), device());
      continue;
    }
    std::vector<Value> operands;
    for (const Value& operand : value->operands()) operands.push_back(copies.at(operand.node()));
    copies[value.node()] = Value(value->operation(), operands);
  }
  std::vector<Graph::Output> outputs;
  for (size_t i = 0; i < roots.size(); ++i) {
    Graph::Output& output = outputs.emplace_back(copies.at(roots[i].node()), -1, device());
    const size_t same = inputs.Find(destinations[i], roots[i].type());
    if (same == inputs.ports.size()) continue;
    output.value = build::Reshape(output.value, inputs.ports[same].parameter.shape());
    output.replaces = static_cast<int>(same);
  }
  const absl::StatusOr<Schedule> schedule = schedule_(Graph(inputs.ports, std::move(outputs)));
  failure_.Update(schedule.status());
  if (!schedule.ok()) return;

  // A value that would overwrite what it has yet to read takes a detour.
  std::vector<Place> places = destinations;
  for (size_t i = 0; i < places.size(); ++i) {
    const auto readers = std::ranges::count(inputs.places, places[i].area, &Place::area);
    const bool is_in_place = schedule->executable.outputs[i].in_place_of >= 0;
    if (readers > (is_in_place ? 1 : 0)) places[i] = NewTemporary(roots[i].type().ByteSize());
  }
  AddSteps(*schedule, inputs.places, places);
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i] == destinations[i]) continue;
    Add({Copy{places[i], destinations[i], roots[i].type().ByteSize()}});
  }
}

void RoutineWriter::AddSteps(const Schedule& schedule, const std::vector<Place>& inputs,
                             const std::vector<Place>& outputs) {
  std::vector<Place> slots;
  slots.reserve(schedule.executable.arena.size());
  for (const ArenaSlot& slot : schedule.executable.arena) slots.push_back(NewTemporary(slot.bytes));
  for (const Step& step : schedule.executable.run) {
    std::vector<Place> buffers;
    buffers.reserve(step.buffers.size());
    for (const auto [kind, index] : step.buffers) {
      buffers.push_back(kind == Location::Kind::kInput    ? inputs[index]
                        : kind == Location::Kind::kOutput ? outputs[index]
                                                          : slots[index]);
    }
    if (step.kernel != Step::kCopy) {
      Add({Run{schedule.kernels[step.kernel], step.work, std::move(buffers)}});
    } else if (buffers[0] != buffers[1]) {
      Add({Copy{buffers[0], buffers[1], step.work.scalars[0]}});
    }
  }
}

Dim RoutineWriter::SymbolFor(const Value& scalar) {
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.symbols.find(scalar.node()); found != scope.symbols.end()) {
      return found->second;
    }
  }
  if (!IsInMemory(scalar)) Flush({.to_store = {scalar}});
  const Dim symbol = InnerSymbol("value", symbol_count_++, RangeOf(scalar.dtype()));
  Add({Bind{symbol, Find(*scalar.node())->place, scalar.dtype()}});
  return scopes_.back().symbols[scalar.node()] = symbol;
}

Block RoutineWriter::Nested(absl::FunctionRef<void()> write) {
  scopes_.emplace_back();
  write();
  Block block = std::move(scopes_.back().block);
  scopes_.pop_back();
  return block;
}

}  // namespace rondel::user_kernel
