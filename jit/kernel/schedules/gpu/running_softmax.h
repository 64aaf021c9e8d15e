#pragma once

#include "jit/kernel/schedules/softmax.h"
#include "jit/kernel/schedules/writer.h"

namespace rondel::kernel::gpu {

// One query's softmax over scores that come a few at a time. Weights are relative to the highest
// score so far, so what was summed before shrinks whenever that rises.
class RunningSoftmax {
 public:
  RunningSoftmax(Writer& writer, const Context& context, const Node& attention, const Index& query);

  // From the product of the query and a key. It is -inf for a key that does not exist.
  Reg Score(Reg product, Reg key, Reg exists);

  Reg top() { return builder_.Get(top_); }
  // Takes `highest` into the top, and returns the factor by which earlier weights shrink.
  Reg Raise(Reg highest);
  // The weight of a score that is not above the top, which it adds to the total.
  Reg Weigh(Reg score);
  // Of the weights that this thread has worked out.
  Reg total() { return builder_.Get(total_); }
  // A result, from a sum of weighted values and the total of all threads' weights.
  Reg Normalize(Reg sums, Reg total) { return softmax_.Normalize(writer_, sums, total); }

 private:
  Writer& writer_;
  loop::Builder& builder_;
  Formulas formulas_;
  Softmax softmax_;
  Dim key_;
  int scale_ = kNoFormula;
  int bias_ = kNoFormula;
  int visible_ = kNoFormula;
  loop::Variable top_;
  loop::Variable total_;
};

// It lets a NaN through.
Reg Highest(absl::Span<const Reg> scores);

}  // namespace rondel::kernel::gpu
