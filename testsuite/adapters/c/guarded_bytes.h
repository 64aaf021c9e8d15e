#pragma once

#include <cstddef>
#include <span>

namespace rondel::suite {

// Zeroed memory that ends where a forbidden page begins, so that a kernel which reads or writes
// past a host array crashes.
class GuardedBytes {
 public:
  explicit GuardedBytes(size_t size);
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;
  ~GuardedBytes();

  char* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }

 private:
  std::span<char> pages_;
  std::span<char> bytes_;
};

}  // namespace rondel::suite
