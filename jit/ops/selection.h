// What indexing one of a kernel's references picks. The rules are NumPy's, except that a slice may
// start at a tensor, and that an index from a tensor neither wraps nor is clamped.
#pragma once

#include "jit/ops/arguments.h"
#include "jit/trace/kernel_recording.h"

namespace rondel::ops {

bool IsReference(const Context& c, const Tensor& x);

// An error outside a kernel's body.
absl::StatusOr<KernelRecording*> KernelOf(const Context& c);

// The tensor is a reference, or a value that is fresh from indexing one.
absl::StatusOr<Selection> SelectAll(Context& c, const Tensor& reference);
// Where a mask is false, the index may be out of range.
absl::StatusOr<Selection> Select(Context& c, const Tensor& reference, const Index& index,
                                 const Value& mask = {});

}  // namespace rondel::ops
