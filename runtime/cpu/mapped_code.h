#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/cpu/code_image.h"
#include "runtime/kernel_abi.h"

namespace rondel {

// Copies of code images in one mapping, which is never writable and executable at once. Any thread
// may call the functions until this is destroyed.
class MappedCode {
 public:
  // An image that is listed twice is copied once.
  static absl::StatusOr<std::unique_ptr<MappedCode>> Map(
      absl::Span<const std::shared_ptr<const CodeImage>> images);

  MappedCode(const MappedCode&) = delete;
  MappedCode& operator=(const MappedCode&) = delete;
  ~MappedCode();

  KernelFunction function(int image) const {
    return reinterpret_cast<KernelFunction>(start_ + entries_[image]);
  }

 private:
  MappedCode() = default;

  std::byte* start_ = nullptr;
  size_t size_ = 0;
  std::vector<size_t> entries_;
};

}  // namespace rondel
