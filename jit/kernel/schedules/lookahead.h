// How a product on a CPU fetches ahead what is in no cache.
#pragma once

#include <cstdint>

#include "jit/kernel/schedules/machine.h"
#include "jit/kernel/schedules/writer.h"

namespace rondel::kernel {

struct Streaming {
  int64_t block_bytes;
  // A block is fetched as this many sequences. One alone may get only three quarters of a core's
  // bandwidth.
  int64_t sequences;
  // Of a panel, in each trip of the loop over a block.
  int vectors_per_trip;
};

// Wide vectors need a block, and the next, in the first-level cache. The second level keeps up with
// narrow ones, which gain more from long blocks and few prefetches.
constexpr Streaming StreamingOn(const Machine& machine) {
  if (machine.vector_bytes >= 64)
    return {.block_bytes = 16 << 10, .sequences = 4, .vectors_per_trip = 8};
  return {.block_bytes = 32 << 10, .sequences = 2, .vectors_per_trip = 16};
}

// Groups of rows each pass over a block of a panel, and between them fetch the next at an even
// pace. Two are enough to fetch it all. One alone fetches half, and the processor follows with the
// rest.
struct Lookahead {
  // The share of `count` steps, from this one of the block on.
  void Fetch(Reg step, int count) const;

  Reg next;
  int64_t sequences;
  // Of a whole block.
  int64_t steps;
  int64_t step_bytes;
  Reg passes;
  Reg pass;
};

// Fetches `count` elements, from the point that is bound on, of each matrix that the formulas read
// or write in order along `column`.
void FetchPartOfRow(Writer& writer, const Formulas& formulas, const Loop& row, const Loop& column,
                    int64_t count);

}  // namespace rondel::kernel
