// What can be said of a model before any of it is traced.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "jit/onnx/file/model.h"

namespace rondel::onnx {

struct MissingOperator {
  std::string op;
  // The nodes in the file that use it, in subgraphs and functions too.
  int64_t count;
  std::string reason;
};

// In order of name. An error if functions call themselves, or expand or nest past the limits.
absl::StatusOr<std::vector<MissingOperator>> Survey(const Model& model);

// One error that lists them all, if there are any.
absl::Status Refusal(absl::Span<const MissingOperator> missing);

// The version that a node has, inside a function or, if that is null, outside any.
absl::StatusOr<int> OpsetOf(const NodeDef& node, const FunctionDef* function, const Model& model);

}  // namespace rondel::onnx
