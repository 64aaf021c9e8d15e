#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "jit/graph/graph.h"
#include "runtime/runner.h"

namespace rondel {

// A compiled graph, with what it has lately prepared. It keeps no weight alive, nor from being
// written in place.
class CachedProgram {
 public:
  // The numbers that its code holds, in the order of Pending::StructureKey. The others are symbols.
  using Numbers = std::vector<std::optional<int64_t>>;

  CachedProgram(Graph graph, std::unique_ptr<Runner> runner, Numbers numbers)
      : graph_(std::move(graph)), runner_(std::move(runner)), numbers_(std::move(numbers)) {}

  const Graph& graph() const { return graph_; }
  const Runner& runner() const { return *runner_; }
  const Numbers& numbers() const { return numbers_; }

  // Prepares only weights that it has not seen lately.
  absl::StatusOr<std::shared_ptr<const Prepared>> Prepare(absl::Span<const BufferRef> weights);
  // Those of the last run, if they still exist unchanged.
  std::optional<std::vector<BufferRef>> LatestWeights();

 private:
  struct Weight {
    std::weak_ptr<Buffer> buffer;
    uint64_t version;
  };

  struct Entry {
    std::vector<Weight> weights;
    std::shared_ptr<const Prepared> prepared;
  };

  const Graph graph_;
  const std::unique_ptr<Runner> runner_;
  const Numbers numbers_;
  std::mutex mutex_;
  std::vector<Entry> latest_first_;
};

// Programs by the structure of their graphs. The least recently used go first. Thread-safe.
class ProgramCache {
 public:
  explicit ProgramCache(int64_t capacity) : capacity_(capacity) {}

  std::shared_ptr<CachedProgram> Find(const std::string& key);
  // Replaces a program with the same key. Returns how many others it dropped.
  int Insert(std::string key, std::shared_ptr<CachedProgram> program);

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
