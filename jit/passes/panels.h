// Lays out the right operand of a CPU's product in the order in which its kernel reads it.
#pragma once

#include <vector>

#include "jit/graph/graph.h"
#include "jit/kernel/schedules/machine.h"

namespace rondel {

// By Node::id. What does not depend on the call is packed ahead of it.
std::vector<bool> DependsOnCall(const Graph& graph);

// From [..., depth, columns] to [..., panels, depth, width].
Value Pack(const Value& b, const Machine& machine);

}  // namespace rondel
