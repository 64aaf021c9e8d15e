// A random function and a random series of calls to it, through the C API.
#pragma once

#include <cstdint>
#include <vector>

namespace rondel::property {

enum class Calling : uint8_t {
  kPlain,
  // The body runs on each call, as from C, Go and Java.
  kJit,
  kJitWithDynamicAxes,
  // The body is skipped while the host's state stays the same, as from Python.
  kJitWithGuards,
};

struct Observations {
  // The shape and the elements of every tensor that the caller looked at.
  std::vector<std::vector<int64_t>> tensors;
  int64_t skipped_bodies = 0;
  int64_t replays = 0;
};

// The body mixes views, writes, random draws, reads and host state. The caller aliases its
// arguments, feeds results back, and writes and rebinds what it has captured. All arithmetic is
// exact.
Observations RunScenario(uint64_t seed, Calling calling);

}  // namespace rondel::property
