// Lowers loads, stores, gathers and scatters for x86.
#pragma once

#include "jit/codegen/cpu/x86_target.h"

namespace rondel::codegen {

llvm::Value* LowerRead(IrBuilder& ir, const X86Target& target, Access access);
void LowerWrite(IrBuilder& ir, const X86Target& target, const Access& access, llvm::Value* value);

void LowerUncachedWrite(IrBuilder& ir, llvm::Value* pointer, llvm::Value* vector);
// Such writes are not ordered with later ones. If the finished function has any, this orders them
// before each of its returns.
void FenceUncachedWrites(llvm::Function& function);

}  // namespace rondel::codegen
