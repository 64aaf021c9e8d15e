#include "jit/codegen/dump.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include "absl/strings/escaping.h"
#include "jit/codegen/codegen.h"
#include "runtime/errors.h"

namespace rondel::codegen {
namespace {

// Null if there is none.
const char* Folder() {
  const char* folder = secure_getenv("RONDEL_DUMP");
  return folder != nullptr && *folder != '\0' ? folder : nullptr;
}

std::string NameOf(const Digest& digest) {
  return absl::BytesToHexString(std::string(digest.begin(), digest.begin() + 6));
}

// The file appears whole, since other processes may be reading it. LLVM's way to do that would take
// over the host's signal handlers.
absl::Status WriteFile(const std::string& name, const std::string& contents) {
  const std::string path = absl::StrCat(Folder(), "/", name);
  const std::string draft = absl::StrCat(path, ".", getpid(), ".", syscall(SYS_gettid));
  if ((std::ofstream(draft) << contents << std::flush) &&
      std::rename(draft.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  std::remove(draft.c_str());
  return IoError("RONDEL_DUMP: cannot write ", path);
}

}  // namespace

absl::Status DumpText(const char* extension, absl::FunctionRef<std::string()> text) {
  if (Folder() == nullptr) return absl::OkStatus();
  const std::string contents = text();
  return WriteFile(absl::StrCat(NameOf(DigestOf(contents)), ".", extension), contents);
}

absl::Status DumpCpuKernel(const loop::Kernel& kernel, absl::FunctionRef<std::string()> llvm_ir) {
  if (Folder() == nullptr) return absl::OkStatus();
  const std::string name = NameOf(DigestOf(kernel));
  RD_RETURN_IF_ERROR(WriteFile(name + ".loop", loop::ToString(kernel)));
  return WriteFile(name + ".ll", llvm_ir());
}

absl::Status DumpGpuKernel(const loop::Kernel& kernel, const CodeImage& image) {
  if (Folder() == nullptr) return absl::OkStatus();
  RD_RETURN_IF_ERROR(WriteFile(image.name + ".ptx", image.bytes));
  RD_RETURN_IF_ERROR(WriteFile(image.name + ".loop", loop::ToString(kernel)));
  return WriteFile(image.name + ".kernel", loop::Serialize(kernel));
}

}  // namespace rondel::codegen
