#pragma once

#include "absl/types/span.h"
#include "jit/graph/scalar_op.h"
#include "jit/kernel/builder.h"
#include "runtime/dtype.h"

namespace rondel {

// Writes the instructions for one op, inline. Operands may mix scalars and vectors of one lane
// count, and the result is a scalar if they all are. No operand can make the code trap or hang, so
// lanes that are masked off may hold anything.
loop::Reg EmitScalarOp(ScalarOp op, DType result, absl::Span<const loop::Reg> operands);

// The exponential of a float32 or a float64 that is not above zero, which takes less work.
loop::Reg EmitDecay(loop::Reg x);

}  // namespace rondel
