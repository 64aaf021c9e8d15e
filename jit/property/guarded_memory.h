#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace rondel::property {

// Memory that starts or ends at a page which faults, so that a stray access is caught.
class GuardedMemory {
 public:
  GuardedMemory(int64_t bytes, bool at_end) : bytes_(bytes) {
    const int64_t page = getpagesize();
    const int64_t usable = (bytes + page - 1) / page * page;
    size_ = usable + 2 * page;
    start_ = static_cast<std::byte*>(
        mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(start_ + page, usable, PROT_READ | PROT_WRITE);
    std::memset(start_ + page, kPoison, usable);
    data_ = start_ + page + (at_end ? usable - bytes : 0);
  }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory() { munmap(start_, size_); }

  std::byte* data() const { return data_; }
  int64_t bytes() const { return bytes_; }

 private:
  static constexpr int kPoison = 0x55;

  int64_t bytes_;
  size_t size_;
  std::byte* start_;
  std::byte* data_;
};

}  // namespace rondel::property
