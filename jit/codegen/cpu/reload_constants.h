#pragma once

#include "llvm/IR/Function.h"

namespace rondel::codegen {

// Has each block load the constants of its float arithmetic where it first needs them, if that
// arithmetic is on vectors of at least `least_bits`. LLVM would hoist a polynomial's coefficients
// out of the loop, and then, short of registers, spill and run the vector's parts one by one.
void ReloadConstants(llvm::Function& function, unsigned least_bits);

}  // namespace rondel::codegen
