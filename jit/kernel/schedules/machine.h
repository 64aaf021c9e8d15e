// What schedules know about the processor.
#pragma once

#include <cstdint>

#include "runtime/dtype.h"

namespace rondel {

struct Machine {
  int LanesOf(DType dtype) const { return vector_bytes / SizeOf(dtype); }

  int vector_bytes;
  int vector_registers;
  // The kernel is repeated over one block after another, so its data is not in the cache, however
  // little there is.
  bool streams = false;
};

// The rows of a matrix product whose sums fit in the registers, beside one row of a panel that is
// this many vectors wide and one broadcast element. Each row may need an address register too.
constexpr int RowsPerRegisterTile(const Machine& machine, int vectors) {
  constexpr int kMaxRows = 8;
  const int rows = (machine.vector_registers - vectors - 1) / vectors;
  return rows < kMaxRows ? rows : kMaxRows;
}

}  // namespace rondel
