#include "jit/schedule/schedule.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "jit/schedule/fusion.h"
#include "jit/schedule/in_place.h"
#include "jit/schedule/memory_plan.h"
#include "jit/schedule/roots.h"
#include "jit/schedule/steps.h"

namespace rondel {
namespace {

using Kind = Location::Kind;

std::vector<ArenaSlot> PlaceIntermediates(Steps& steps) {
  std::vector<Lifetime> lifetimes;
  std::vector<int> lifetime_of(steps.storages.size(), -1);
  for (int step = 0; step < std::ssize(steps.run); ++step) {
    for (const int storage : steps.run[step].storages) {
      if (steps.storages[storage].location.kind != Kind::kArena) continue;
      if (lifetime_of[storage] < 0) {
        lifetime_of[storage] = static_cast<int>(lifetimes.size());
        lifetimes.push_back({steps.storages[storage].bytes, step, step});
      }
      lifetimes[lifetime_of[storage]].last = step;
    }
  }
  MemoryPlan plan = PlanMemory(lifetimes);
  for (size_t storage = 0; storage < lifetime_of.size(); ++storage) {
    if (lifetime_of[storage] >= 0)
      steps.storages[storage].location.index = plan.slot_of[lifetime_of[storage]];
  }
  return std::move(plan.slots);
}

std::vector<DerivedBuffer> NumberDerived(Steps& steps) {
  std::vector<DerivedBuffer> derived;
  for (Storage& storage : steps.storages) {
    if (storage.location.kind != Kind::kDerived) continue;
    storage.location.index = static_cast<int>(derived.size());
    derived.push_back({storage.bytes.constant(), 0});
  }
  const auto note_use = [&](const DraftStep& draft, int dropped_after) {
    for (const int storage : draft.storages) {
      const Location location = steps.storages[storage].location;
      if (location.kind == Kind::kDerived) derived[location.index].dropped_after = dropped_after;
    }
  };
  for (int step = 0; step < std::ssize(steps.prepare); ++step) note_use(steps.prepare[step], step);
  for (const DraftStep& draft : steps.run) note_use(draft, -1);
  return derived;
}

// Programs can share what a kernel makes straight from weights, unless a scatter changes it later.
void MarkShareable(Steps& steps) {
  std::vector<bool> is_scattered(steps.storages.size());
  for (const DraftStep& draft : steps.prepare) {
    if (draft.group == nullptr || draft.group->plan.head().opcode() != Opcode::kScatter) continue;
    is_scattered[steps.storage_of[draft.group->plan.head().id]] = true;
  }
  const auto is_weight = [&](const auto& read) {
    return steps.storages[steps.storage_of[read.first->id]].location.kind == Kind::kWeight;
  };
  for (DraftStep& draft : steps.prepare) {
    draft.step.is_shareable =
        draft.group != nullptr && absl::c_all_of(draft.group->reads, is_weight) &&
        absl::c_none_of(draft.storages, [&](int storage) { return is_scattered[storage]; });
  }
}

std::vector<Step> Finish(std::vector<DraftStep>& drafts, const std::vector<Storage>& storages) {
  std::vector<Step> steps;
  for (DraftStep& draft : drafts) {
    Step& step = steps.emplace_back(std::move(draft.step));
    for (const int storage : draft.storages) {
      step.buffers.push_back(storages[storage].location);
      if (draft.group != nullptr) step.bytes_moved = step.bytes_moved + storages[storage].bytes;
    }
  }
  return steps;
}

}  // namespace

Schedule MakeSchedule(const Graph& graph, const Machine& machine) {
  Roots roots = ChooseRoots(graph);
  const std::vector<Group> groups = Fuse(graph, roots);
  Steps steps = WriteSteps(graph, groups, {machine, roots.residences});

  Executable executable;
  executable.outputs = FindInPlaceOutputs(graph, steps);
  executable.arena = PlaceIntermediates(steps);
  executable.derived = NumberDerived(steps);
  MarkShareable(steps);
  executable.prepare = Finish(steps.prepare, steps.storages);
  executable.run = Finish(steps.run, steps.storages);
  return {std::move(executable), std::move(steps.kernels)};
}

}  // namespace rondel
