#include "jit/codegen/cpu/reload_constants.h"

#include "jit/codegen/target.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

namespace rondel::codegen {
namespace {

// The others keep their constants, since LLVM finds cheaper forms of them.
bool IsPlainArithmetic(const llvm::Instruction& x) {
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&x))
    return call->getIntrinsicID() == llvm::Intrinsic::fma;
  return x.getOpcode() == llvm::Instruction::FAdd || x.getOpcode() == llvm::Instruction::FSub ||
         x.getOpcode() == llvm::Instruction::FMul;
}

llvm::Value* LoadBefore(llvm::Instruction& user, llvm::Constant& vector) {
  llvm::Constant* element = vector.getSplatValue();
  auto* place = new llvm::GlobalVariable(*user.getModule(), element->getType(), /*isConstant=*/true,
                                         llvm::GlobalValue::PrivateLinkage, element);
  IrBuilder ir(&user);
  // Nothing moves a volatile load.
  return ir.CreateVectorSplat(LanesOf(&vector),
                              ir.CreateLoad(element->getType(), place, /*isVolatile=*/true));
}

}  // namespace

void ReloadConstants(llvm::Function& function, unsigned least_bits) {
  for (llvm::BasicBlock& block : function) {
    llvm::DenseMap<llvm::Constant*, llvm::Value*> loaded;
    for (llvm::Instruction& x : block) {
      if (!IsPlainArithmetic(x)) continue;
      for (llvm::Use& operand : x.operands()) {
        auto* constant = llvm::dyn_cast<llvm::Constant>(operand);
        if (constant == nullptr || !constant->getType()->isFPOrFPVectorTy() ||
            constant->getType()->getPrimitiveSizeInBits() < least_bits || constant->isNullValue() ||
            constant->getSplatValue() == nullptr) {
          continue;
        }
        llvm::Value*& value = loaded[constant];
        if (value == nullptr) value = LoadBefore(x, *constant);
        operand.set(value);
      }
    }
  }
}

}  // namespace rondel::codegen
