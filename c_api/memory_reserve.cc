// Serves the library's small allocations from a reserve when the system refuses them.
//
// Abseil's containers, LLVM and destructors cannot be unwound from a failed allocation, and theirs
// are small. Buffers, which are aligned further, and whatever is large still fail, as an error. The
// linker sends the library's own calls of malloc and its kin here, and no other code's.
#include <malloc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <utility>

namespace {

class Reserve {
 public:
  bool Holds(const void* memory) const {
    return reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(space_.data()) <
           space_.size();
  }

  // Null if it cannot.
  void* Take(size_t bytes) {
    if (bytes > kLargest) return nullptr;
    const size_t size = std::bit_ceil(std::max(bytes, sizeof(Header)));
    const std::lock_guard lock(mutex_);
    Header*& first = FreeList(size);
    if (first != nullptr) return std::exchange(first, first->next_free) + 1;
    if (sizeof(Header) + size > space_.size() - used_) return nullptr;
    auto* const header = reinterpret_cast<Header*>(space_.data() + used_);
    used_ += sizeof(Header) + size;
    header->size = size;
    return header + 1;
  }

  void GiveBack(void* memory) {
    Header* const header = static_cast<Header*>(memory) - 1;
    const std::lock_guard lock(mutex_);
    header->next_free = std::exchange(FreeList(header->size), header);
  }

  static size_t SizeOf(const void* memory) { return static_cast<const Header*>(memory)[-1].size; }

 private:
  static constexpr size_t kLargest = size_t{2} << 20;

  struct alignas(std::max_align_t) Header {
    size_t size;
    Header* next_free;
  };

  Header*& FreeList(size_t size) { return free_lists_[std::countr_zero(size)]; }

  std::mutex mutex_;
  std::array<Header*, std::bit_width(kLargest)> free_lists_ = {};
  size_t used_ = 0;
  // It takes no room on disk, and none in memory until it is used.
  alignas(Header) std::array<std::byte, size_t{16} << 20> space_ = {};
};

constinit Reserve reserve;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

void* __real_malloc(size_t bytes);
void* __real_calloc(size_t count, size_t size);
void* __real_realloc(void* old, size_t bytes);
int __real_posix_memalign(void** memory, size_t alignment, size_t bytes);
void __real_free(void* memory);

void* __wrap_malloc(size_t bytes) {
  void* const memory = __real_malloc(bytes);
  return memory != nullptr ? memory : reserve.Take(bytes);
}

void __wrap_free(void* memory) {
  reserve.Holds(memory) ? reserve.GiveBack(memory) : __real_free(memory);
}

void* __wrap_calloc(size_t count, size_t size) {
  void* memory = __real_calloc(count, size);
  size_t bytes = 0;
  if (memory != nullptr || __builtin_mul_overflow(count, size, &bytes)) return memory;
  memory = reserve.Take(bytes);
  return memory != nullptr ? std::memset(memory, 0, bytes) : nullptr;
}

void* __wrap_realloc(void* old, size_t bytes) {
  if (!reserve.Holds(old)) {
    void* const memory = __real_realloc(old, bytes);
    if (memory != nullptr || bytes == 0) return memory;
  }
  void* const memory = __wrap_malloc(bytes);
  if (memory == nullptr || old == nullptr) return memory;
  const size_t old_bytes = reserve.Holds(old) ? Reserve::SizeOf(old) : malloc_usable_size(old);
  std::memcpy(memory, old, std::min(bytes, old_bytes));
  __wrap_free(old);
  return memory;
}

int __wrap_posix_memalign(void** memory, size_t alignment, size_t bytes) {
  const int error = __real_posix_memalign(memory, alignment, bytes);
  if (error == 0 || alignment > alignof(std::max_align_t)) return error;
  *memory = reserve.Take(bytes);
  return *memory != nullptr ? 0 : error;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
