#pragma once

#include "absl/status/statusor.h"
#include "jit/trace/tensor.h"
#include "jit/trace/tracer.h"

namespace rondel {

// Copies a DLTensor, which may have any strides, from host memory.
absl::StatusOr<Tensor> FromDLPack(const void* dl_tensor);

// Computes the tensor, and gives a read-only DLManagedTensorVersioned that shares the buffer and
// keeps it alive. The caller calls its deleter, from any thread.
absl::StatusOr<void*> ToDLPack(Tracer& tracer, const Tensor& tensor);

}  // namespace rondel
