// What Loop and Scan share.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "jit/onnx/node_import.h"

namespace rondel::onnx {

struct Trip {
  // A bool scalar.
  Value goes_on;
  // The next state, and then a row for each of the results that are stacked.
  Items items;
};

struct Iteration {
  // An int64 scalar, or null for no limit.
  Value count;
  // A bool scalar.
  Value starts;
  Items state;
  // Records a trip, given its number. It may be asked to more than once.
  absl::FunctionRef<absl::StatusOr<Trip>(const Value& index, const Items& state)> body;
};

// Gives the last state, and then the stacked rows. The loop becomes a region if each trip has the
// same shapes, and is unrolled if not, or if it is very short.
absl::StatusOr<Items> Iterate(NodeImport& n, const Iteration& loop);

// As a scalar. An error unless it is one element of this dtype.
absl::StatusOr<Value> ScalarOf(NodeImport& n, const Item& item, DType dtype, const char* what);

}  // namespace rondel::onnx
