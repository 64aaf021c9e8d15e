// The operators that compute on elements. Each file has a list of its own.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "jit/onnx/operator.h"

namespace rondel::onnx {

absl::Span<const Operator> ActivationOperators();
absl::Span<const Operator> AttentionOperators();
absl::Span<const Operator> ConvolutionOperators();
absl::Span<const Operator> EinsumOperators();
absl::Span<const Operator> ElementwiseOperators();
absl::Span<const Operator> IndexingOperators();
absl::Span<const Operator> LayoutOperators();
absl::Span<const Operator> LossOperators();
absl::Span<const Operator> MatrixOperators();
absl::Span<const Operator> NormalizationOperators();
absl::Span<const Operator> PoolingOperators();
absl::Span<const Operator> QuantizationOperators();
absl::Span<const Operator> RandomOperators();
absl::Span<const Operator> RecurrentOperators();
absl::Span<const Operator> ReductionOperators();
absl::Span<const Operator> ResizeOperators();
absl::Span<const Operator> SamplingOperators();
absl::Span<const Operator> SignalOperators();

// All of the lists above.
std::vector<absl::Span<const Operator>> NumericOperators();

}  // namespace rondel::onnx
