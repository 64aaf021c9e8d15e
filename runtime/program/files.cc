#include "runtime/program/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "runtime/buffer.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

// Below this, mapping saves too little to be worth its risk.
constexpr int64_t kFewestBytesToMap = int64_t{1} << 20;

absl::Status LastError() { return IoError(std::generic_category().message(errno)); }

absl::StatusOr<FileContents> Map(int descriptor, size_t size) {
  void* const data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, descriptor, 0);
  if (data == MAP_FAILED) return LastError();
  std::shared_ptr<void> owner(data, [size](void* mapped) { munmap(mapped, size); });
  // A buffer's last owner may write to it. Asking for that at the start would copy every page.
  if (mprotect(data, size, PROT_READ | PROT_WRITE) != 0) return LastError();
  return FileContents{{static_cast<const char*>(data), size}, std::move(owner), /*is_mapped=*/true};
}

absl::StatusOr<std::shared_ptr<void>> Allocate(size_t size) {
  void* data = nullptr;
  if (posix_memalign(&data, Buffer::kAlignment, size + 1) != 0) {
    return MemoryError("cannot allocate ", size, " bytes");
  }
  return std::shared_ptr<void>(data, std::free);
}

absl::StatusOr<FileContents> Copy(int descriptor, size_t size) {
  RD_ASSIGN_OR_RETURN(std::shared_ptr<void> owner, Allocate(size));
  void* const data = owner.get();
  size_t filled = 0;
  while (filled < size) {
    const ssize_t count = read(descriptor, static_cast<char*>(data) + filled, size - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return LastError();
    if (count > 0) filled += count;
  }
  return FileContents{{static_cast<const char*>(data), filled}, std::move(owner)};
}

std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

}  // namespace

absl::StatusOr<FileContents> ReadFile(const std::string& path, bool copy) {
  // Opening a pipe would otherwise wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return LastError();
  const absl::Cleanup closer = [&] { close(descriptor); };
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) return LastError();
  if (!S_ISREG(status.st_mode)) return IoError("it is not a regular file");
  return (copy || status.st_size < kFewestBytesToMap ? Copy : Map)(descriptor, status.st_size);
}

absl::StatusOr<FileContents> CopyContents(absl::string_view bytes) {
  RD_ASSIGN_OR_RETURN(std::shared_ptr<void> owner, Allocate(bytes.size()));
  char* const data = static_cast<char*>(owner.get());
  return FileContents{{data, bytes.copy(data, bytes.size())}, std::move(owner)};
}

NewFile::~NewFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

absl::Status NewFile::Open() {
  struct stat old = {};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) return IoError("it is not a regular file");
  const mode_t mode = exists ? old.st_mode & 0777 : 0666;
  static std::atomic<uint64_t> last_number;
  while (descriptor_ < 0) {
    std::string name = absl::StrCat(FolderOf(path_), ".rondel-", getpid(), "-", ++last_number);
    descriptor_ = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor_ < 0 && errno != EEXIST) return LastError();
    if (descriptor_ >= 0) temporary_ = std::move(name);
  }
  // The umask must not take from the old file's readers.
  if (exists) fchmod(descriptor_, mode);
  return absl::OkStatus();
}

absl::Status NewFile::Write(int64_t offset, absl::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return LastError();
    bytes.remove_prefix(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::Status NewFile::Commit() {
  // Without the sync, a crash could leave the new name on missing contents.
  if (fsync(descriptor_) != 0 || close(std::exchange(descriptor_, -1)) != 0 ||
      std::rename(temporary_.c_str(), path_.c_str()) != 0) {
    return LastError();
  }
  temporary_.clear();
  return absl::OkStatus();
}

}  // namespace rondel
