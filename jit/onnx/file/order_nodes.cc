#include "jit/onnx/file/order_nodes.h"

#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

constexpr int kGiven = -1;

void ForEachRead(const NodeDef& node, absl::FunctionRef<void(const std::string&)> visit) {
  for (const std::string& name : node.inputs) {
    if (!name.empty()) visit(name);
  }
  for (const Attribute& attribute : node.attributes) {
    const auto* graph = std::get_if<std::shared_ptr<const GraphDef>>(&attribute.value);
    if (graph == nullptr) continue;
    for (const std::string& name : (*graph)->captures) visit(name);
  }
}

// The index of the node that defines each name, or kGiven.
absl::StatusOr<absl::flat_hash_map<std::string, int>> Definitions(
    const GraphDef& graph, const absl::flat_hash_set<std::string>& initializers) {
  absl::flat_hash_map<std::string, int> definitions;
  absl::Status status;
  const auto define = [&](const std::string& name, int node) {
    if (name.empty() || definitions.try_emplace(name, node).second) return;
    status.Update(ValueError("'", name, "' is defined twice"));
  };
  for (const std::string& name : graph.inputs) define(name, kGiven);
  for (const std::string& name : initializers) definitions.try_emplace(name, kGiven);
  for (int node = 0; node < std::ssize(graph.nodes); ++node) {
    for (const std::string& name : graph.nodes[node].outputs) define(name, node);
  }
  RD_RETURN_IF_ERROR(status);
  return definitions;
}

}  // namespace

absl::StatusOr<absl::flat_hash_set<std::string>> OrderNodes(
    GraphDef& graph, const absl::flat_hash_set<std::string>& initializers) {
  RD_ASSIGN_OR_RETURN(const auto definitions, Definitions(graph, initializers));
  absl::flat_hash_set<std::string> needed;
  std::vector<int> live;
  std::vector<bool> is_live(graph.nodes.size());
  const auto need = [&](const std::string& name) {
    const auto found = definitions.find(name);
    const bool is_new = needed.insert(name).second;
    if (found == definitions.end()) {
      if (is_new) graph.captures.push_back(name);
      return kGiven;
    }
    if (found->second != kGiven && !is_live[found->second]) {
      is_live[found->second] = true;
      live.push_back(found->second);
    }
    return found->second;
  };
  for (const std::string& name : graph.outputs) need(name);

  std::vector<std::vector<int>> readers(graph.nodes.size());
  std::vector<int> waiting(graph.nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (size_t i = 0; i < live.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
    const int node = live[i];
    ForEachRead(graph.nodes[node], [&](const std::string& name) {
      const int source = need(name);
      if (source == kGiven) return;
      readers[source].push_back(node);
      ++waiting[node];
    });
    if (waiting[node] == 0) ready.push(node);
  }

  std::vector<NodeDef> ordered;
  while (!ready.empty()) {
    const int node = ready.top();
    ready.pop();
    for (const int reader : readers[node]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
    for (std::string& name : ordered.emplace_back(std::move(graph.nodes[node])).outputs) {
      if (!needed.contains(name)) name.clear();
    }
  }
  if (ordered.size() != live.size()) return ValueError("the graph has a cycle");
  graph.nodes = std::move(ordered);
  absl::erase_if(needed, [&](const std::string& name) { return !initializers.contains(name); });
  return needed;
}

}  // namespace rondel::onnx
