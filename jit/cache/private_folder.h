#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace rondel::cache {

// A folder that only one user can change, and the plain files in it of which the same is true.
// It is held open, so that nobody can put another in its place after the check.
class PrivateFolder {
 public:
  struct File {
    std::string name;
    int64_t bytes;
    int64_t last_used;  // In nanoseconds.
  };

  // Makes the folder and its parents if need be.
  static std::optional<PrivateFolder> Open(const std::string& path, uid_t user = geteuid());

  // These two mark the file as used.
  std::optional<std::string> Read(const std::string& name, int64_t max_bytes) const;
  // Others see the old contents or the new, whole. Until then the file is `name`, "." and more.
  bool Replace(const std::string& name, absl::string_view contents) const;

  // Adds zeros to a file's end, atomically, and returns its new size.
  std::optional<int64_t> Grow(const std::string& name, int64_t bytes) const;
  void Remove(const std::string& name) const;
  std::vector<File> List() const;

 private:
  class Descriptor {
   public:
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    ~Descriptor() {
      if (number_ >= 0) close(number_);
    }
    int operator*() const { return number_; }

   private:
    int number_;
  };

  PrivateFolder(Descriptor folder, uid_t user) : folder_(std::move(folder)), user_(user) {}

  Descriptor OpenFile(const std::string& name, int flags) const;

  Descriptor folder_;
  uid_t user_;
};

}  // namespace rondel::cache
