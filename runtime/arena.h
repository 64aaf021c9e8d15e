#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/executable.h"

namespace rondel {

struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;
};

// Rounds up to whole cache lines. Fails for a size that no memory could hold.
absl::StatusOr<int64_t> AlignedSize(int64_t bytes);

// Places the slots for one call's symbols, and returns the size of the arena.
absl::StatusOr<int64_t> LayOutArena(absl::Span<const ArenaSlot> slots,
                                    absl::Span<const Binding> symbols,
                                    absl::Span<ByteRange> ranges);

}  // namespace rondel
