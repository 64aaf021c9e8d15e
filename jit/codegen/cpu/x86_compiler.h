#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "jit/kernel/loop_ir.h"
#include "runtime/cpu/code_image.h"
#include "runtime/cpu/cpu_level.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace rondel::codegen {

// Compiles verified kernels, one at a time, on a thread with a large stack. What LLVM would print
// or abort on comes back as an InternalError, and a failed allocation as std::bad_alloc.
class X86Compiler {
 public:
  enum class Output : uint8_t { kObject, kAssembly };

  explicit X86Compiler(CpuLevel level);
  ~X86Compiler();

  absl::StatusOr<CodeImage> Compile(const loop::Kernel& kernel);
  absl::StatusOr<std::string> Assembly(const loop::Kernel& kernel);

  // Compiles the module that `fill` writes.
  absl::StatusOr<std::string> Emit(absl::FunctionRef<void(llvm::Module&)> fill, Output output);

 private:
  absl::StatusOr<std::string> EmitKernel(const loop::Kernel& kernel, Output output);
  absl::StatusOr<std::string> EmitAt(CpuLevel level, const loop::Kernel& kernel, Output output);

  CpuLevel level_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace rondel::codegen
