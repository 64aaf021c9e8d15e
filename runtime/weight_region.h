#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/buffer.h"

namespace rondel {

// Host memory for weights that are made together. Side by side they fill huge pages, which each
// alone may be too small for. A buffer's pages still go back to the system with it.
class WeightRegion {
 public:
  WeightRegion() = default;
  WeightRegion(const WeightRegion&) = delete;
  WeightRegion& operator=(const WeightRegion&) = delete;
  ~WeightRegion();

  // Makes room for a buffer that may be allocated. All of these calls come first.
  void Expect(int64_t bytes);
  absl::StatusOr<BufferRef> Allocate(int64_t bytes);

 private:
  absl::Status Map();

  // The room that no buffer has taken, which is null until one is allocated.
  std::byte* free_ = nullptr;
  int64_t free_bytes_ = 0;
};

}  // namespace rondel
