#include "runtime/weight_region.h"

#include <sys/mman.h>
#include <unistd.h>

#include <memory>
#include <utility>

#include "runtime/errors.h"
#include "runtime/host_memory.h"
#include "runtime/weight_buffer.h"

namespace rondel {
namespace {

// Each buffer takes whole pages, which would waste too much on a smaller one.
constexpr int64_t kLeastBytes = int64_t{64} << 10;
// A sum of these cannot overflow, whatever a file claims.
constexpr int64_t kMostBytes = int64_t{32} << 20;

bool Suits(int64_t bytes) { return bytes >= kLeastBytes && bytes <= kMostBytes; }

int64_t InWholePages(int64_t bytes) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  return (bytes + page - 1) / page * page;
}

void Unmap(std::byte* data, int64_t bytes) {
  if (bytes > 0) munmap(data, bytes);
}

}  // namespace

WeightRegion::~WeightRegion() {
  if (free_ != nullptr) Unmap(free_, free_bytes_);
}

void WeightRegion::Expect(int64_t bytes) {
  if (Suits(bytes)) free_bytes_ += InWholePages(bytes);
}

absl::Status WeightRegion::Map() {
  void* const mapped = mmap(nullptr, free_bytes_ + kHugePage, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return MemoryError("cannot allocate ", free_bytes_, " bytes");
  const auto before = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(mapped) % kHugePage);
  free_ = static_cast<std::byte*>(mapped) + before;
  Unmap(free_ - before, before);
  Unmap(free_ + free_bytes_, kHugePage - before);
  madvise(free_, free_bytes_, MADV_HUGEPAGE);
  return absl::OkStatus();
}

absl::StatusOr<BufferRef> WeightRegion::Allocate(int64_t bytes) {
  const bool is_worth_it = free_ != nullptr || free_bytes_ >= kHugePage;
  if (!Suits(bytes) || !is_worth_it || InWholePages(bytes) > free_bytes_)
    return AllocateWeight(bytes, Device::kCpu);
  if (free_ == nullptr) RD_RETURN_IF_ERROR(Map());
  const int64_t taken = InWholePages(bytes);
  free_bytes_ -= taken;
  std::byte* const data = std::exchange(free_, free_ + taken);
  const auto release = [taken](std::byte* memory) { Unmap(memory, taken); };
  return Buffer::Borrow(data, bytes, std::shared_ptr<std::byte>(data, release));
}

}  // namespace rondel
