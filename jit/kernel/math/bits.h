// Ops on the bits of integers, as ScalarOp defines them.
#pragma once

#include "jit/kernel/builder.h"

namespace rondel::math {

loop::Reg ShiftLeft(loop::Reg x, loop::Reg count);
loop::Reg ShiftRight(loop::Reg x, loop::Reg count);
loop::Reg Threefry(loop::Reg key, loop::Reg counter);

}  // namespace rondel::math
