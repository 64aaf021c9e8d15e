// Between the handles and words of rondel.h and the tracer's types.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "c_api/object_table.h"
#include "c_api/rondel.h"
#include "c_api/scope.h"
#include "c_api/specs.h"

namespace rondel {
class TracedProgram;
}  // namespace rondel

namespace rondel::c_api {

// If another scope has put off the tensor's op, has it catch up. The caller's scope must have.
Entry Undefer(rd_handle handle);
absl::StatusOr<Tensor> TensorFrom(rd_tensor handle);
absl::StatusOr<std::vector<Tensor>> TensorsFrom(const rd_tensor* handles, int64_t count,
                                                const char* name);

// For a word that is a bool, an integer or a float.
absl::StatusOr<Tensor> CopyToTensor(const rd_array& array);
absl::StatusOr<Number> NumberFrom(const rd_value& word);

// Every program of the full library is one of these.
absl::StatusOr<Pinned<TracedProgram>> PinTraced(rd_program handle);

}  // namespace rondel::c_api
