// The operators that compute on elements. Each file has a list of its own.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "jit/onnx/operator.h"

namespace rondel::onnx {

absl::Span<const Operator> ElementwiseOperators();

// All of the lists above.
std::vector<absl::Span<const Operator>> NumericOperators();

}  // namespace rondel::onnx
