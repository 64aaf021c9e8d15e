#include "jit/schedule/hoist.h"

#include <algorithm>

#include "absl/algorithm/container.h"

namespace rondel {
namespace {

// What is kept may have this many times the elements of its weights, plus a fixed allowance.
constexpr int64_t kMaxGrowth = 8;
constexpr int64_t kAllowance = 1 << 16;

bool IsStatic(const Node& node) {
  return absl::c_all_of(node.type().shape, std::mem_fn(&Dim::is_constant)) &&
         absl::c_all_of(node.dims(), std::mem_fn(&Dim::is_constant));
}

// The nodes whose one user is a reduction, into which they are inlined.
std::vector<bool> FindOnlyReduced(const Graph& graph) {
  std::vector<bool> is_used(graph.size());
  std::vector<bool> is_only_reduced(graph.size());
  for (const Graph::Output& output : graph.outputs()) is_used[output.value->id] = true;
  for (const Value& value : graph.nodes()) {
    for (const Value& operand : value->operands()) {
      is_only_reduced[operand->id] = !is_used[operand->id] && value->opcode() == Opcode::kReduce;
      is_used[operand->id] = true;
    }
  }
  return is_only_reduced;
}

}  // namespace

std::vector<Hoisting> FindHoistable(const Graph& graph) {
  const std::vector<bool> is_only_reduced = FindOnlyReduced(graph);
  std::vector<Hoisting> hoisting(graph.size(), Hoisting::kNever);
  std::vector<int64_t> weight_elements(graph.size());
  for (const Value& value : graph.nodes()) {
    const int id = value->id;
    const Opcode opcode = value->opcode();
    const auto never = [&](const Value& operand) {
      return hoisting[operand->id] == Hoisting::kNever;
    };
    if (opcode == Opcode::kCheck || HasRegions(opcode) || !IsStatic(*value.node()) ||
        absl::c_any_of(value->operands(), never)) {
      continue;
    }
    const int64_t count = ElementCount(value.shape()).constant();
    if (opcode == Opcode::kParameter) {
      if (graph.inputs()[id].is_weight) hoisting[id] = Hoisting::kWorthwhile;
      weight_elements[id] = count;
      continue;
    }
    Hoisting best = Hoisting::kPossible;
    for (const Value& operand : value->operands()) {
      best = std::max(best, hoisting[operand->id]);
      weight_elements[id] =
          std::min(weight_elements[id] + weight_elements[operand->id], kMaxElements);
    }
    const bool takes_no_memory = IsSource(opcode) || IsView(opcode) || opcode == Opcode::kScatter ||
                                 (opcode == Opcode::kMap && is_only_reduced[id]);
    if (takes_no_memory || count <= kMaxGrowth * weight_elements[id] + kAllowance)
      hoisting[id] = best;
  }
  return hoisting;
}

}  // namespace rondel
