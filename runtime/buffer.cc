#include "runtime/buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "runtime/counters.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

constexpr int64_t kHugePage = int64_t{2} << 20;

}  // namespace

Buffer::Buffer() { MarkOverwritten(); }

Buffer::~Buffer() {
  std::free(data_);
  Count(Counter::kBytesLive, -size_);
}

absl::StatusOr<BufferRef> Buffer::Allocate(int64_t bytes) {
  BufferRef buffer(new Buffer());
  const bool huge = bytes >= kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? kHugePage : kAlignment, std::max(bytes, kAlignment)) != 0) {
    return MemoryError("cannot allocate ", bytes, " bytes");
  }
  // Only a hint: streaming through weights would otherwise miss the TLB on every page.
  if (huge) madvise(data, bytes, MADV_HUGEPAGE);
  buffer->data_ = static_cast<std::byte*>(data);
  buffer->size_ = bytes;
  Count(Counter::kBytesLive, bytes);
  return buffer;
}

absl::StatusOr<BufferRef> Buffer::CopyOf(const void* data, int64_t bytes) {
  RD_ASSIGN_OR_RETURN(BufferRef buffer, Allocate(bytes));
  if (bytes > 0) std::memcpy(buffer->data(), data, bytes);
  return buffer;
}

void Buffer::MarkOverwritten() {
  static std::atomic<uint64_t> last_version;
  version_ = last_version.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace rondel
