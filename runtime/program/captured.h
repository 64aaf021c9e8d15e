#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/buffer.h"

namespace rondel {

// The current values of a program's captured tensors: first the state, which calls write, and then
// the weights. Thread-safe.
class Captured {
 public:
  struct Snapshot {
    uint64_t weight_changes = 0;
    std::vector<BufferRef> state;
    std::vector<BufferRef> weights;
  };

  // A tensor that one run writes.
  struct Held {
    Buffer* before = nullptr;
    // Nothing else can see the old buffer, so the run may overwrite it.
    bool is_unshared = false;
    // The new value, unless that is in `before`.
    BufferRef after = nullptr;
  };

  // One run's hold on the tensors that it writes, for which other runs wait. It can be used again,
  // and then allocates nothing.
  class Turn {
   public:
    virtual ~Turn() = default;

    // Waits for them all, unless `stop`, as in Call, fails. Returns false, and holds nothing, if
    // the weights have changed since.
    virtual absl::StatusOr<bool> Begin(uint64_t weight_changes,
                                       const std::function<absl::Status()>* stop) = 0;
    // If the run has succeeded, each `after` trades places with its tensor's old buffer.
    virtual void End(bool succeeded) = 0;

    // The call's writable arguments, if they are tensors, and then the state.
    std::vector<Held> held;
  };

  // The index of a captured tensor, and its new value.
  using Replacement = std::pair<int, BufferRef>;

  virtual ~Captured() = default;

  // Grows whenever a weight changes, so that a call need not look at each of them.
  uint64_t weight_changes() const { return weight_changes_.load(std::memory_order_acquire); }

  // The values at one moment. Holding the state makes the next call copy it.
  virtual absl::StatusOr<Snapshot> Read(bool with_state) = 0;
  // All at one moment.
  virtual void Replace(absl::Span<const Replacement> replacements) = 0;
  virtual std::unique_ptr<Turn> NewTurn() = 0;

 protected:
  std::atomic<uint64_t> weight_changes_ = 1;
};

// For a program that alone can reach its tensors.
std::unique_ptr<Captured> MakePrivateCaptured(std::vector<BufferRef> state,
                                              std::vector<BufferRef> weights);

}  // namespace rondel
