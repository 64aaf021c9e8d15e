#pragma once

#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "jit/onnx/file/model.h"

namespace rondel::onnx {

// Drops the nodes and the nodes' outputs that the graph's outputs do not need, sorts the rest as
// little as it must, and lists the captures. Returns the initializers that are needed.
absl::StatusOr<absl::flat_hash_set<std::string>> OrderNodes(
    GraphDef& graph, const absl::flat_hash_set<std::string>& initializers);

}  // namespace rondel::onnx
