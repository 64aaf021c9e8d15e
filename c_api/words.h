#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c_api/rondel.h"
#include "jit/trace/tracer.h"

namespace rondel::c_api {

// Records an op whose arguments are flat words. `tensor_of` resolves the words that name tensors.
absl::StatusOr<std::vector<Tensor>> ApplyWords(
    Tracer& tracer, int64_t op, absl::Span<const rd_value> words,
    absl::FunctionRef<absl::StatusOr<Tensor>(int64_t)> tensor_of);

}  // namespace rondel::c_api
