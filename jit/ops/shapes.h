// The rules for axes, sizes and broadcasting.
#pragma once

#include <optional>

#include "jit/ops/arguments.h"

namespace rondel::ops {

// Negative axes count from the end.
absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank);
// Keeps their order, and refuses one that is repeated.
absl::StatusOr<Ints> NormalizeAxes(const Ints& axes, int rank);
// Sorted. No list at all stands for every axis.
absl::StatusOr<Ints> SortedAxes(const std::optional<Ints>& axes, int rank);
// The axes that are not listed, in order.
Ints OtherAxes(const Ints& axes, int rank);

// The sizes of some axes, and of the axes from `begin` up to `end`.
Shape SizesOf(const Shape& shape, const Ints& axes);
Shape SizesOf(const Shape& shape, int begin, int end);

// For a size or a shape that a user gave. `what` names it, such as "size" or "padding".
absl::Status CheckSize(Context& c, const char* what, const Dim& size);
absl::Status CheckShape(Context& c, const Shape& shape);

absl::Status CheckRank(const char* name, const Tensor& tensor, int rank);
absl::Status CheckMinRank(const char* name, const Tensor& tensor, int rank);
absl::Status RequireShape(Context& c, const char* name, const Shape& shape, const Shape& expected);

// By NumPy's rule, except that a symbolic dim never stretches, even when it is 1.
absl::StatusOr<Shape> BroadcastTogether(Context& c, const Shape& a, const Shape& b);
absl::Status RequireBroadcasts(Context& c, const Shape& from, const Shape& to);

template <typename T>
std::vector<T> Joined(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

}  // namespace rondel::ops
