// The loops over the depth of a product on a CPU, cut into blocks. All the rows of a tile pass over
// one block of a panel before the next.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "jit/kernel/schedules/lookahead.h"
#include "jit/kernel/schedules/writer.h"

namespace rondel::kernel {

class DepthBlocks {
 public:
  struct Block {
    // Of the loop that is cut. Those outside it are bound.
    Reg begin;
    Reg end;
    // The same in steps of the whole depth.
    Reg first_step;
    Reg end_step;
  };

  // Each step reads `step_bytes` of a panel, which is in a cache unless it is `streaming`.
  DepthBlocks(Writer& writer, Loops loops, int64_t step_bytes,
              const std::optional<Streaming>& streaming);

  Dim depth() const { return TripCount(loops_); }
  // The most that a block has.
  int64_t steps() const { return steps_; }
  // Null if there is only one.
  Reg IsFirst(const Block& block) const;

  // There is at least one, even if it is empty.
  void ForEach(absl::FunctionRef<void(const Block&)> body) const;
  // Binds the loops to each step of the block, with `count` written out in a trip. The body is
  // given the step's number in the whole depth.
  void ForEachStep(const Block& block, int count,
                   absl::FunctionRef<void(Reg step, bool starts_trip)> body) const;

 private:
  Dim StepsInsideCut() const;

  Writer& writer_;
  Loops loops_;
  bool is_whole_;
  // The loop that is cut, and its trips in each block.
  size_t cut_ = 0;
  int64_t length_ = 0;
  int64_t steps_;
};

}  // namespace rondel::kernel
