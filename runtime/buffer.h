#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"

namespace rondel {

class Buffer;
using BufferRef = std::shared_ptr<Buffer>;

// Memory that starts on a cache line. Once shared it is immutable: only its sole owner may write.
class Buffer {
 public:
  static constexpr int64_t kAlignment = 64;

  // The contents are undefined.
  static absl::StatusOr<BufferRef> Allocate(int64_t bytes);
  static absl::StatusOr<BufferRef> CopyOf(const void* data, int64_t bytes);

  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }

  // Names the contents, uniquely in the process, so that work on them can be cached.
  uint64_t version() const { return version_; }
  void MarkOverwritten();

 private:
  Buffer();

  std::byte* data_ = nullptr;
  int64_t size_ = 0;
  uint64_t version_ = 0;
};

}  // namespace rondel
