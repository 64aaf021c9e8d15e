#include "jit/onnx/numeric/operators.h"

namespace rondel::onnx {

std::vector<absl::Span<const Operator>> NumericOperators() { return {ElementwiseOperators()}; }

}  // namespace rondel::onnx
