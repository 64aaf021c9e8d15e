// What lowering to LLVM IR needs to know about a machine, and the pieces that all of it uses.
#pragma once

#include "jit/kernel/loop_ir.h"
#include "llvm/IR/IRBuilder.h"

namespace rondel::codegen {

using IrBuilder = llvm::IRBuilder<>;

class Target {
 public:
  virtual ~Target() = default;

  // Whether one instruction does this load, store, gather or scatter under a mask.
  virtual bool CanMask(loop::Opcode access, int element_bytes) const = 0;

  // The mask to give a masked load, which has the same lanes set.
  virtual llvm::Value* MaskForLoad(IrBuilder& ir, llvm::Value* mask) const = 0;

  // Rounds floats to the bits of float16s.
  virtual llvm::Value* RoundToFloat16(IrBuilder& ir, llvm::Value* floats) const = 0;
};

// A bool is an i1. A 16-bit float is an i16, so that LLVM finds no reason to call a helper.
inline llvm::Type* LlvmType(IrBuilder& ir, loop::Type type) {
  if (type.is_pointer) return ir.getPtrTy();
  llvm::Type* element = type.dtype == DType::kBool      ? ir.getInt1Ty()
                        : type.dtype == DType::kFloat32 ? ir.getFloatTy()
                        : type.dtype == DType::kFloat64 ? ir.getDoubleTy()
                                                        : ir.getIntNTy(8 * SizeOf(type.dtype));
  return type.lanes == 1 ? element : llvm::FixedVectorType::get(element, type.lanes);
}

inline int LanesOf(const llvm::Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector == nullptr ? 1 : static_cast<int>(vector->getNumElements());
}

// A block at the end of the function being written.
inline llvm::BasicBlock* NewBlock(IrBuilder& ir) {
  return llvm::BasicBlock::Create(ir.getContext(), "", ir.GetInsertBlock()->getParent());
}

// Moves `block` after what has been written, to keep reading order, and writes on there.
inline void ContinueIn(IrBuilder& ir, llvm::BasicBlock* block) {
  llvm::BasicBlock* last = &block->getParent()->back();
  if (block != last) block->moveAfter(last);
  ir.SetInsertPoint(block);
}

inline void Branch(IrBuilder& ir, llvm::Value* condition, llvm::function_ref<void()> then,
                   llvm::function_ref<void()> otherwise) {
  llvm::BasicBlock* then_block = NewBlock(ir);
  llvm::BasicBlock* otherwise_block = NewBlock(ir);
  llvm::BasicBlock* after = NewBlock(ir);
  ir.CreateCondBr(condition, then_block, otherwise_block);
  ContinueIn(ir, then_block);
  then();
  ir.CreateBr(after);
  ContinueIn(ir, otherwise_block);
  otherwise();
  ir.CreateBr(after);
  ContinueIn(ir, after);
}

// Stack space, reserved in the entry block.
inline llvm::AllocaInst* NewSlot(IrBuilder& ir, llvm::Type* type) {
  llvm::BasicBlock& entry = ir.GetInsertBlock()->getParent()->getEntryBlock();
  return IrBuilder(&entry, entry.begin()).CreateAlloca(type);
}

}  // namespace rondel::codegen
