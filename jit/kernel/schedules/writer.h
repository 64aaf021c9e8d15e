// The state that every schedule shares while it writes one kernel.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "jit/kernel/builder.h"
#include "jit/kernel/schedules/loops.h"
#include "jit/kernel/schedules/plan.h"

namespace rondel::kernel {

using loop::Reg;

// The points that one trip of a loop handles at once: consecutive values of its variable.
struct Lanes {
  const Atom* variable = nullptr;
  int count = 1;
  // In a loop's last trip, the lanes that exist. The first always does.
  Reg mask = {};
  // On a GPU, a scalar that is false in a thread with no points here, which then touches no memory.
  Reg exists = {};
};

// Of two optional masks.
inline Reg Both(Reg a, Reg b) {
  if (!a) return b;
  return b ? a & b : a;
}

class Writer {
 public:
  Writer(const Plan& plan, const Context& context);

  loop::Builder& builder() { return builder_; }
  Workload& work() { return source_.work; }
  bool is_gpu() const { return is_gpu_; }
  bool Computes(const Node& root) const { return members_.contains(&root); }
  bool MayOverwrite(const Node& root) const {
    return context_.residences[root.id].may_be_overwritten;
  }
  Source Finish();

  // The root's buffer, or the scratch row that it was given.
  Reg MemoryOf(const Node& root);
  // On a GPU this is shared memory, whose size must be constant.
  Reg AllocateScratch(const Dim& bytes);
  void GiveScratchRow(const Node& root, const Dim& elements);
  // The number that Builder::Fail takes.
  int AddCheck(std::string message);
  // A number that the kernel takes as an argument, so that kernels which differ only in it are
  // equal.
  Reg Parameter(const Dim& value);

  void Bind(const Dim& variable, Reg value);
  // Changes the value of a variable that is bound, but not its depth.
  void Rebind(const Dim& variable, Reg value);
  // Grows from outer loops to inner ones. A graph's symbol has 0.
  int DepthOf(const Atom& symbol) const;
  // The scalar value of a symbol or a bound variable.
  Reg ValueOf(const Atom& symbol);
  Reg ValueOf(const Dim& dim);

  // Gives each thread its tiles, which are the trips of these loops.
  void ForEachTile(const Loops& loops, absl::FunctionRef<void()> body);
  void ForEach(absl::Span<const Loop> loops, absl::FunctionRef<void()> body);
  // Writes the body for each trip. The extents are constants.
  void Unrolled(absl::Span<const Loop> loops, absl::FunctionRef<void()> body);
  // Runs part of a loop, `lanes` points at a time. `begin` is a multiple of `lanes`, and so is
  // `end` unless it is the extent.
  void ForEachVector(const Loop& loop, Reg begin, Reg end, int lanes,
                     absl::FunctionRef<void(const Lanes&)> body);
  // Binds the loop to the vector that starts at `first`, a multiple of `lanes` below its extent.
  // A loop with no variable gets one lane.
  Lanes BindVector(const Loop& loop, Reg first, int lanes);

  // The values of this kernel's roots that are in registers at the point being written.
  absl::flat_hash_map<const Node*, Reg> in_registers;
  // The loads that the schedule has made in a way of its own, for that point.
  absl::flat_hash_map<const Formula*, Reg> loaded;
  // The stores whose whole vectors go past the cache.
  absl::flat_hash_set<const Formula*> uncached;

 private:
  struct Bound {
    Reg value;
    int depth = 0;
  };

  const Context& context_;
  const bool is_gpu_;
  loop::Builder builder_;
  Source source_;
  absl::flat_hash_set<const Node*> members_;
  absl::flat_hash_map<const Node*, Reg> memory_;
  absl::flat_hash_map<std::string, Bound> variables_;
  int depth_ = 0;
};

// int32 if that is wide enough for EmitDim, and else int64.
DType NarrowestFor(const Dim& dim);

// Computes a dim in int32 or int64, from symbols that may be vectors.
Reg EmitDim(loop::Builder& builder, const Dim& dim, DType dtype,
            absl::FunctionRef<Reg(const Atom&)> value_of);

}  // namespace rondel::kernel
