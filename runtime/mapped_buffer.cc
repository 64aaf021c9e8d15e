#include "runtime/mapped_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

namespace rondel {
namespace {

// The deleter of a mapped buffer's references, by which it is told from any other buffer.
struct Mapped {
  void operator()(Buffer* /*unused*/) { buffer = nullptr; }

  BufferRef buffer;
  uint64_t version_in_file;
};

}  // namespace

BufferRef BorrowMapped(std::byte* data, int64_t bytes, std::shared_ptr<const void> mapping) {
  const BufferRef buffer = Buffer::Borrow(data, bytes, std::move(mapping));
  return {buffer.get(), Mapped{buffer, buffer->version()}};
}

void LetPagesGo(const BufferRef& buffer) {
  const auto* const mapped = std::get_deleter<Mapped>(buffer);
  if (mapped == nullptr || mapped->version_in_file != buffer->version()) return;
  // A page at either end may hold a neighbour that has been written to.
  const int64_t page = sysconf(_SC_PAGESIZE);
  const auto head = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(buffer->data()) % page);
  const int64_t whole = (buffer->size() - head) / page * page;
  if (whole > 0) madvise(buffer->data() + head, whole, MADV_DONTNEED);
}

}  // namespace rondel
