#include "absl/algorithm/container.h"
#include "jit/passes/match.h"
#include "jit/passes/passes.h"

namespace rondel {

Graph RecognizeComposites(const Graph& graph) {
  const auto is_telltale = [](const Value& x) {
    return x->opcode() == Opcode::kReduce || x->opcode() == Opcode::kAttention ||
           match::IsMap(x, ScalarOp::kErf) || match::IsMap(x, ScalarOp::kTanh);
  };
  if (absl::c_none_of(graph.nodes(), is_telltale)) return graph;
  return RecognizeGelu(RecognizeNorms(GroupRepeatedHeads(RecognizeAttention(Simplify(graph)))));
}

}  // namespace rondel
