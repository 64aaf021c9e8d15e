// Writes what the compiler makes into the folder that RONDEL_DUMP names, if it names one.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "jit/kernel/loop_ir.h"
#include "runtime/cpu/code_image.h"

namespace rondel::codegen {

// As a file that is named for its contents.
absl::Status DumpText(const char* extension, absl::FunctionRef<std::string()> text);

// Of a CPU's kernel, as NAME.loop and NAME.ll.
absl::Status DumpCpuKernel(const loop::Kernel& kernel, absl::FunctionRef<std::string()> llvm_ir);

// As NAME.ptx, NAME.loop and NAME.kernel, which is for loop::Parse.
absl::Status DumpGpuKernel(const loop::Kernel& kernel, const CodeImage& image);

}  // namespace rondel::codegen
