// How a kernel over rows keeps memory busy when its data is too large for the caches.
#pragma once

#include "absl/types/span.h"
#include "jit/kernel/schedules/sweep.h"

namespace rondel::kernel {

// An ordinary store first reads its line from memory. This has the sweep's stores skip that, if it
// writes in order, with vectors along `loop`, what will have left the cache before anyone reads it.
// Returns the lanes that the sweep should then have.
int StorePastCacheIfLarge(Writer& writer, const Loops& rows, absl::Span<const Sweep> sweeps,
                          const Sweep& sweep, const Loop& loop, int lanes, const Machine& machine);

// A light pass would only wait for memory, which a busy one leaves idle. So with each vector the
// busy one fetches what the later passes touch in this row, and the earlier ones in the next.
void PrefetchForOtherPasses(Writer& writer, const Loops& rows, absl::Span<const Sweep> sweeps,
                            const Sweep& busiest, int lanes, const Machine& machine);

}  // namespace rondel::kernel
