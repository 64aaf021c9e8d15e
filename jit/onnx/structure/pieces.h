// Cutting and joining, as several operators do it.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "jit/onnx/operator.h"

namespace rondel::onnx {

// The sizes must add up to the axis's.
absl::StatusOr<std::vector<Value>> Cut(NodeContext& n, const Value& x, int axis,
                                       const std::vector<Dim>& sizes);

// x without the axis, at an index that may count from the end.
absl::StatusOr<Value> Indexed(NodeContext& n, const Value& x, int axis, const Dim& index);

}  // namespace rondel::onnx
