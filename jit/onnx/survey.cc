#include "jit/onnx/survey.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "jit/onnx/limits.h"
#include "jit/onnx/table.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

class Surveyor {
 public:
  explicit Surveyor(const Model& model) : model_(model) {}

  absl::StatusOr<std::vector<MissingOperator>> Run() && {
    RD_RETURN_IF_ERROR(Visit(model_.graph, nullptr, 0).status());
    std::vector<MissingOperator> list;
    list.reserve(missing_.size());
    for (auto& [op, entry] : missing_) list.push_back(std::move(entry));
    return list;
  }

 private:
  // These give the number of nodes that there are once every call is expanded.

  absl::StatusOr<int64_t> Visit(const GraphDef& graph, const FunctionDef* function, int depth) {
    if (depth > kMaxNesting) {
      return ValueError("the model nests deeper than the limit of ", kMaxNesting);
    }
    int64_t total = 0;
    for (const NodeDef& node : graph.nodes) {
      RD_ASSIGN_OR_RETURN(const int64_t own, VisitOperator(node, function, depth));
      RD_ASSIGN_OR_RETURN(const int64_t inside, VisitSubgraphs(node.attributes, function, depth));
      total += own + inside;
      if (total > kMaxNodes) {
        return ValueError("the model's functions expand to over the limit of ", kMaxNodes,
                          " nodes");
      }
    }
    return total;
  }

  absl::StatusOr<int64_t> VisitSubgraphs(absl::Span<const Attribute> attributes,
                                         const FunctionDef* function, int depth) {
    int64_t total = 0;
    for (const Attribute& attribute : attributes) {
      const auto* graph = std::get_if<std::shared_ptr<const GraphDef>>(&attribute.value);
      if (graph == nullptr) continue;
      RD_ASSIGN_OR_RETURN(const int64_t count, Visit(**graph, function, depth + 1));
      total += count;
    }
    return total;
  }

  absl::StatusOr<int64_t> VisitOperator(const NodeDef& node, const FunctionDef* function,
                                        int depth) {
    if (const auto callee = model_.functions.find(node.op); callee != model_.functions.end()) {
      return VisitFunction(node.op, callee->second, depth);
    }
    const absl::StatusOr<int> opset = OpsetOf(node, function, model_);
    if (!opset.ok() && node.domain.empty()) return opset.status();
    const absl::StatusOr<const Row*> row = FindRow(node.op, node.domain, opset.value_or(1));
    if (!row.ok()) {
      const MissingOperator first = {node.op, 0, std::string(row.status().message())};
      ++missing_.try_emplace(node.op, first).first->second.count;
    }
    return 1;
  }

  absl::StatusOr<int64_t> VisitFunction(const std::string& op, const FunctionDef& function,
                                        int depth) {
    if (const auto [entry, is_new] = sizes_.try_emplace(&function); !is_new) {
      if (entry->second) return *entry->second;
      return ValueError("function ", op, " calls itself");
    }
    RD_ASSIGN_OR_RETURN(const int64_t body, Visit(function.body, &function, depth + 1));
    RD_ASSIGN_OR_RETURN(const int64_t rest, VisitSubgraphs(function.defaults, &function, depth));
    return sizes_[&function].emplace(1 + body + rest);
  }

  const Model& model_;
  std::map<std::string, MissingOperator> missing_;
  // Nothing while the function is being visited.
  absl::flat_hash_map<const FunctionDef*, std::optional<int64_t>> sizes_;
};

}  // namespace

absl::StatusOr<std::vector<MissingOperator>> Survey(const Model& model) {
  return Surveyor(model).Run();
}

absl::Status Refusal(absl::Span<const MissingOperator> missing) {
  if (missing.empty()) return absl::OkStatus();
  // A message has a limited length, so operators share a reason.
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [op, count, reason] : missing) {
    by_reason[reason].push_back(absl::StrCat(op, " (", count, ")"));
  }
  const auto append = [](std::string* out, const auto& group) {
    absl::StrAppend(out, absl::StrJoin(group.second, ", "), ": ", group.first);
  };
  return UnsupportedError("unsupported operators, with their counts: ",
                          absl::StrJoin(by_reason, "; ", append));
}

absl::StatusOr<int> OpsetOf(const NodeDef& node, const FunctionDef* function, const Model& model) {
  for (const Opsets* opsets : {function != nullptr ? &function->opsets : nullptr, &model.opsets}) {
    if (opsets != nullptr && opsets->contains(node.domain)) return opsets->at(node.domain);
  }
  return ValueError("the model imports no opset for ", node.op);
}

}  // namespace rondel::onnx
