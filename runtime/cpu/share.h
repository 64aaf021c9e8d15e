#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

namespace rondel {

// The claims of the open launch that one thread should run. It takes them from the front, and other
// threads steal from the back. One word says everything, so a thread that has slept through any
// number of launches either gets a claim on the current one or touches nothing.
class alignas(128) Share {
 public:
  static constexpr int kMaxClaims = (1 << 24) - 1;

  // Only threads numbered below `threads` may take these claims. Publishes what was written before.
  void Fill(int begin, int end, int threads) {
    range_.store(
        {static_cast<uint64_t>(begin), static_cast<uint64_t>(end), static_cast<uint64_t>(threads)},
        std::memory_order_release);
  }

  std::optional<int> Take(int thread, bool from_front) {
    Range range = range_.load(std::memory_order_relaxed);
    while (range.begin < range.end && thread < range.threads) {
      Range rest = range;
      const int claim = from_front ? rest.begin++ : --rest.end;
      if (range_.compare_exchange_weak(range, rest, std::memory_order_acquire)) return claim;
    }
    return std::nullopt;
  }

 private:
  struct Range {
    uint64_t begin : 24;
    uint64_t end : 24;
    uint64_t threads : 16;
  };
  static_assert(std::atomic<Range>::is_always_lock_free);

  std::atomic<Range> range_{};
};

}  // namespace rondel
