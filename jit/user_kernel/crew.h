// The threads that work on one step together: one of a CPU's, or a block of a GPU's.
#pragma once

#include <cstdint>
#include <memory>

#include "jit/user_kernel/routine.h"
#include "jit/user_kernel/splice.h"

namespace rondel::user_kernel {

// Each call leaves memory in a state that all the threads see alike.
class Crew {
 public:
  virtual ~Crew() = default;

  // Zero on a CPU.
  virtual int threads() const = 0;

  // `around` has all but the tiles and what concerns threads.
  virtual void RunTiles(const Run& run, loop::Reg tiles, Surroundings around) = 0;
  // Shares out the multiples of `step` from `begin` to `end`.
  virtual void Share(loop::Reg begin, loop::Reg end, int64_t step,
                     absl::FunctionRef<void(loop::Reg)> body) = 0;
  // After the threads have used memory by other means.
  virtual void Meet() = 0;
};

// The start of the scratch is the crew's own.
inline constexpr int64_t kCrewBytes = 64;

std::unique_ptr<Crew> MakeCrew(const Routine& routine, loop::Builder& builder);

}  // namespace rondel::user_kernel
