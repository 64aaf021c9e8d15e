// NumPy's rules for what stands between the brackets of x[...].
#pragma once

#include <variant>
#include <vector>

#include "jit/ops/arguments.h"

namespace rondel::ops {

// One item of an index, with each way to spell an array turned into a value.
using Item = std::variant<Argument::None, Argument::Ellipsis, Dim, const Argument::Slice*, Value>;

struct Items {
  std::vector<Item> items;
  // What an ellipsis stands for.
  int unnamed_axes;
};
absl::StatusOr<Items> ReadItems(Context& c, const Index& index, int rank);

// Adds the size to an index that is negative.
Dim Wrapped(const Dim& index, const Dim& size);

struct Range {
  Dim start;
  Dim length;
  int64_t step = 1;
};
absl::StatusOr<Range> ResolveSlice(const Argument::Slice& slice, const Dim& size);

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
