// What the scheduler asks of one kernel, and what it gets back.
#pragma once

#include <string>
#include <vector>

#include "jit/graph/node.h"
#include "jit/kernel/loop_ir.h"
#include "jit/kernel/schedules/machine.h"
#include "runtime/executable.h"

namespace rondel::kernel {

// Where a node's value exists. Indexed by Node::id.
struct Residence {
  // It is an input, or a kernel computes each element once. Any other node is inlined into its
  // users.
  bool is_root = false;
  // It has a buffer. Other roots live and die inside one kernel.
  bool is_stored = false;
  // Its buffer may be the same memory as one that a kernel writes.
  bool may_be_overwritten = false;
};

// One sweep over a row. A member may read an earlier member at its own position, and the members of
// earlier passes anywhere in the row.
struct Pass {
  Shape inner;
  std::vector<Value> members;
};

// For each row, that is each index of `outer`, the passes run in order. A member's domain has as
// many points as `outer` and its pass's `inner` together, in the same order.
//
// A matrix product is the first member of the only pass, and the other members are its epilogue.
// A scatter or a sort is alone.
struct Plan {
  const Node& head() const { return *passes.front().members.front().node(); }

  Shape outer;
  std::vector<Pass> passes;
  Device device = Device::kCpu;
};

// The points at which a root reads its operands: its own axes, then those that it sums over.
Shape DomainOf(const Node& root);

// Whether it gives one value for a whole row.
constexpr bool IsReduction(Opcode opcode) {
  return opcode == Opcode::kReduce || opcode == Opcode::kSegmentReduce;
}
// Whether the other members of its kernel are its epilogue.
constexpr bool IsProduct(Opcode opcode) {
  return opcode == Opcode::kPackedMatMul || opcode == Opcode::kTiledMatMul ||
         opcode == Opcode::kWinogradConv || opcode == Opcode::kAttention;
}
// Whether it needs its row one element at a time, in order.
constexpr bool IsSequential(Opcode opcode) {
  return opcode == Opcode::kScan || opcode == Opcode::kSegmentReduce;
}

struct Source {
  loop::Kernel code;
  std::vector<const Node*> buffers;
  Workload work;
};

struct Context {
  Machine machine;
  absl::Span<const Residence> residences;
};

// The members that the schedule needs in buffers, though no other kernel reads them.
std::vector<const Node*> MembersToStore(const Plan& plan, const Context& context);

// Picks the schedule for the plan, and writes its kernel.
Source Write(const Plan& plan, const Context& context);

}  // namespace rondel::kernel
