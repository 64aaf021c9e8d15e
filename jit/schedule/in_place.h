#pragma once

#include <vector>

#include "jit/graph/graph.h"
#include "jit/schedule/steps.h"
#include "runtime/executable.h"

namespace rondel {

// An output may take the memory of the input that it replaces if every reader of that input comes
// before the first write, or is the writing kernel and reads each element where it writes it.
std::vector<OutputUse> FindInPlaceOutputs(const Graph& graph, const Steps& steps);

}  // namespace rondel
