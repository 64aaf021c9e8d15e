#include "jit/codegen/cpu/x86_compiler.h"

#include <new>
#include <stdexcept>
#include <utility>

#include "jit/codegen/cpu/link_image.h"
#include "jit/codegen/cpu/masked_ternlog.h"
#include "jit/codegen/cpu/x86_target.h"
#include "jit/codegen/lower.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar.h"
#include "llvm/Transforms/Utils.h"
#include "runtime/errors.h"

namespace rondel::codegen {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";

// LLVM ends the process if a fatal error's handler returns, so these throw. The library links its
// own LLVM, and so shares the handlers with no other in the process.
const llvm::Target* SetUpLlvm() {
  llvm::install_fatal_error_handler(
      [](void*, const char* reason, bool) { throw std::runtime_error(reason); });
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  std::string error;
  return llvm::TargetRegistry::lookupTarget(llvm::Triple(kTriple), error);
}

std::unique_ptr<llvm::TargetMachine> NewMachine(CpuLevel level) {
  static const llvm::Target* const target = SetUpLlvm();
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  // Without the tuning flag, AVX2's gathers become a branch for each lane.
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      llvm::Triple(kTriple), NameOf(level), "+fast-gather", options, llvm::Reloc::PIC_,
      llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

void CollectError(const llvm::DiagnosticInfo* diagnostic, void* errors) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

// Everything that LLVM touches while it compiles one module.
struct Compilation {
  explicit Compilation(std::unique_ptr<llvm::TargetMachine> target_machine)
      : machine(std::move(target_machine)) {
    context.setDiagnosticHandlerCallBack(CollectError, &errors, /*RespectFilters=*/true);
    module.setTargetTriple(machine->getTargetTriple());
    module.setDataLayout(machine->createDataLayout());
  }

  void Run(llvm::CodeGenFileType type) {
    llvm::raw_string_ostream complaints(errors);
    if (llvm::verifyModule(module, &complaints)) return;
    // The loop IR arrives vectorised, unrolled and hoisted, which leaves little to do.
    passes.add(llvm::createTargetTransformInfoWrapperPass(machine->getTargetIRAnalysis()));
    passes.add(llvm::createPromoteMemoryToRegisterPass());
    passes.add(llvm::createEarlyCSEPass());
    passes.add(llvm::createInstructionCombiningPass());
    passes.add(llvm::createCFGSimplificationPass());
    if (machine->addPassesToEmitFile(passes, stream, nullptr, type)) {
      errors = "the target cannot emit code";
      return;
    }
    passes.run(module);
  }

  std::unique_ptr<llvm::TargetMachine> machine;
  std::string errors;
  llvm::LLVMContext context;
  llvm::Module module{"kernel", context};
  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream{output};
  llvm::legacy::PassManager passes;
};

}  // namespace

X86Compiler::X86Compiler(CpuLevel level) : level_(level) {}
X86Compiler::~X86Compiler() = default;

absl::StatusOr<std::string> X86Compiler::Emit(absl::FunctionRef<void(llvm::Module&)> fill,
                                              Output output) {
  if (machine_ == nullptr) machine_ = NewMachine(level_);
  // LLVM is not exception-safe: what an exception has passed through is leaked, not destroyed.
  auto* compilation = new Compilation(std::move(machine_));
  try {
    fill(compilation->module);
    compilation->Run(output == Output::kObject ? llvm::CodeGenFileType::ObjectFile
                                               : llvm::CodeGenFileType::AssemblyFile);
  } catch (const std::runtime_error& error) {
    return InternalError("LLVM failed: ", error.what());
  }
  std::unique_ptr<Compilation> finished(compilation);
  machine_ = std::move(finished->machine);
  if (!finished->errors.empty()) return InternalError("LLVM failed: ", finished->errors);
  return std::string(finished->output);
}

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
  return Emit(
      [&](llvm::Module& module) { target.SetAttributes(*LowerKernel(kernel, target, module)); },
      output);
}

absl::StatusOr<CodeImage> X86Compiler::Compile(const loop::Kernel& kernel) {
  RD_ASSIGN_OR_RETURN(const std::string object, EmitKernel(kernel, Output::kObject));
  return LinkImage(object);
}

absl::StatusOr<std::string> X86Compiler::Assembly(const loop::Kernel& kernel) {
  return EmitKernel(kernel, Output::kAssembly);
}

}  // namespace rondel::codegen
