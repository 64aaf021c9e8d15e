// The operators that ONNX Runtime's optimiser, quantiser and model builder write into files.
#pragma once

#include "absl/types/span.h"
#include "jit/onnx/operator.h"

namespace rondel::onnx {

absl::Span<const Operator> FusedOperators();
absl::Span<const Operator> FusedAttentionOperators();

}  // namespace rondel::onnx
