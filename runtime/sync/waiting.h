// Ways to wait for another call, which may take any time. A fork need not wait for them, and each
// ends with the error of its `stop`, which is as in Call and may be null.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "runtime/sync/fork_gate.h"

namespace rondel {

// Tells sleeping threads that something has happened.
class Beacon {
 public:
  uint32_t signals() const { return signals_; }
  // Returns once there has been a signal since `signals()` gave that number.
  absl::Status Await(uint32_t seen, const std::function<absl::Status()>* stop);
  void Signal();

 private:
  std::atomic<uint32_t> signals_ = 0;
  std::atomic<int> sleepers_ = 0;
};

// Lets in only so many threads at a time. One that may open a ForkWindow while it is inside needs a
// Passage, or an IfLostToFork that leaves.
class Turnstile {
 public:
  explicit Turnstile(int64_t places = 1);

  absl::Status Enter(const std::function<absl::Status()>* stop);
  void Leave();

 private:
  std::atomic<uint32_t> free_places_;
  std::atomic<int> sleepers_ = 0;
};

// A local variable that leaves the turnstile at its end, if it has entered.
class Passage : Bequest {
 public:
  explicit Passage(Turnstile& turnstile) : Bequest(Leave), turnstile_(turnstile) {}
  ~Passage() { Leave(*this); }

  absl::Status Enter(const std::function<absl::Status()>* stop);

 private:
  static void Leave(const Bequest& self);

  Turnstile& turnstile_;
  bool is_inside_ = false;
};

}  // namespace rondel
