// The interpreter's values: dense row-major arrays whose sizes are known.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/buffer.h"
#include "runtime/shape.h"

namespace rondel::interpret {

using Index = absl::Span<const int64_t>;

class Array {
 public:
  Array() = default;
  // Every dim of `type` is a constant. The array reads `data` without owning it.
  Array(const TensorType& type, const void* data);
  static absl::StatusOr<Array> Allocate(const TensorType& type);

  DType dtype() const { return dtype_; }
  Index shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  // Negative axes count from the end.
  int64_t dim(int64_t axis) const { return shape_[axis < 0 ? axis + rank() : axis]; }
  int64_t size() const { return size_; }
  TensorType type() const { return {dtype_, Shape(shape_.begin(), shape_.end())}; }

  // Elements are bit patterns. Only an array that Allocate made can be set.
  uint64_t Get(int64_t position) const;
  void Set(int64_t position, uint64_t bits);

  // Reads a float32 or float64 element, faster than decoding its bits would.
  double GetFloat(int64_t position) const {
    return dtype_ == DType::kFloat32 ? Read<float>(position) : Read<double>(position);
  }

  // The array's own buffer, or a copy of the data that it does not own.
  absl::StatusOr<BufferRef> ToBuffer() const;

 private:
  template <typename T>
  T Read(int64_t position) const {
    T element;
    std::memcpy(&element, data_ + position * sizeof(T), sizeof(T));
    return element;
  }

  DType dtype_ = DType::kBool;
  std::vector<int64_t> shape_;
  int64_t size_ = 0;
  const std::byte* data_ = nullptr;
  BufferRef buffer_;
};

// The position of an index in a shape that may be broadcast: the last axes align, and an axis of
// size 1 ignores its index.
int64_t PositionOf(Index index, Index shape);

// Visits each index of a shape, in order of position.
void ForEachIndex(Index shape, absl::FunctionRef<void(int64_t position, Index index)> visit);

}  // namespace rondel::interpret
