#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/batches.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/loaded_code.h"
#include "runtime/submission.h"

namespace rondel {

// The memory that kernels use on the side, which the batches of a call share.
class Scratch {
 public:
  // Forgets what was needed, ahead of sizing each batch again.
  void StartSizing() {
    bytes_per_thread_ = 0;
    is_parallel_ = false;
  }
  absl::Status Need(int64_t bytes_per_thread, bool is_parallel);
  // Zero `max_threads` sets no limit.
  absl::Status Reserve(int max_threads) {
    const int threads = ThreadsFor(max_threads);
    return threads == threads_ ? absl::OkStatus() : Grow(threads);
  }
  // What Reserve allocates.
  int64_t BytesFor(int max_threads) const { return BufferBytes(ThreadsFor(max_threads)); }
  void Drop() {
    buffer_ = nullptr;
    threads_ = 0;
  }

  std::byte* data() { return buffer_ != nullptr ? buffer_->data() : least_.data(); }
  int64_t bytes_per_thread() const { return bytes_per_thread_; }
  int threads() const { return threads_; }

 private:
  int ThreadsFor(int max_threads) const {
    if (!is_parallel_) return 1;
    return max_threads > 0 ? std::min(ThreadCount(), max_threads) : ThreadCount();
  }
  int64_t BufferBytes(int threads) const;
  absl::Status Grow(int threads);

  // Most small programs need no more.
  alignas(Buffer::kAlignment) std::array<std::byte, kMinScratchBytes> least_;
  BufferRef buffer_;
  int64_t bytes_per_thread_ = 0;
  bool is_parallel_ = false;
  // How many the buffer is known to serve.
  int threads_ = 0;
};

// A batch for the thread pool.
class Dispatch final : public Submission {
 public:
  // Its arguments must outlive it.
  Dispatch(absl::Span<const Step> steps, Batch batch, const LoadedCode& code, Scratch& scratch);

  absl::Status Size(absl::Span<const Binding> symbols) override;
  absl::Status Submit(Progress& progress) override;

 private:
  absl::Status RunBetween(int begin, int end, Progress& progress);

  const absl::Span<const Step> steps_;
  const int first_step_;
  Scratch& scratch_;
  std::vector<Launch> launches_;
  // The buffers of all the steps, and where they are.
  std::vector<Location> locations_;
  std::vector<void*> pointers_;
  std::vector<int64_t> scalars_;
  std::vector<int> copies_;
  // The launches before which enough work has passed to ask the call's `stop` again.
  std::vector<int> pauses_;
  bool any_parallel_ = false;
};

}  // namespace rondel
