#include "jit/onnx/file/external_data.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

namespace fs = std::filesystem;

absl::Status LastError() { return IoError(std::generic_category().message(errno)); }

absl::StatusOr<fs::path> RealPath(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) return IoError(error.message());
  return real;
}

bool IsInside(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

absl::Status Fill(int descriptor, int64_t offset, Buffer& buffer) {
  for (int64_t filled = 0; filled < buffer.size();) {
    const ssize_t count =
        pread(descriptor, buffer.data() + filled, buffer.size() - filled, offset + filled);
    if (count == 0) return IoError("the file was cut short while it was being read");
    if (count < 0 && errno != EINTR) return LastError();
    if (count > 0) filled += count;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> ExternalData::Resolve(const std::string& location) const {
  const auto outside = [] { return ValueError("the path leaves the model's folder"); };
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty()) return ValueError("the path is empty");
  if (relative.is_absolute() || *relative.begin() == "..") return outside();
  RD_ASSIGN_OR_RETURN(const fs::path folder, RealPath((fs::path(".") / model_path_).parent_path()));
  RD_ASSIGN_OR_RETURN(const fs::path real, RealPath(folder / relative));
  if (IsInside(real, folder)) return real.string();
  // A download cache links both the model and its data into one folder of blobs.
  RD_ASSIGN_OR_RETURN(const fs::path model, RealPath(model_path_));
  if (real.parent_path() == model.parent_path()) return real.string();
  return outside();
}

absl::StatusOr<BufferRef> ExternalData::Read(const std::string& location, int64_t offset,
                                             int64_t bytes) {
  RD_ASSIGN_OR_RETURN(const std::string path, Resolve(location));
  std::weak_ptr<Buffer>& shared = buffers_[{path, offset, bytes}];
  if (BufferRef buffer = shared.lock()) return buffer;

  // Opening a pipe would otherwise wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
  if (descriptor < 0) return LastError();
  const absl::Cleanup closer = [&] { close(descriptor); };
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) return LastError();
  if (!S_ISREG(status.st_mode)) return IoError("it is not a regular file");
  if (offset > status.st_size || bytes > status.st_size - offset) {
    return ValueError(bytes, " bytes at offset ", offset,
                      " lie past the end of the file, which has ", status.st_size);
  }
  // Or else a small model could fill memory with copies of one file.
  bytes_read_[path] += bytes;
  if (bytes_read_[path] > status.st_size) return ValueError("its tensors overlap");
  RD_ASSIGN_OR_RETURN(BufferRef filled, Buffer::Allocate(bytes));
  RD_RETURN_IF_ERROR(Fill(descriptor, offset, *filled));
  shared = filled;
  return filled;
}

}  // namespace rondel::onnx
