#include "jit/codegen/dump.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include "runtime/errors.h"

namespace rondel::codegen {
namespace {

// The file appears whole, since other processes may be reading it. LLVM's way to do that would take
// over the host's signal handlers.
absl::Status WriteFile(const std::string& path, const std::string& contents) {
  const std::string draft = absl::StrCat(path, ".", getpid(), ".", syscall(SYS_gettid));
  if ((std::ofstream(draft) << contents << std::flush) &&
      std::rename(draft.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  std::remove(draft.c_str());
  return IoError("RONDEL_DUMP: cannot write ", path);
}

}  // namespace

absl::Status Dump(const loop::Kernel& kernel, const CodeImage& image) {
  const char* folder = secure_getenv("RONDEL_DUMP");
  if (folder == nullptr || *folder == '\0' || !kernel.is_for_gpu()) return absl::OkStatus();
  const std::string stem = absl::StrCat(folder, "/", image.name);
  RD_RETURN_IF_ERROR(WriteFile(stem + ".ptx", image.bytes));
  RD_RETURN_IF_ERROR(WriteFile(stem + ".loop", loop::ToString(kernel)));
  return WriteFile(stem + ".kernel", loop::Serialize(kernel));
}

}  // namespace rondel::codegen
