#pragma once

#include <optional>
#include <vector>

#include "jit/kernel/schedules/accumulator.h"
#include "jit/kernel/schedules/point.h"

namespace rondel::kernel {

// One pass of a plan, with its formulas and its loops.
class Sweep {
 public:
  struct Member {
    const Node* node;
    Reading reading;
    int store = kNoFormula;
  };

  // `row` indexes the plan's outer shape. The roots `in_scratch` have only the current row in
  // memory.
  Sweep(const Plan& plan, int pass, const Index& row, const Context& context,
        const absl::flat_hash_map<const Node*, Dim>& in_scratch);

  Formulas& formulas() { return formulas_; }
  const Formulas& formulas() const { return formulas_; }
  const Loops& loops() const { return loops_; }
  const std::vector<Member>& members() const { return members_; }
  bool is_sequential() const { return IsSequential(members_.front().node->opcode()); }
  bool reduces() const;
  int64_t OpsPerPoint() const;

  // Computes the members at one point and stores them. A product is in a register already.
  void WritePoint(Writer& writer, const Lanes& lanes);

  // Its two halves. The members stay in the writer's registers.
  void Compute(Writer& writer, Point& point);
  void Store(Writer& writer, Point& point);

  // Sweeps the row of each lane, one element at a time.
  void WriteAcrossRows(Writer& writer, const Lanes& rows);
  // Sweeps one row, with vectors along the loop at `axis`. `beside` is written with each vector.
  void WriteAlongRow(Writer& writer, int axis, int lanes, absl::FunctionRef<void()> beside);

  // The parts of those, for schedules that sweep in their own way. Begin returns whether the
  // accumulators need flushing, which InBlocks does between the ranges that it gives `body`.
  bool Begin(Writer& writer, int lanes, const Dim& steps);
  void InBlocks(Writer& writer, const Dim& extent, int points_per_step, bool flushes,
                absl::FunctionRef<void(Reg, Reg)> body);
  void End(Writer& writer, const Lanes& rows, absl::FunctionRef<Reg(Accumulator&)> result_of);

 private:
  // How many loops, from the outside, stay loops. Those over a small window are unrolled, so that
  // their addresses and tests of edges can leave the loop over rows.
  size_t RolledLoops(const Lanes& rows, bool flushes) const;

  Formulas formulas_;
  Loops loops_;
  std::vector<Member> members_;
  // Beside the members.
  std::vector<std::optional<Accumulator>> accumulators_;
};

}  // namespace rondel::kernel
