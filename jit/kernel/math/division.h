#pragma once

#include "jit/kernel/builder.h"

namespace rondel::math {

struct Division {
  loop::Reg quotient;
  loop::Reg remainder;
};

// NumPy's floor division, for integers, float32 and float64.
Division DivideFlooring(loop::Reg a, loop::Reg b);

}  // namespace rondel::math
