#include "jit/graph/regions.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "jit/graph/build.h"
#include "runtime/access.h"

namespace rondel {

absl::Span<const Graph::Output> ResultsOf(const Operation& operation) {
  absl::Span<const Graph::Output> outputs = operation.regions.front()->outputs();
  if (operation.opcode == Opcode::kWhile || operation.opcode == Opcode::kKernel)
    outputs.remove_suffix(1);
  return outputs;
}

int RegionDepth(const Graph& graph) {
  int depth = 0;
  for (const Value& value : graph.nodes()) {
    for (const Region& region : value->operation().regions) {
      depth = std::max(depth, 1 + RegionDepth(*region));
    }
  }
  return depth;
}

namespace build {
namespace {

Region RegionOf(Graph graph) { return std::make_shared<const Graph>(std::move(graph)); }

}  // namespace

std::vector<Value> Results(Operation operation, absl::Span<const Value> operands) {
  const Value whole(std::move(operation), operands);
  std::vector<Value> results;
  for (const Graph::Output& output : ResultsOf(whole->operation())) {
    results.push_back(Value(
        {.opcode = Opcode::kResult, .type = output.value.type(), .ints = {std::ssize(results)}},
        {whole}));
  }
  return results;
}

std::vector<Value> Cond(Graph if_true, Graph if_false, std::vector<Value> inputs,
                        const Value& predicate) {
  inputs.push_back(predicate);
  return Results({.opcode = Opcode::kCond,
                  .type = NoElements(),
                  .regions = {RegionOf(std::move(if_true)), RegionOf(std::move(if_false))}},
                 inputs);
}

std::vector<Value> While(Graph body, std::vector<Value> inputs, const Value& predicate) {
  inputs.push_back(predicate);
  return Results(
      {.opcode = Opcode::kWhile, .type = NoElements(), .regions = {RegionOf(std::move(body))}},
      inputs);
}

std::vector<Value> Custom(std::string name, absl::string_view access,
                          absl::Span<const CustomArgument> arguments) {
  std::vector<Value> operands;
  std::vector<Graph::Input> inputs;
  std::vector<Graph::Output> outputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto& [type, value] = arguments[i];
    if (Writes(access[i])) {
      outputs.push_back({Value({Opcode::kUninitialized, type}, {}),
                         Reads(access[i]) ? static_cast<int>(inputs.size()) : -1});
    }
    if (!Reads(access[i])) continue;
    operands.push_back(value);
    inputs.push_back({Parameter(type)});
  }
  return Results({.opcode = Opcode::kCustom,
                  .type = NoElements(),
                  .ints = {access.begin(), access.end()},
                  .text = std::move(name),
                  .regions = {RegionOf(Graph(std::move(inputs), std::move(outputs)))}},
                 operands);
}

std::vector<Value> Inline(const Graph& graph, absl::Span<const Value> inputs) {
  std::vector<Value> values(inputs.begin(), inputs.end());
  std::vector<Value> operands;
  for (const Value& value : absl::MakeSpan(graph.nodes()).subspan(inputs.size())) {
    operands.clear();
    for (const Value& operand : value->operands()) operands.push_back(values[operand->id]);
    values.emplace_back(value->operation(), operands);
  }
  std::vector<Value> outputs;
  outputs.reserve(graph.outputs().size());
  for (const Graph::Output& output : graph.outputs()) outputs.push_back(values[output.value->id]);
  return outputs;
}

Value Moved(const Value& x, Device from, Device to) { return from == to ? x : Transfer(x, from); }

}  // namespace build
}  // namespace rondel
