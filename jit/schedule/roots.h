// Decides which nodes are computed once and which are inlined, and which ahead of the calls.
#pragma once

#include <vector>

#include "jit/graph/graph.h"
#include "jit/kernel/schedules/plan.h"

namespace rondel {

// Indexed by Node::id.
struct Roots {
  std::vector<kernel::Residence> residences;
  // The root depends on weights alone, and the prepare steps compute it.
  std::vector<bool> is_prepared;
};

// Inlining never repeats arithmetic, and stops at a size that compiles quickly. `is_stored` is set
// only for inputs and outputs; fusion decides the rest.
Roots ChooseRoots(const Graph& graph);

}  // namespace rondel
