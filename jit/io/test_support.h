#pragma once

#include <vector>

#include "jit/trace/tracer.h"

namespace rondel {

template <typename T>
std::vector<T> ElementsOf(const Tensor& tensor) {
  const BufferRef buffer = *Tracer().Fetch(tensor);
  const auto* first = reinterpret_cast<const T*>(buffer->data());
  const size_t count = buffer->size() / sizeof(T);
  return {first, first + count};
}

}  // namespace rondel
