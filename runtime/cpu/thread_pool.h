// Runs kernels on the process's one pool of threads. Any thread may call, also after a fork.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "runtime/kernel_abi.h"

namespace rondel {

inline constexpr int kMaxThreadCount = 1024;

// A kernel with its arguments.
struct Launch {
  KernelFunction function = nullptr;
  void* const* buffers = nullptr;
  const int64_t* scalars = nullptr;
  int64_t tiles = 0;
  // How many tiles are worth a trip to another thread. A launch with no more than this is serial.
  int64_t tiles_per_claim = 1;
};

struct LaunchFailure {
  int launch = 0;
  int32_t check = 0;
  int64_t value = 0;
};

// Runs the launches in order, each to its end before the next begins, and allocates nothing once
// the threads exist. The caller works too, and works alone if every launch is serial or another
// call has the pool. Kernels run in the default floating-point mode, and the caller's is left as it
// was.
//
// At most `max_threads` threads take part, and no more than ThreadCount(). `scratch` holds
// `scratch_bytes_per_thread` for each of `max_threads`. It starts on a cache line, and each share
// is whole cache lines and at least kMinScratchBytes.
//
// If checks fail, the result is that of the lowest tile, and later launches do not run.
std::optional<LaunchFailure> RunLaunches(absl::Span<const Launch> launches, std::byte* scratch,
                                         size_t scratch_bytes_per_thread, int max_threads);

// The most threads that one call uses, the caller included.
int ThreadCount();
// Holds for later calls, up to kMaxThreadCount. Zero restores the default, which fits the process's
// affinity mask and CPU quota.
void SetThreadCount(int count);

}  // namespace rondel
