#pragma once

#include "jit/kernel/loop_ir.h"

namespace rondel::loop {

// Drops what no store, prefetch or failure needs, moves arithmetic into the one branch that uses
// it, and numbers the rest in reading order. Operands must have lower numbers than their users.
Kernel Compact(Kernel draft);

}  // namespace rondel::loop
