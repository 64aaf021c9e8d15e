#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "jit/kernel/loop_ir.h"

namespace rondel::loop {

// A kernel being written, with its stack of open blocks. It decides where each instruction goes.
class Draft {
 public:
  enum class Placement : uint8_t {
    kHere,      // At the end of the innermost open block.
    kGuarded,   // Once, as far out as it can go and still run only when it would have run here.
    kAnywhere,  // Once, in the outermost block that has its operands.
  };

  Draft();

  // The reference lasts until the next instruction is added.
  const Instruction& at(int id) const { return kernel_.instructions[id]; }

  // Returns the instruction's number.
  int Add(Instruction instruction, Placement placement);

  // Adds an instruction with `count` blocks, each written by `fill(instruction, position)`. What is
  // hoisted out of them lands before it.
  void AddNested(Instruction instruction, int count, bool always_runs,
                 absl::FunctionRef<void(int, int)> fill);

  // Notes that what follows may be skipped: in the innermost block, or in every open block.
  void MayLeaveBlock();
  void MayLeaveKernel();

  Kernel Take() &&;

 private:
  struct Frame {
    int block;
    int guard;  // The least depth to which a guarded instruction may rise from here.
  };

  int Define(Instruction instruction, int block);
  int Depth() const { return static_cast<int>(open_.size()) - 1; }

  Kernel kernel_;
  std::vector<Frame> open_;
  std::vector<int> scope_;  // By instruction: the block that may use it.
  std::vector<int> depth_;  // By block: its place in `open_`, or -1 once closed.
  absl::flat_hash_map<Instruction, int> known_;
};

}  // namespace rondel::loop
