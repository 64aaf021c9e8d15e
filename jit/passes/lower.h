#pragma once

#include "absl/algorithm/container.h"
#include "jit/graph/graph.h"

namespace rondel {

// Applies the rule to the nodes with one opcode. Where it gives a null value, the node stays.
inline Graph Lower(const Graph& graph, Opcode opcode, Graph::Rule rule) {
  const auto matches = [&](const Value& value) { return value->opcode() == opcode; };
  if (absl::c_none_of(graph.nodes(), matches)) return graph;
  return graph.Rewrite([&](const Node& node, absl::Span<const Value> operands) {
    const Value lowered = node.opcode() == opcode ? rule(node, operands) : Value();
    return lowered ? lowered : Value(node.operation(), operands);
  });
}

}  // namespace rondel
