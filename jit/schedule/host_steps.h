// Works out the step and the buffers that run a node with regions.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "jit/graph/graph.h"
#include "jit/kernel/loop_ir.h"
#include "runtime/executable.h"

namespace rondel {

struct HostDraft {
  // An operand, or a result, or a result that starts out as an operand and is changed in place.
  // One that is neither lives only as long as the step.
  struct Buffer {
    int operand = -1;
    int result = -1;
    MemoryPort memory = {};
    // The regions change only parts of it.
    bool is_scattered = false;
  };

  // All but its buffers.
  Step step;
  std::vector<Buffer> buffers;
  // Of a user's kernel, which is compiled to an ordinary step.
  std::optional<loop::Kernel> kernel = {};
};

// By Node::id.
using HostDrafts = absl::flat_hash_map<int, HostDraft>;
using BuildRegion = absl::FunctionRef<absl::StatusOr<Executable>(const Graph& region)>;
using BuildKernel = absl::FunctionRef<absl::StatusOr<HostDraft>(const Node& kernel)>;

absl::StatusOr<HostDrafts> DraftHostSteps(const Graph& graph, BuildRegion build,
                                          BuildKernel build_kernel);

}  // namespace rondel
