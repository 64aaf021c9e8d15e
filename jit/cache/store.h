#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "jit/cache/private_folder.h"
#include "jit/codegen/codegen.h"

namespace rondel::cache {

// Checksummed bytes by key, one file each, in a folder of bounded size. Any number of threads and
// processes may share the folder, and none waits for another. A failure only loses an entry.
class Store {
 public:
  Store(PrivateFolder folder, int64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  std::optional<std::string> Find(const Digest& key) const;
  void Insert(const Digest& key, absl::string_view value) const;

 private:
  // How much may be added between two scans of the folder. A scan frees room for that much.
  int64_t Headroom() const { return max_bytes_ / 4; }
  void RemoveLeastRecentlyUsed() const;

  PrivateFolder folder_;
  int64_t max_bytes_;
};

}  // namespace rondel::cache
