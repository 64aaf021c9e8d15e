// For tests: how far the compiled math functions are from libm at a higher precision.
#pragma once

#include <cstdint>
#include <vector>

#include "jit/kernel/math/compiled_op.h"

namespace rondel::math {

// The ops whose results may differ from the interpreter's.
std::vector<ScalarOp> MathFunctions();

struct WorstCase {
  double ulps = 0;  // Infinite if a NaN or a sign is wrong.
  double first_operand = 0;
  double last_operand = 0;
};

// For float32 or float64. Seeded draws from all bit patterns, from everyday magnitudes and from
// where the functions are hard.
WorstCase MeasureSamples(const OpVariant& variant, int64_t count);

// For float32 functions of one operand: every `stride`-th bit pattern.
WorstCase MeasureSweep(const OpVariant& variant, int64_t stride);

}  // namespace rondel::math
