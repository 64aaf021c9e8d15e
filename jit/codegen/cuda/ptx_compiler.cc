#include "jit/codegen/cuda/ptx_compiler.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "jit/codegen/codegen.h"
#include "jit/codegen/cuda/ptx_target.h"
#include "jit/codegen/dump.h"
#include "jit/codegen/lower.h"
#include "runtime/errors.h"

namespace rondel::codegen {
namespace {

// The runtime shares modules by this name.
std::string EntryOf(const loop::Kernel& kernel) {
  constexpr size_t kNamingBytes = 12;
  const Digest digest = DigestOf(kernel);
  return absl::StrCat(
      kernel.gpu.kind, "_",
      absl::BytesToHexString(std::string(digest.begin(), digest.begin() + kNamingBytes)));
}

// ptxas computes these two in 32 bits and never narrows the result, so -32768 would not wrap. It
// does narrow a product.
std::string WithoutShortNegation(absl::string_view ptx) {
  std::string safe;
  for (absl::string_view line : absl::StrSplit(ptx, '\n')) {
    const bool negates = absl::ConsumePrefix(&line, "\tneg.s16");
    if (!negates && !absl::ConsumePrefix(&line, "\tabs.s16")) {
      absl::StrAppend(&safe, line, "\n");
      continue;
    }
    const std::vector<absl::string_view> operands =
        absl::StrSplit(line, absl::ByAnyChar(" \t,;"), absl::SkipEmpty());
    if (negates) {
      absl::SubstituteAndAppend(&safe, "\tmul.lo.s16 $0, $1, -1;\n", operands[0], operands[1]);
    } else {
      absl::SubstituteAndAppend(
          &safe, "\t{ .reg .b16 negated; mul.lo.s16 negated, $1, -1; max.s16 $0, $1, negated; }\n",
          operands[0], operands[1]);
    }
  }
  return safe;
}

}  // namespace

PtxCompiler::PtxCompiler(int capability)
    : emitter_({"nvptx64-nvidia-cuda", absl::StrCat("sm_", capability), ""}) {}

absl::StatusOr<CodeImage> PtxCompiler::Compile(const loop::Kernel& kernel) {
  RD_ASSIGN_OR_RETURN(std::string ptx, Assembly(kernel));
  CodeImage image = {.bytes = std::move(ptx), .name = EntryOf(kernel)};
  RD_RETURN_IF_ERROR(DumpGpuKernel(kernel, image));
  return image;
}

absl::StatusOr<std::string> PtxCompiler::Assembly(const loop::Kernel& kernel) {
  RD_ASSIGN_OR_RETURN(const std::string ptx,
                      emitter_.Emit(
                          [&](llvm::Module& module) {
                            LowerKernel(kernel, PtxTarget(), module)->setName(EntryOf(kernel));
                          },
                          Emitter::Output::kAssembly));
  return WithoutShortNegation(ptx);
}

}  // namespace rondel::codegen
