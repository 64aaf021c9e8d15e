// NumPy's rules for what stands between the brackets of x[...].
#pragma once

#include <vector>

#include "jit/ops/arguments.h"

namespace rondel::ops {

// An integer array, which indexes one axis, or a mask, which covers as many as it has.
struct ArrayIndex {
  bool is_mask() const { return value.dtype() == DType::kBool; }
  int axis_count() const { return is_mask() ? value.rank() : 1; }

  Value value;
  // The first of those axes in the view.
  int axis;
};

struct Subscript {
  // What the integers, slices and new axes select. The axes that arrays index are left whole.
  Tensor view;
  std::vector<ArrayIndex> arrays;
  // The axis of the result at which the arrays' common shape starts.
  int place = 0;
};

absl::StatusOr<Subscript> ParseSubscript(Context& c, const Tensor& x, const Index& index);

// Applies the arrays to a value that has the view's shape.
absl::StatusOr<Value> ApplyArrays(Context& c, const Subscript& subscript, const Value& whole);

}  // namespace rondel::ops
