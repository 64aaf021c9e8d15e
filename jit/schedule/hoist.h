#pragma once

#include <cstdint>
#include <vector>

#include "jit/graph/graph.h"

namespace rondel {

enum class Hoisting : uint8_t {
  // It depends on an argument, on state or on a symbol; or it may fail; or keeping it would take
  // far
  // more memory than the weights that it comes from.
  kNever,
  // It depends on nothing, so it is computed wherever it is needed.
  kPossible,
  // It depends on weights alone.
  kWorthwhile,
};

// Whether each node can be computed ahead of the calls. Indexed by Node::id.
std::vector<Hoisting> FindHoistable(const Graph& graph);

}  // namespace rondel
