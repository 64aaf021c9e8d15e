// Lowers what the loop IR does to each lane.
#pragma once

#include "jit/codegen/target.h"

namespace rondel::codegen {

// `dtype` is that of the last operand.
llvm::Value* LowerPrimitive(IrBuilder& ir, loop::Primitive primitive, DType dtype,
                            llvm::ArrayRef<llvm::Value*> operands);

llvm::Value* LowerConvert(IrBuilder& ir, const Target& target, llvm::Value* x, DType from,
                          DType to);

}  // namespace rondel::codegen
