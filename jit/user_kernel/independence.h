// Proves that the steps of a grid keep to their own parts of memory.
#pragma once

#include "absl/types/span.h"
#include "jit/user_kernel/lower_body.h"

namespace rondel::user_kernel {

// Makes parallel each axis whose order nothing could observe.
void FindParallelAxes(const KernelCall& call, absl::Span<const Touch> touches, Grid& grid);

// Whether an input may be read from the memory of a result that starts out equal to it: no element
// is read from the one after it has been written to the other.
bool MayShare(int input, int result, absl::Span<const Touch> touches, const Grid& grid);

}  // namespace rondel::user_kernel
