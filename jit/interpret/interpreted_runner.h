#pragma once

#include <memory>

#include "jit/graph/graph.h"
#include "runtime/runner.h"

namespace rondel {

// Stands in for compiled code, so that a whole program can be checked against the interpreter.
std::unique_ptr<Runner> MakeInterpretedRunner(Graph graph);

}  // namespace rondel
