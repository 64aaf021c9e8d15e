// Values whose elements or sizes are given.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "jit/graph/node.h"

namespace rondel::onnx {

// An element of a kBuffer on the CPU.
uint64_t BitsAt(const Value& buffer, int64_t position);

// A kConstant if the elements of the kBuffer are all the same, and else the kBuffer.
Value Compacted(const Value& buffer);

// Any byte but zero is a true bool, and becomes 1.
absl::StatusOr<BufferRef> CopyOfElements(const void* data, const TensorType& type);
absl::StatusOr<Value> Literal(const void* data, const TensorType& type);

// x with sizes that are equal to its own, but of another form.
Value Resized(const Value& x, const Shape& shape);

// An int64 vector.
Value VectorOf(absl::Span<const Dim> dims);

}  // namespace rondel::onnx
