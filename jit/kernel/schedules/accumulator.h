#pragma once

#include <optional>

#include "jit/kernel/schedules/point.h"

namespace rondel::kernel {

// Combines the halves of a vector until one lane is left.
Reg CombineLanes(Reg vector, absl::FunctionRef<Reg(Reg, Reg)> combine);

// The running result of a reduction or a scan, with one partial result in each lane.
class Accumulator {
 public:
  // A float32 sum that takes more steps than this is moved into a float64 one now and then.
  static constexpr int kStepsPerFlush = 64;

  // `flushes` promises a call of Flush at least every kStepsPerFlush steps, and after the last.
  Accumulator(loop::Builder& builder, const Node& node, int lanes, bool flushes);

  // The dtype that a partial result has.
  static DType PartialDType(const Node& node);
  static bool NeedsFlushes(const Node& node, const Dim& steps);

  void Add(Point& point, int element);
  void Flush();
  // The result in each lane, or that of all lanes together.
  Reg PerLane();
  // `share` takes it on to combine it with other threads' before it is rounded.
  using Share = absl::FunctionRef<Reg(ScalarOp, Reg)>;
  Reg AcrossLanes(Share share);

 private:
  Reg Identity(DType dtype, int lanes);
  Reg Total();

  loop::Builder& builder_;
  const ScalarOp op_;
  const DType dtype_;
  loop::Variable partial_;
  std::optional<loop::Variable> flushed_;
};

}  // namespace rondel::kernel
