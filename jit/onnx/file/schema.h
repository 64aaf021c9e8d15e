// The accessors that upb generates, in C++'s terms.
#pragma once

#include <cstddef>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "onnx/onnx-ml.upb.h"
#include "utf8_range.h"

namespace rondel::onnx {

// A repeated field: `Each(onnx_GraphProto_node, graph)`.
template <typename T, typename Message>
absl::Span<const T> Each(const T* (*field)(const Message*, size_t*), const Message* message) {
  size_t size = 0;
  const T* const items = field(message, &size);
  return {items, size};
}

inline absl::string_view BytesOf(upb_StringView view) { return {view.data, view.size}; }

// Names reach messages and other languages, so one that is not plain text is escaped.
inline std::string TextOf(upb_StringView view) {
  const absl::string_view bytes = BytesOf(view);
  const bool is_plain =
      bytes.empty() || (absl::c_none_of(bytes, [](unsigned char c) { return c < ' '; }) &&
                        utf8_range_IsValid(bytes.data(), bytes.size()) != 0);
  return is_plain ? std::string(bytes) : absl::CHexEscape(bytes);
}

}  // namespace rondel::onnx
