// Reading a whole file, and replacing one.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace rondel {

struct FileContents {
  // Starts on a cache line. A write to it would never reach the file.
  absl::string_view bytes;
  std::shared_ptr<const void> owner;
  bool is_mapped = false;
};

// Maps a large file, unless `copy` is set, and reads any other. A change to a mapped file shows in
// its contents, and cutting it short makes them fault.
absl::StatusOr<FileContents> ReadFile(const std::string& path, bool copy);
absl::StatusOr<FileContents> CopyContents(absl::string_view bytes);

// A file that takes the place of the one at its path in one step, or else leaves no trace.
class NewFile {
 public:
  explicit NewFile(std::string path) : path_(std::move(path)) {}
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  absl::Status Open();
  // Any gap reads as zeros.
  absl::Status Write(int64_t offset, absl::string_view bytes) const;
  absl::StatusOr<FileContents> ReadBack() const { return ReadFile(temporary_, /*copy=*/false); }
  absl::Status Commit();

 private:
  const std::string path_;
  // Empty unless there is a file to remove.
  std::string temporary_;
  int descriptor_ = -1;
};

}  // namespace rondel
