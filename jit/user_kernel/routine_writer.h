// Turns pure values into statements, as late as it can. Whatever is computed between two effects
// is then one ordinary graph, which is fused and scheduled as any other.
#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "jit/schedule/schedule.h"
#include "jit/user_kernel/routine.h"

namespace rondel::user_kernel {

using Scheduler = absl::FunctionRef<absl::StatusOr<Schedule>(const Graph&)>;

class RoutineWriter {
 public:
  // A quicker way to the same thing, when none of the slacks is negative. Most masks matter only
  // at an edge, so a statement that has any is written twice: with them all, and with none.
  struct Shortcut {
    std::vector<Dim> slacks;
    Value value;
    // Of an assignment.
    Place place = {};
  };

  struct Assignment {
    Value value;
    Place place;
    std::optional<Shortcut> shortcut = {};
  };

  struct Request {
    // They all read memory as it was before any of them.
    std::vector<Assignment> assignments = {};
    // Each gets a temporary.
    std::vector<Value> to_store = {};
    // Each is stored unless it is cheap to compute again.
    std::vector<Value> to_settle = {};
    // Areas that later statements are about to write.
    absl::flat_hash_set<int> doomed = {};
  };

  RoutineWriter(Device device, Scheduler schedule);

  absl::StatusOr<Routine> Finish() &&;

  Device device() const { return routine_.device; }
  const Area& area(int number) const { return routine_.areas[number]; }
  int AddArea(Area area);
  Place NewTemporary(const Dim& bytes) { return {AddArea({Area::Kind::kTemporary, bytes})}; }

  // The values that the current block will still ask for. They survive writes to what they were
  // loaded from, and no costly part of them is computed twice.
  std::map<int, Value>& live() { return scopes_.back().live; }

  // What is at the place now.
  Value Read(const Place& place, const TensorType& type);
  // The same for a whole area, as the first operand of a node that picks a part of it.
  Value ReadToPick(int area, const TensorType& type);
  // The shortcut must be the older value, and read no other area.
  void AddShortcut(const Value& value, Shortcut shortcut);
  bool IsInMemory(const Value& value) const { return Find(*value.node()) != nullptr; }
  bool Reads(const Value& value, absl::FunctionRef<bool(int area)> is_sought) const;

  void Flush(const Request& request);
  // A symbol that holds this one integer or bool.
  Dim SymbolFor(const Value& scalar);

  void Add(Statement statement) { scopes_.back().block.push_back(std::move(statement)); }
  // The statements that `write` adds. What it uses from outside must have been settled.
  Block Nested(absl::FunctionRef<void()> write);

 private:
  using Nodes = absl::flat_hash_set<const Node*>;

  struct Home {
    Value value;
    Place place;
    bool is_only_picked = false;
  };

  struct Scope {
    Block block;
    std::map<int, Value> live;
    absl::flat_hash_map<const Node*, Home> homes;
    absl::flat_hash_map<const Node*, std::pair<Value, Shortcut>> shortcuts;
    // Each has a home too.
    absl::flat_hash_map<const Node*, Dim> symbols;
  };

  const Home* Find(const Node& node) const;
  const Shortcut* ShortcutTo(const Node& node) const;
  bool IsCheap(const Value& value) const;
  // The values and what they are computed from, down to what is in memory, operands first.
  std::vector<Value> ConeOf(std::vector<Value> values, bool takes_shortcuts = false) const;
  std::vector<Value> ValuesToStore(const Request& request) const;
  void ComputeEitherWay(const std::vector<Assignment>& assignments);
  void Compute(const std::vector<Assignment>& assignments, bool takes_shortcuts);
  void AddSteps(const Schedule& schedule, const std::vector<Place>& inputs,
                const std::vector<Place>& outputs);

  Scheduler schedule_;
  Routine routine_;
  std::vector<Scope> scopes_;
  int symbol_count_ = 0;
  absl::Status failure_;
};

}  // namespace rondel::user_kernel
