// Powers and roots of two operands, with C's special cases.
#pragma once

#include "jit/kernel/math/floats.h"

namespace rondel::math {

// For integers too.
Reg Pow(Reg base, Reg exponent);
Reg Hypot(Reg a, Reg b);

}  // namespace rondel::math
