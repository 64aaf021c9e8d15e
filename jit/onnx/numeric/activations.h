// The activations that the recurrent operators may name.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "jit/onnx/operator.h"

namespace rondel::onnx {

// Takes float32 or float64.
using Activation = std::function<Value(const Value&)>;

// Those that the node's attributes describe. There must be as many as there are defaults.
absl::StatusOr<std::vector<Activation>> ReadActivations(NodeContext& n,
                                                        const std::vector<std::string>& defaults);

}  // namespace rondel::onnx
