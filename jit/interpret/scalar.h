#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "jit/graph/scalar_op.h"
#include "runtime/dtype.h"

namespace rondel {

// The reference result of an op, on bit patterns. `operand` is the dtype of the last operand, which
// the op must accept. Math functions run in libm at a higher precision and are then rounded.
uint64_t EvaluateScalar(ScalarOp op, DType operand, DType result,
                        absl::Span<const uint64_t> operands);

}  // namespace rondel
