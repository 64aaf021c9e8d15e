#pragma once

#include <optional>

#include "jit/graph/node.h"

namespace rondel {

// The one view that does `first` and then `second`, if they are views of the same kind.
std::optional<Operation> ComposeViews(const Operation& first, const Operation& second);

}  // namespace rondel
