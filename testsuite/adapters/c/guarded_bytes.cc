#include "testsuite/adapters/c/guarded_bytes.h"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

namespace rondel::suite {

GuardedBytes::GuardedBytes(size_t size) {
  const size_t page = getpagesize();
  const size_t usable = (size + page - 1) / page * page;
  void* start = mmap(nullptr, usable + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  pages_ = {static_cast<char*>(start), usable + page};
  bytes_ = pages_.subspan(usable - size, size);
  if (mprotect(start, usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(start, pages_.size());
    throw std::bad_alloc();
  }
}

GuardedBytes::~GuardedBytes() { munmap(pages_.data(), pages_.size()); }

}  // namespace rondel::suite
