// The step that runs a user's kernel under the checker.
#pragma once

#include "absl/status/statusor.h"
#include "jit/graph/node.h"
#include "jit/schedule/host_steps.h"

namespace rondel {

// For a kKernel that has the checker's options. Its buffers are the operands, and then the results
// that are no operands.
absl::StatusOr<HostDraft> DraftCheckedKernel(const Operation& operation);

}  // namespace rondel
