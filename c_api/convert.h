// Between the plain data of rondel.h and the engine's types.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "c_api/rondel.h"
#include "c_api/scope.h"
#include "runtime/signature.h"

namespace rondel::c_api {

absl::StatusOr<DType> DTypeFrom(int64_t number);

absl::StatusOr<Dim> DimFrom(rd_dim dim);
absl::StatusOr<rd_dim> DimTo(Scope& scope, const Dim& dim);

absl::Status CheckDimName(const char* name);

// If another scope has put off the tensor's op, has it catch up. The caller's scope must have.
Entry Undefer(rd_handle handle);
absl::StatusOr<Tensor> TensorFrom(rd_tensor handle);
absl::StatusOr<std::vector<Tensor>> TensorsFrom(const rd_tensor* handles, int64_t count,
                                                const char* name);

struct Spec {
  TensorType type;
  Device device;
};
absl::StatusOr<Spec> SpecFrom(const rd_spec* spec);
absl::Status SpecTo(Scope& scope, const TensorType& type, Device device, rd_spec* spec);

// For the spec of an array, whose sizes must be literal and not negative. The result points into
// it.
absl::StatusOr<ArgumentType> ArgumentTypeFrom(const rd_spec& spec);

// Checks that the caller's memory holds what a tensor needs.
absl::Status CheckMemory(const void* data, int64_t bytes, int64_t needed);

}  // namespace rondel::c_api
