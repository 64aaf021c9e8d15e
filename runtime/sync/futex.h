#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <ctime>
#include <limits>

namespace rondel {

// Sleeps if the word is as expected, for at most `timeout` if there is one. It may end early.
inline void FutexWait(const std::atomic<uint32_t>& word, uint32_t expected,
                      const timespec* timeout = nullptr) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected, timeout);
}

inline void FutexWake(const std::atomic<uint32_t>& word,
                      int threads = std::numeric_limits<int>::max()) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, threads);
}

}  // namespace rondel
