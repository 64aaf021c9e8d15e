#pragma once

#include <vector>

#include "jit/trace/tracer.h"

namespace rondel {

template <typename T>
std::vector<T> ElementsOf(const Tensor& tensor) {
  const BufferRef buffer = *Tracer().Fetch(tensor);
  const auto* first = reinterpret_cast<const T*>(buffer->data());
  return {first, first + buffer->size() / sizeof(T)};
}

}  // namespace rondel
