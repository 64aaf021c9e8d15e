#include "jit/codegen/cpu/x86_compiler.h"

#include "jit/codegen/cpu/link_image.h"
#include "jit/codegen/cpu/masked_ternlog.h"
#include "jit/codegen/cpu/x86_target.h"
#include "jit/codegen/dump.h"
#include "jit/codegen/lower.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/ScopedPrinter.h"
#include "runtime/errors.h"

namespace rondel::codegen {

// Without the tuning flag, AVX2's gathers become a branch for each lane.
X86Compiler::X86Compiler(CpuLevel level)
    : level_(level), emitter_({"x86_64-unknown-linux-gnu", NameOf(level), "+fast-gather"}) {}

absl::StatusOr<std::string> X86Compiler::EmitKernel(const loop::Kernel& kernel, Output output) {
  RD_ASSIGN_OR_RETURN(std::string object, EmitAt(level_, kernel, Output::kObject));
  // Code that may be wrong gives way to AVX2, which has no such instruction.
  const CpuLevel level = MayHaveMaskedTernlog(object) ? CpuLevel::kV3 : level_;
  if (level == level_ && output == Output::kObject) return object;
  return EmitAt(level, kernel, output);
}

absl::StatusOr<std::string> X86Compiler::EmitAt(CpuLevel level, const loop::Kernel& kernel,
                                                Output output) {
  const X86Target target(level);
  absl::Status dumped;
  const auto fill = [&](llvm::Module& module) {
    LowerKernel(kernel, target, module);
    dumped = DumpCpuKernel(kernel, [&] { return llvm::to_string(module); });
  };
  absl::StatusOr<std::string> emitted = emitter_.Emit(fill, output);
  RD_RETURN_IF_ERROR(dumped);
  return emitted;
}

absl::StatusOr<CodeImage> X86Compiler::Compile(const loop::Kernel& kernel) {
  RD_ASSIGN_OR_RETURN(const std::string object, EmitKernel(kernel, Output::kObject));
  return LinkImage(object);
}

absl::StatusOr<std::string> X86Compiler::Assembly(const loop::Kernel& kernel) {
  return EmitKernel(kernel, Output::kAssembly);
}

}  // namespace rondel::codegen
