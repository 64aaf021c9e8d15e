#pragma once

#include <vector>

#include "jit/user_kernel/routine.h"

namespace rondel::user_kernel {

// The memory that a tile has to itself. Temporaries share it unless their lives overlap.
struct Layout {
  // By area, for those that are no buffers. All are whole cache lines.
  std::vector<Dim> offsets;
  Dim bytes;
  // Beside that, the most scratch that one inner kernel takes.
  Dim inner_bytes;
};

Layout LayOut(const Routine& routine);

}  // namespace rondel::user_kernel
