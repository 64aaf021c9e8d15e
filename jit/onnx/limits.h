// What bounds the time and the memory that a file can ask for. docs/limits.md states these.
#pragma once

#include <cstdint>

namespace rondel::onnx {

// Protobuf's own. External data does not count.
inline constexpr int64_t kMaxFileBytes = INT32_MAX;
// Of the file's messages once parsed, which hold no copy of raw tensor data.
inline constexpr int64_t kMaxParsedBytes = int64_t{1} << 32;
// Of all the sparse tensors, once dense.
inline constexpr int64_t kMaxSparseBytes = int64_t{1} << 31;
// With each call of a function expanded.
inline constexpr int64_t kMaxNodes = int64_t{1} << 18;
// Of subgraphs and calls of functions.
inline constexpr int kMaxNesting = 32;
// Of the main graph's inputs, and of its outputs.
inline constexpr int kMaxPorts = 2048;
// The dynamic axes of the inputs, counting those of one name once.
inline constexpr int kMaxSymbols = 512;
// The trips of a loop that has to be unrolled, and the tensors in a sequence.
inline constexpr int kMaxUnrolled = 1024;
// The elements of a value that an operator needs on the host.
inline constexpr int kMaxHostElements = 1 << 16;
// The elements of an input on whose values a program is specialised.
inline constexpr int kMaxDecidingElements = 256;
// The programs that a model keeps, if it specialises.
inline constexpr int kMaxSpecializations = 32;
// The size of a dynamic axis, unless the caller gives bounds.
inline constexpr int64_t kDefaultMaxSize = INT32_MAX;

}  // namespace rondel::onnx
