// Writes the one kernel that runs a routine at each step of a grid.
#pragma once

#include <optional>

#include "absl/types/span.h"
#include "jit/user_kernel/routine.h"
#include "jit/user_kernel/symbols.h"

namespace rondel::user_kernel {

struct Emitted {
  loop::Kernel code;
  Workload work;
  // The size of one more buffer, if it needs one for what a GPU's shared memory cannot hold.
  std::optional<Dim> workspace_bytes;
};

// A tile runs the steps that share their indices along the parallel axes. `area_of` is by memory.
Emitted Emit(const KernelCall& call, const Grid& grid, absl::Span<const int> area_of,
             const Routine& routine);

}  // namespace rondel::user_kernel
