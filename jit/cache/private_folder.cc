#include "jit/cache/private_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <ctime>
#include <filesystem>
#include <memory>

#include "absl/strings/str_cat.h"

namespace rondel::cache {
namespace {

constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

bool IsPrivate(const struct stat& status, uid_t user) {
  return status.st_uid == user && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// std::filesystem would let the umask choose the mode.
void MakeFolders(const std::filesystem::path& path) {
  std::filesystem::path reached;
  for (const auto& part : path) mkdir((reached /= part).c_str(), S_IRWXU);
}

// A plain file takes less only when it has no room for more.
bool WriteAll(int file, absl::string_view bytes) {
  return write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
}

timespec Now() {
  timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return now;
}

int64_t NanosecondsOf(timespec time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

// The kernel's own timestamps are too coarse to order quick uses.
void MarkUsed(int file) {
  const timespec now = Now();
  const timespec times[] = {now, now};
  futimens(file, times);
}

}  // namespace

std::optional<PrivateFolder> PrivateFolder::Open(const std::string& path, uid_t user) {
  int number = open(path.c_str(), kFolderFlags);
  if (number < 0 && errno == ENOENT) {
    MakeFolders(path);
    number = open(path.c_str(), kFolderFlags);
  }
  Descriptor folder(number);
  struct stat status;
  if (number < 0 || fstat(number, &status) != 0 || !IsPrivate(status, user)) return std::nullopt;
  return PrivateFolder(std::move(folder), user);
}

PrivateFolder::Descriptor PrivateFolder::OpenFile(const std::string& name, int flags) const {
  // Without O_NONBLOCK, a pipe in the file's place would hang the call.
  return Descriptor(openat(*folder_, name.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                           S_IRUSR | S_IWUSR));
}

std::optional<std::string> PrivateFolder::Read(const std::string& name, int64_t max_bytes) const {
  const Descriptor file = OpenFile(name, O_RDONLY);
  struct stat status;
  if (*file < 0 || fstat(*file, &status) != 0 || !S_ISREG(status.st_mode) ||
      !IsPrivate(status, user_) || status.st_size > max_bytes) {
    return std::nullopt;
  }
  std::string contents(status.st_size, '\0');
  if (read(*file, contents.data(), contents.size()) != status.st_size) return std::nullopt;
  MarkUsed(*file);
  return contents;
}

bool PrivateFolder::Replace(const std::string& name, absl::string_view contents) const {
  // Should two writers ever choose one name, the second just fails.
  const std::string draft = absl::StrCat(name, ".", getpid(), ".", NanosecondsOf(Now()));
  const Descriptor file = OpenFile(draft, O_WRONLY | O_CREAT | O_EXCL);
  if (*file < 0) return false;
  if (WriteAll(*file, contents)) {
    MarkUsed(*file);
    if (renameat(*folder_, draft.c_str(), *folder_, name.c_str()) == 0) return true;
  }
  Remove(draft);
  return false;
}

std::optional<int64_t> PrivateFolder::Grow(const std::string& name, int64_t bytes) const {
  const Descriptor file = OpenFile(name, O_WRONLY | O_CREAT | O_APPEND);
  if (*file < 0 || !WriteAll(*file, std::string(bytes, '\0'))) return std::nullopt;
  const int64_t size = lseek(*file, 0, SEEK_CUR);
  return size < 0 ? std::nullopt : std::optional(size);
}

void PrivateFolder::Remove(const std::string& name) const { unlinkat(*folder_, name.c_str(), 0); }

std::vector<PrivateFolder::File> PrivateFolder::List() const {
  const int number = openat(*folder_, ".", kFolderFlags);
  if (number < 0) return {};
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(number), closedir);
  if (listing == nullptr) {
    close(number);
    return {};
  }
  std::vector<File> files;
  while (const dirent* entry = readdir(listing.get())) {
    struct stat status;
    if (fstatat(*folder_, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode)) {
      files.push_back({entry->d_name, status.st_size, NanosecondsOf(status.st_mtim)});
    }
  }
  return files;
}

}  // namespace rondel::cache
