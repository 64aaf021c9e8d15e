// How a product on a CPU streams weights that are in no cache.
#pragma once

#include <cstdint>

#include "jit/kernel/schedules/writer.h"

namespace rondel::kernel {

// Groups of rows each pass over a block of a panel, and between them fetch the next at an even
// pace. Two are enough to fetch it all. One alone fetches half, and the processor follows with the
// rest.
struct Lookahead {
  // The share of `count` steps, from this one of the block on.
  void Fetch(Reg step, int count) const;

  Reg next;
  // Of a whole block.
  int64_t steps;
  int64_t step_bytes;
  Reg passes;
  Reg pass;
};

}  // namespace rondel::kernel
