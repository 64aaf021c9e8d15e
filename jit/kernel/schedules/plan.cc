#include "jit/kernel/schedules/plan.h"

#include "absl/algorithm/container.h"
#include "jit/kernel/schedules/gpu/schedules.h"
#include "jit/kernel/schedules/schedules.h"

namespace rondel::kernel {

Shape DomainOf(const Node& root) {
  Shape domain = root.type().shape;
  switch (root.opcode()) {
    case Opcode::kScatter:
      return root.operand(1).shape();
    case Opcode::kArgSort:
      return root.operand(0).shape();
    case Opcode::kReduce:
      for (const int64_t axis : root.ints()) domain.push_back(root.operand(0).shape()[axis]);
      return domain;
    case Opcode::kSegmentReduce:
      domain.push_back(root.operand(0).dim(0));
      return domain;
    case Opcode::kPackedMatMul:
    case Opcode::kTiledMatMul:
      domain.push_back(root.operand(0).dim(-1));
      return domain;
    default:
      return domain;
  }
}

Source Write(const Plan& plan, const Context& context) {
  switch (plan.head().opcode()) {
    case Opcode::kPackedMatMul:
      return WriteMatMul(plan, context);
    case Opcode::kWinogradConv:
      return WriteWinogradConv(plan, context);
    case Opcode::kArgSort:
      return WriteSort(plan, context);
    case Opcode::kTiledMatMul:
      return gpu::WriteMatMul(plan, context);
    case Opcode::kAttention:
      if (!IsGpu(plan.device)) return WriteAttention(plan, context);
      return gpu::HasFewQueries(plan.head()) ? gpu::WriteAttentionByQuery(plan, context)
                                             : gpu::WriteTiledAttention(plan, context);
    case Opcode::kMergeRuns:
      return gpu::WriteMergeRuns(plan, context);
    default:
      return IsGpu(plan.device) ? gpu::WriteRows(plan, context) : WriteRows(plan, context);
  }
}

std::vector<const Node*> MembersToStore(const Plan& plan, const Context& context) {
  return IsGpu(plan.device) ? gpu::MembersToStore(plan, context) : std::vector<const Node*>();
}

}  // namespace rondel::kernel
