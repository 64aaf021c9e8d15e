#include "jit/onnx/numeric/operators.h"

namespace rondel::onnx {

std::vector<absl::Span<const Operator>> NumericOperators() {
  return {ActivationOperators(),    AttentionOperators(),   ConvolutionOperators(),
          EinsumOperators(),        ElementwiseOperators(), IndexingOperators(),
          LayoutOperators(),        LossOperators(),        MatrixOperators(),
          NormalizationOperators(), PoolingOperators(),     QuantizationOperators(),
          RandomOperators(),        RecurrentOperators(),   ReductionOperators(),
          ResizeOperators(),        SamplingOperators(),    SignalOperators()};
}

}  // namespace rondel::onnx
