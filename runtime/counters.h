// Process-wide figures for users and tests.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace rondel {

// Numbered as rd_counter is.
enum class Counter : uint8_t {
  kCompiles,
  kKernels,
  kOps,
  kBytesMoved,
  kBytesLive,
  kHandlesLive,
  kFallbackCopies,
  kKernelsToCompile,
  kKernelsCompiled,
};
inline constexpr int kCounterCount = 9;

inline std::atomic<int64_t>& CounterCell(Counter counter) {
  static std::array<std::atomic<int64_t>, kCounterCount> cells;
  return cells[static_cast<int>(counter)];
}

inline void Count(Counter counter, int64_t change = 1) {
  CounterCell(counter).fetch_add(change, std::memory_order_relaxed);
}

inline int64_t ValueOf(Counter counter) {
  return CounterCell(counter).load(std::memory_order_relaxed);
}

}  // namespace rondel
