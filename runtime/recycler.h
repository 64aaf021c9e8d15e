// Keeps large blocks that held outputs, for later outputs. The system's allocator would give their
// pages back, and each call would then fault them in again. Thread-safe, and it never waits.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/buffer.h"
#include "runtime/device.h"

namespace rondel {

// The most that is kept. No tensor holds it, so it does not count as live.
inline constexpr int64_t kMostRecycledBytes = int64_t{128} << 20;
// The system's allocator does as well for anything smaller.
inline constexpr int64_t kLeastRecycledBytes = int64_t{32} << 10;

// Memory of malloc's, aligned as a buffer is, or null if there is none.
void* AllocateRecycled(int64_t bytes);
// Takes any memory of malloc's, or null.
void Recycle(void* memory);
void FreeRecycled();

// As Buffer::Allocate, for what a call gives away.
absl::StatusOr<BufferRef> AllocateOutput(int64_t bytes, Device device);

}  // namespace rondel
