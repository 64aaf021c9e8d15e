#include "runtime/weight_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "runtime/errors.h"
#include "runtime/host_memory.h"

namespace rondel {
namespace {

constexpr int64_t kLeastReturnedBytes = int64_t{128} << 10;

void ReturnPagesAndFree(std::byte* data, int64_t bytes) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const auto head = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(data) % page);
  madvise(data + head, (bytes - head) / page * page, MADV_DONTNEED);
  std::free(data);
}

}  // namespace

absl::StatusOr<BufferRef> AllocateWeight(int64_t bytes, Device device) {
  if (device != Device::kCpu || bytes < kLeastReturnedBytes) return Buffer::Allocate(bytes, device);
  auto* const data = static_cast<std::byte*>(AllocateAligned(bytes));
  if (data == nullptr) return MemoryError("cannot allocate ", bytes, " bytes");
  const auto release = [bytes](std::byte* memory) { ReturnPagesAndFree(memory, bytes); };
  return Buffer::Borrow(data, bytes, std::shared_ptr<std::byte>(data, release));
}

}  // namespace rondel
