// The circular functions and their inverses.
#pragma once

#include "jit/kernel/math/floats.h"

namespace rondel::math {

Reg Sin(Reg x);
Reg Cos(Reg x);
Reg Tan(Reg x);
Reg Asin(Reg x);
Reg Acos(Reg x);
Reg Atan(Reg x);
Reg Atan2(Reg y, Reg x);

}  // namespace rondel::math
