// The ops that rearrange a tensor and share its elements.

#include <algorithm>
#include <utility>

#include "jit/graph/build.h"
#include "jit/ops/ops.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

// Each result of unstack costs memory even when the tensor, being a broadcast, costs none.
constexpr int64_t kMaxUnstacked = int64_t{1} << 20;

Tensor Reshaped(const Tensor& x, Shape shape) {
  return x.View(build::ReshapeOf(x.type(), std::move(shape)));
}

Tensor Permuted(const Tensor& x, Ints axes) {
  return x.View(build::PermuteOf(x.type(), std::move(axes)));
}

// The size that makes `known` hold as many elements as `whole`. Sizes that both have cancel first,
// so that it does not depend on a batch size, which may be 0.
Dim MissingSize(Shape whole, const Shape& known) {
  Dim divisor = 1;
  for (const Dim& size : known) {
    if (const auto match = std::find(whole.begin(), whole.end(), size); match != whole.end()) {
      whole.erase(match);
    } else {
      divisor = divisor * size;
    }
  }
  return FloorDiv(ElementCount(whole), divisor);
}

}  // namespace

Result Reshape(Context& c, const Tensor& x, const Shape& shape, std::optional<bool> copy) {
  Shape known = shape;
  const size_t unknown_count = std::erase(known, Dim(-1));
  if (unknown_count > 1) return ValueError("only one size may be -1, in ", ToString(shape));
  RD_RETURN_IF_ERROR(CheckShape(c, known));
  const auto error = [&] {
    return ValueError("cannot arrange ", ElementCount(x.shape()).ToString(), " elements as ",
                      ToString(shape));
  };
  Shape sizes = shape;
  if (unknown_count == 1) {
    if (ElementCount(known) == 0) return error();
    *std::find(sizes.begin(), sizes.end(), Dim(-1)) = MissingSize(x.shape(), known);
  }
  RD_RETURN_IF_ERROR(c.RequireEqual(ElementCount(sizes), ElementCount(x.shape()), error));
  if (copy.value_or(false)) return build::Reshape(c.Read(x), sizes);
  return Reshaped(x, sizes);
}

Result ExpandDims(Context& /*c*/, const Tensor& x, int64_t axis) {
  RD_ASSIGN_OR_RETURN(const int place, NormalizeAxis(axis, x.rank() + 1));
  Shape shape = x.shape();
  shape.insert(shape.begin() + place, 1);
  return Reshaped(x, shape);
}

Result Squeeze(Context& c, const Tensor& x, const Ints& axis) {
  RD_ASSIGN_OR_RETURN(const Ints axes, NormalizeAxes(axis, x.rank()));
  for (const int64_t dropped : axes) {
    const Dim& size = x.shape()[dropped];
    RD_RETURN_IF_ERROR(c.RequireEqual(size, 1, [&] {
      return ValueError("axis ", dropped, " has size ", size.ToString(), ", not 1");
    }));
  }
  return Reshaped(x, SizesOf(x.shape(), OtherAxes(axes, x.rank())));
}

Result PermuteDims(Context& /*c*/, const Tensor& x, const Ints& axes) {
  if (std::ssize(axes) != x.rank()) {
    return ValueError("expected ", x.rank(), " axes, got ", axes.size());
  }
  RD_ASSIGN_OR_RETURN(const Ints order, NormalizeAxes(axes, x.rank()));
  return Permuted(x, order);
}

Result Moveaxis(Context& /*c*/, const Tensor& x, const Ints& source, const Ints& destination) {
  if (source.size() != destination.size()) {
    return ValueError("source has ", source.size(), " axes, but destination has ",
                      destination.size());
  }
  RD_ASSIGN_OR_RETURN(Ints from, NormalizeAxes(source, x.rank()));
  RD_ASSIGN_OR_RETURN(Ints to, NormalizeAxes(destination, x.rank()));
  from = Joined(from, OtherAxes(from, x.rank()));
  to = Joined(to, OtherAxes(to, x.rank()));
  Ints order(x.rank());
  for (int i = 0; i < x.rank(); ++i) order[to[i]] = from[i];
  return Permuted(x, order);
}

Result MatrixTranspose(Context& c, const Tensor& x) {
  RD_RETURN_IF_ERROR(CheckMinRank("x", x, 2));
  return Moveaxis(c, x, {-1}, {-2});
}

Result Flip(Context& /*c*/, const Tensor& x, const std::optional<Ints>& axis) {
  RD_ASSIGN_OR_RETURN(const Ints axes, SortedAxes(axis, x.rank()));
  std::vector<Dim> starts(x.rank(), 0);
  Ints steps(x.rank(), 1);
  for (const int64_t flipped : axes) {
    starts[flipped] = x.shape()[flipped] - 1;
    steps[flipped] = -1;
  }
  return x.View(build::SliceOf(x.type(), starts, steps, x.shape()));
}

Result BroadcastTo(Context& c, const Tensor& x, const Shape& shape) {
  RD_RETURN_IF_ERROR(CheckShape(c, shape));
  RD_RETURN_IF_ERROR(RequireBroadcasts(c, x.shape(), shape));
  return x.View(build::BroadcastOf(x.type(), shape));
}

Results BroadcastArrays(Context& c, const Tensors& arrays) {
  Shape shape;
  for (const Tensor& x : arrays) {
    RD_ASSIGN_OR_RETURN(shape, BroadcastTogether(c, shape, x.shape()));
  }
  std::vector<Output> views;
  for (const Tensor& x : arrays) views.emplace_back(x.View(build::BroadcastOf(x.type(), shape)));
  return views;
}

Results Unstack(Context& /*c*/, const Tensor& x, int64_t axis) {
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, x.rank()));
  RD_ASSIGN_OR_RETURN(const int64_t count, Tracer::ValueOf(x.dim(along)));
  if (count > kMaxUnstacked) {
    return ValueError(count, " results are over the limit of ", kMaxUnstacked);
  }
  const Shape shape = SizesOf(x.shape(), OtherAxes({along}, x.rank()));
  std::vector<Output> views;
  views.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    views.emplace_back(Reshaped(x.View(build::SliceAxisOf(x.type(), along, i, 1)), shape));
  }
  return views;
}

}  // namespace rondel::ops
