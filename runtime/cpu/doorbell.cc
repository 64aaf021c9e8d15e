#include "runtime/cpu/doorbell.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <chrono>

namespace rondel {
namespace {

// A few times what it takes to wake a thread.
constexpr std::chrono::microseconds kSpinTime{150};

bool Poll(absl::FunctionRef<bool()> ready) {
  constexpr int kPollsPerClockRead = 32;
  for (int i = 0; i < kPollsPerClockRead; ++i) {
    if (ready()) return true;
    _mm_pause();
  }
  return false;
}

bool Spin(absl::FunctionRef<bool()> ready) {
  if (Poll(ready)) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (std::chrono::steady_clock::now() < deadline) {
    if (Poll(ready)) return true;
  }
  return false;
}

}  // namespace

void Doorbell::WaitUntil(absl::FunctionRef<bool()> ready) {
  while (!Spin(ready)) {
    asleep_ = 1;
    const bool is_ready = ready();
    if (!is_ready) syscall(SYS_futex, &asleep_, FUTEX_WAIT_PRIVATE, 1, nullptr);
    asleep_ = 0;
    if (is_ready) return;
  }
}

void Doorbell::Ring() {
  if (asleep_ != 0 && asleep_.exchange(0) != 0) syscall(SYS_futex, &asleep_, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace rondel
