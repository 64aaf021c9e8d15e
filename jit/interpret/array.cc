#include "jit/interpret/array.h"

#include <algorithm>
#include <bit>

#include "runtime/errors.h"

namespace rondel::interpret {

static_assert(std::endian::native == std::endian::little);

Array::Array(const TensorType& type, const void* data)
    : dtype_(type.dtype),
      size_(ElementCount(type.shape).constant()),
      data_(static_cast<const std::byte*>(data)) {
  for (const Dim& dim : type.shape) shape_.push_back(dim.constant());
}

absl::StatusOr<Array> Array::Allocate(const TensorType& type) {
  if (IsOversized(type.shape)) return MemoryError(type.ToString(), " is too large to allocate");
  RD_ASSIGN_OR_RETURN(const BufferRef buffer, Buffer::Allocate(type.ByteSize().constant()));
  Array array(type, buffer->data());
  array.buffer_ = buffer;
  return array;
}

uint64_t Array::Get(int64_t position) const {
  if (dtype_ == DType::kBool) return Read<uint8_t>(position) != 0 ? 1 : 0;
  uint64_t bits = 0;
  std::memcpy(&bits, data_ + position * SizeOf(dtype_), SizeOf(dtype_));
  return bits;
}

void Array::Set(int64_t position, uint64_t bits) {
  std::memcpy(buffer_->data() + position * SizeOf(dtype_), &bits, SizeOf(dtype_));
}

absl::StatusOr<BufferRef> Array::ToBuffer() const {
  if (buffer_ != nullptr) return buffer_;
  return Buffer::CopyOf(data_, size_ * SizeOf(dtype_));
}

int64_t PositionOf(Index index, Index shape) {
  index.remove_prefix(index.size() - shape.size());
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) position = position * shape[axis] + index[axis];
  }
  return position;
}

void ForEachIndex(Index shape, absl::FunctionRef<void(int64_t position, Index index)> visit) {
  if (std::ranges::count(shape, 0) > 0) return;
  std::vector<int64_t> index(shape.size(), 0);
  for (int64_t position = 0;; ++position) {
    visit(position, index);
    int axis = static_cast<int>(shape.size()) - 1;
    while (axis >= 0 && ++index[axis] == shape[axis]) index[axis--] = 0;
    if (axis < 0) return;
  }
}

}  // namespace rondel::interpret
