#pragma once

#include <vector>

#include "absl/types/span.h"
#include "jit/graph/user_kernel.h"
#include "jit/user_kernel/lines.h"
#include "jit/user_kernel/routine_writer.h"
#include "jit/user_kernel/symbols.h"

namespace rondel::user_kernel {

struct Touch {
  int memory;
  bool writes;
  bool is_in_loop;
  // Along each axis of the memory.
  std::vector<Reach> reaches;
};

// Writes the statements of one step, and returns its accesses to data in order. `area_of` is by
// memory. A copy happens at its start, which leaves nothing to wait for.
std::vector<Touch> LowerBody(const KernelCall& call, const Grid& grid,
                             absl::Span<const int> area_of, RoutineWriter& writer);

}  // namespace rondel::user_kernel
