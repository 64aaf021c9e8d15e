// The operators that shape, cut, join and steer tensors.
#pragma once

#include "absl/types/span.h"
#include "jit/onnx/table.h"

namespace rondel::onnx {

absl::Span<const StructureOperator> ShapeOperators();
absl::Span<const StructureOperator> SlicingOperators();
absl::Span<const StructureOperator> ControlFlowOperators();
absl::Span<const StructureOperator> SequenceOperators();

}  // namespace rondel::onnx
