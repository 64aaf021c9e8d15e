// The exponential and the functions made from it.
#pragma once

#include "jit/kernel/math/floats.h"
#include "jit/kernel/math/pair.h"

namespace rondel::math {

Reg Exp(Reg x);
// For x that is not above zero. In float32 that saves a clamp, a term and a product.
Reg Decay(Reg x);
// For float64. Little but the last rounding adds to the error.
Reg PreciseExp(Pair x);
Reg Expm1(Reg x);
Reg Sinh(Reg x);
Reg Cosh(Reg x);
Reg Tanh(Reg x);
Reg Erf(Reg x);

}  // namespace rondel::math
