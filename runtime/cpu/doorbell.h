#pragma once

#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace rondel {

// Where one thread waits for others. It spins briefly, since the next launch is usually
// microseconds away, and then sleeps.
class Doorbell {
 public:
  // Returns as soon as `ready` says so. It reads atomics, with sequential consistency.
  void WaitUntil(absl::FunctionRef<bool()> ready);

  // Wakes the thread if it sleeps. Call it after the sequentially consistent store that makes the
  // thread ready.
  void Ring();

  // For the child of a fork, which has lost the thread.
  void Reset() { asleep_ = 0; }

 private:
  std::atomic<uint32_t> asleep_ = 0;
};

}  // namespace rondel
