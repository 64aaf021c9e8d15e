#include "jit/onnx/literals.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "jit/graph/build.h"
#include "runtime/errors.h"

namespace rondel::onnx {

uint64_t BitsAt(const Value& buffer, int64_t position) {
  const int size = SizeOf(buffer.dtype());
  uint64_t bits = 0;
  std::memcpy(&bits, buffer->buffer()->data() + position * size, size);
  return bits;
}

Value Compacted(const Value& buffer) {
  const int64_t count = ElementCount(buffer.shape()).constant();
  const uint64_t first = count > 0 ? BitsAt(buffer, 0) : 0;
  for (int64_t position = 1; position < count; ++position) {
    if (BitsAt(buffer, position) != first) return buffer;
  }
  return build::ConstantBits(buffer.dtype(), first, buffer.shape());
}

absl::StatusOr<BufferRef> CopyOfElements(const void* data, const TensorType& type) {
  RD_ASSIGN_OR_RETURN(BufferRef buffer, Buffer::CopyOf(data, type.ByteSize().constant()));
  if (type.dtype != DType::kBool) return buffer;
  for (std::byte& flag : std::span(buffer->data(), buffer->size())) {
    flag = std::min(flag, std::byte{1});
  }
  return buffer;
}

absl::StatusOr<Value> Literal(const void* data, const TensorType& type) {
  RD_ASSIGN_OR_RETURN(BufferRef buffer, CopyOfElements(data, type));
  return Compacted(Value(type, std::move(buffer)));
}

// A slice keeps each axis by itself, where a reshape would divide by the other sizes.
Value Resized(const Value& x, const Shape& shape) {
  return build::Slice(x, Shape(shape.size(), 0), std::vector<int64_t>(shape.size(), 1), shape);
}

Value VectorOf(absl::Span<const Dim> dims) {
  if (dims.empty()) return build::Integer(DType::kInt64, 0, {0});
  std::vector<Value> pieces;
  pieces.reserve(dims.size());
  for (const Dim& dim : dims) pieces.push_back(build::Reshape(build::DimValue(dim), {1}));
  return build::Concat(pieces, 0);
}

}  // namespace rondel::onnx
