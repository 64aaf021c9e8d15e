#include "runtime/cpu/mapped_code.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "absl/container/flat_hash_map.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

absl::Status MappingError(const char* action, size_t bytes) {
  const int error = errno;
  return (error == ENOMEM ? MemoryError : UnsupportedError)(
      "cannot ", action, " ", bytes, " bytes of code: ", std::generic_category().message(error));
}

}  // namespace

absl::StatusOr<std::unique_ptr<MappedCode>> MappedCode::Map(
    absl::Span<const std::shared_ptr<const CodeImage>> images) {
  std::unique_ptr<MappedCode> code(new MappedCode);
  absl::flat_hash_map<const CodeImage*, size_t> offsets;
  size_t size = 0;
  for (const auto& image : images) {
    if (image->entry < 0 || image->entry >= image->bytes.size()) {
      return ValueError("a kernel starts at byte ", image->entry, " of ", image->bytes.size());
    }
    const auto [entry, is_new] = offsets.try_emplace(image.get(), size);
    if (is_new) size += (image->bytes.size() + CodeImage::kAlignment - 1) & -CodeImage::kAlignment;
    code->entries_.push_back(entry->second + image->entry);
  }
  if (size == 0) return code;

  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return MappingError("map", size);
  code->start_ = static_cast<std::byte*>(start);
  code->size_ = size;
  for (const auto& [image, offset] : offsets) {
    std::memcpy(code->start_ + offset, image->bytes.data(), image->bytes.size());
  }
  if (mprotect(start, size, PROT_READ | PROT_EXEC) != 0) return MappingError("execute", size);
  return code;
}

MappedCode::~MappedCode() {
  if (start_ != nullptr) munmap(start_, size_);
}

}  // namespace rondel
