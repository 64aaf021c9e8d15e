// Lowers loads, stores, gathers and scatters.
#pragma once

#include "jit/codegen/target.h"

namespace rondel::codegen {

struct Access {
  loop::Opcode opcode;
  loop::Type type;  // Of the data.
  llvm::Value* pointer;
  llvm::Value* offsets;  // Null if the lanes are adjacent.
  llvm::Value* mask;     // Null if every lane is on.
};

llvm::Value* LowerRead(IrBuilder& ir, const Target& target, Access access);
void LowerWrite(IrBuilder& ir, const Target& target, Access access, llvm::Value* value);

}  // namespace rondel::codegen
