#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "runtime/runner.h"

namespace rondel {

// A compiled graph, with the weights that it last ran on.
class CachedProgram {
 public:
  explicit CachedProgram(std::unique_ptr<Runner> runner) : runner_(std::move(runner)) {}

  const Runner& runner() const { return *runner_; }
  // Prepares again only if some weight has changed.
  absl::StatusOr<std::shared_ptr<const Prepared>> Prepare(std::vector<BufferRef> weights);

 private:
  std::unique_ptr<Runner> runner_;
  std::mutex mutex_;
  std::shared_ptr<const Prepared> prepared_;
};

// Programs by the structure of their graphs. The least recently used go first. Thread-safe.
class ProgramCache {
 public:
  explicit ProgramCache(int64_t capacity) : capacity_(capacity) {}

  std::shared_ptr<CachedProgram> Find(const std::string& key);
  void Insert(std::string key, std::shared_ptr<CachedProgram> program);

 private:
  // A key grows with its graph, and so does the program, so this bounds the memory of both.
  static constexpr size_t kMaxKeyBytes = size_t{64} << 20;

  using Entries = std::list<std::pair<std::string, std::shared_ptr<CachedProgram>>>;

  const int64_t capacity_;
  std::mutex mutex_;
  Entries newest_first_;
  absl::flat_hash_map<absl::string_view, Entries::iterator> by_key_;
  size_t key_bytes_ = 0;
};

}  // namespace rondel
