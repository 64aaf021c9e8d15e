// Writes one kernel's instructions inside another.
#pragma once

#include <optional>
#include <vector>

#include "jit/kernel/builder.h"

namespace rondel::user_kernel {

// A failed check that has yet to be reported. Both are int64, and the check is zero until one
// fails.
struct Failure {
  loop::Variable check;
  loop::Variable value;
};

// What the inner kernel sees as its arguments.
struct Surroundings {
  std::vector<loop::Reg> buffers;
  std::vector<loop::Reg> scalars;
  loop::Reg scratch;
  loop::Reg tile_begin;
  loop::Reg tile_end;
  loop::Reg thread;
  // If set, a thread in which it is false keeps step with the others but touches no memory.
  loop::Reg is_real;
  // Added to the number of each check.
  int earlier_checks = 0;
  // If set, a thread that fails notes it there and skips the rest, rather than leave.
  std::optional<Failure> failure;
};

void Splice(loop::Builder& builder, const loop::Kernel& kernel, const Surroundings& around);

}  // namespace rondel::user_kernel
