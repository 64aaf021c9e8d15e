#include "jit/graph/build.h"
#include "jit/passes/lower.h"
#include "jit/passes/passes.h"

namespace rondel {

Graph LowerGpuScatters(const Graph& graph) {
  return LowerOnGpus(
      graph, Opcode::kScatter, [](const Node& node, absl::Span<const Value> operands) {
        const Dim count = ElementCount(operands[1].shape());
        if (node.ints()[0] != 0 || count.Bounds().max <= 1) return Value();
        // The sort is stable, so of equal positions the last stays last.
        const Value skip = build::Integer(DType::kInt64, -1);
        const Value positions = build::Reshape(
            operands.size() > 3 ? build::Select(operands[3], operands[1], skip) : operands[1],
            {count});
        const Value order = build::ArgSort(positions, count);
        const Value sorted = build::Gather(positions, order, 0);
        const Value next = build::SliceAxis(build::Pad(sorted, skip, {0}, {1}), 0, 1, count);
        return Value({.opcode = Opcode::kScatter, .type = node.type(), .ints = {2}},
                     {operands[0], build::Select(sorted == next, skip, sorted),
                      build::Gather(build::Reshape(operands[2], {count}), order, 0)});
      });
}

}  // namespace rondel
