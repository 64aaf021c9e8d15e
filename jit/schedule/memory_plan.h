// Places intermediates in one arena: the largest first, each into the smallest gap that holds it.
// A local search then improves on that.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "runtime/executable.h"

namespace rondel {

struct Lifetime {
  Dim bytes;
  // The steps that use it, both included.
  int first;
  int last;
};

struct MemoryPlan {
  std::vector<ArenaSlot> slots;
  // For each lifetime.
  std::vector<int> slot_of;
};

// It is fitted to typical values of the symbols, and right for all.
MemoryPlan PlanMemory(absl::Span<const Lifetime> lifetimes);

// At least both, and a polynomial still. Nested maxima would grow with every slot of an arena.
Dim Envelope(const Dim& a, const Dim& b);

}  // namespace rondel
