#include "jit/ops/shapes.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "jit/graph/build.h"
#include "runtime/errors.h"

namespace rondel::ops {

absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return ValueError("axis ", axis, " is out of range for rank ", rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::StatusOr<Ints> NormalizeAxes(const Ints& axes, int rank) {
  Ints normal;
  for (const int64_t given : axes) {
    RD_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, rank));
    if (absl::c_linear_search(normal, axis)) return ValueError("axis ", given, " is repeated");
    normal.push_back(axis);
  }
  return normal;
}

absl::StatusOr<Ints> SortedAxes(const std::optional<Ints>& axes, int rank) {
  if (!axes) return OtherAxes({}, rank);
  RD_ASSIGN_OR_RETURN(Ints sorted, NormalizeAxes(*axes, rank));
  std::ranges::sort(sorted);
  return sorted;
}

Ints OtherAxes(const Ints& axes, int rank) {
  Ints others;
  for (int axis = 0; axis < rank; ++axis) {
    if (!absl::c_linear_search(axes, axis)) others.push_back(axis);
  }
  return others;
}

Shape SizesOf(const Shape& shape, const Ints& axes) {
  Shape sizes;
  for (const int64_t axis : axes) sizes.push_back(shape[axis]);
  return sizes;
}

Shape SizesOf(const Shape& shape, int begin, int end) {
  return Shape(shape.begin() + begin, shape.begin() + end);
}

absl::Status CheckSize(Context& c, const char* what, const Dim& size) {
  if (size.BoundValue().value_or(0) > kMaxElements) {
    return ValueError(what, " ", size.ToString(), " is too large: the limit is ", kMaxElements);
  }
  return c.RequireLessEqual(0, size,
                            [&] { return ValueError(what, " ", size.ToString(), " is negative"); });
}

absl::Status CheckShape(Context& c, const Shape& shape) {
  for (const Dim& size : shape) RD_RETURN_IF_ERROR(CheckSize(c, "size", size));
  return CheckLimits(shape);
}

absl::Status CheckRank(const char* name, const Tensor& tensor, int rank) {
  if (tensor.rank() == rank) return absl::OkStatus();
  return ValueError(name, " must have rank ", rank, ", not ", tensor.rank());
}

absl::Status CheckMinRank(const char* name, const Tensor& tensor, int rank) {
  if (tensor.rank() >= rank) return absl::OkStatus();
  return ValueError(name, " must have rank ", rank, " or more, not ", tensor.rank());
}

absl::Status RequireShape(Context& c, const char* name, const Shape& shape, const Shape& expected) {
  const auto error = [&] {
    return ValueError(name, " must have shape ", ToString(expected), ", not ", ToString(shape));
  };
  if (shape.size() != expected.size()) return error();
  for (size_t i = 0; i < shape.size(); ++i) {
    RD_RETURN_IF_ERROR(c.RequireEqual(shape[i], expected[i], error));
  }
  return absl::OkStatus();
}

absl::StatusOr<Shape> BroadcastTogether(Context& c, const Shape& a, const Shape& b) {
  for (size_t i = 1; i <= std::min(a.size(), b.size()); ++i) {
    const Dim& left = a[a.size() - i];
    const Dim& right = b[b.size() - i];
    if (left == 1 || right == 1) continue;
    RD_RETURN_IF_ERROR(c.RequireEqual(left, right, [&] {
      return ValueError("shapes do not broadcast: size ", left.ToString(), " meets size ",
                        right.ToString());
    }));
  }
  return build::BroadcastShapes(a, b);
}

absl::Status RequireBroadcasts(Context& c, const Shape& from, const Shape& to) {
  const auto error = [&] {
    return ValueError("shape ", ToString(from), " does not broadcast to ", ToString(to));
  };
  if (from.size() > to.size()) return error();
  for (size_t i = 1; i <= from.size(); ++i) {
    const Dim& size = from[from.size() - i];
    if (size != 1) RD_RETURN_IF_ERROR(c.RequireEqual(size, to[to.size() - i], error));
  }
  return absl::OkStatus();
}

}  // namespace rondel::ops
