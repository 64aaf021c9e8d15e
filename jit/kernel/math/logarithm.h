// Logarithms and the functions made from them.
#pragma once

#include "jit/kernel/math/floats.h"
#include "jit/kernel/math/pair.h"

namespace rondel::math {

Reg Log(Reg x);
// For float64, to about 63 bits. The low part means nothing unless the high one is finite.
Pair PreciseLog(Reg x);
Reg Log1p(Reg x);
Reg Log2(Reg x);
Reg Log10(Reg x);
Reg Asinh(Reg x);
Reg Acosh(Reg x);
Reg Atanh(Reg x);

}  // namespace rondel::math
