#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "runtime/buffer.h"

namespace rondel {

inline constexpr int64_t kHugePage = int64_t{2} << 20;

// Memory for std::free, aligned as a buffer is, or null if there is none.
inline void* AllocateAligned(int64_t bytes) {
  const bool huge = bytes >= kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? kHugePage : Buffer::kAlignment,
                     std::max(bytes, Buffer::kAlignment)) != 0) {
    return nullptr;
  }
  // Only a hint: streaming through weights would otherwise miss the TLB on every page.
  if (huge) madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

}  // namespace rondel
