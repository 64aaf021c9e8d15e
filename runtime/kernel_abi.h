// The one contract between the compiler and the runtime.
#pragma once

#include <cstdint>

namespace rondel {

// Runs tiles `begin` up to `end` of a kernel. Tiles are independent, so any thread may run any of
// them. `scratch` is the calling thread's own, and starts on a cache line; the buffers need only
// the alignment of their elements.
//
// Returns 0, or the number of the check that failed, with the offending value as an int64_t at the
// start of `scratch`.
using KernelFunction = int32_t (*)(void* const* buffers, const int64_t* scalars, int64_t begin,
                                   int64_t end, void* scratch);

// Every kernel gets at least this much scratch.
inline constexpr int64_t kMinScratchBytes = 64;

}  // namespace rondel
