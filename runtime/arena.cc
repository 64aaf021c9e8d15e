#include "runtime/arena.h"

#include <algorithm>

#include "runtime/buffer.h"
#include "runtime/errors.h"
#include "runtime/shape.h"

namespace rondel {

absl::StatusOr<int64_t> AlignedSize(int64_t bytes) {
  if (bytes > kMaxElements) return MemoryError("the intermediate results are too large");
  return (std::max<int64_t>(bytes, 0) + Buffer::kAlignment - 1) & -Buffer::kAlignment;
}

absl::StatusOr<int64_t> LayOutArena(absl::Span<const ArenaSlot> slots,
                                    absl::Span<const Binding> symbols,
                                    absl::Span<ByteRange> ranges) {
  int64_t size = 0;
  for (size_t i = 0; i < slots.size(); ++i) {
    int64_t begin = 0;
    for (const int below : slots[i].rests_on) begin = std::max(begin, ranges[below].end);
    RD_ASSIGN_OR_RETURN(const int64_t bytes, AlignedSize(Evaluate(slots[i].bytes, symbols)));
    ranges[i] = {begin, begin + bytes};
    RD_ASSIGN_OR_RETURN(size, AlignedSize(std::max(size, ranges[i].end)));
  }
  return size;
}

}  // namespace rondel
