#pragma once

#include "jit/codegen/target.h"
#include "runtime/cpu/cpu_level.h"

namespace rondel::codegen {

class X86Target final : public Target {
 public:
  explicit X86Target(CpuLevel level) : has_avx512_(level == CpuLevel::kV4) {}

  bool CanMask(loop::Opcode access, int element_bytes) const override;
  llvm::Value* MaskForLoad(IrBuilder& ir, llvm::Value* mask) const override;
  llvm::Value* RoundToFloat16(IrBuilder& ir, llvm::Value* floats) const override;

  void SetAttributes(llvm::Function& function) const;

 private:
  bool has_avx512_;
};

}  // namespace rondel::codegen
