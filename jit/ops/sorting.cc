// Sorting, searching and sets.

#include "jit/ops/formulas.h"
#include "jit/ops/indices.h"
#include "jit/ops/ops.h"
#include "jit/ops/promotion.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

// The indices of the first `count` elements of each line, once it is sorted.
Value SortOrder(const Value& x, int axis, const Dim& count, bool descending) {
  const int last = x.rank() - 1;
  const Value keys = SortKeys(build::MoveAxis(x, axis, last));
  return build::MoveAxis(build::ArgSort(descending ? ~keys : keys, count), last, axis);
}

struct Groups {
  Value values;
  Value first_indices;
  Value inverse_indices;
  Value counts;
};

// Equal elements form runs once they are sorted.
absl::StatusOr<Groups> GroupEqual(Context& c, const Tensor& x) {
  const Value flat = Flatten(c.Read(x));
  const Dim& size = flat.dim(0);
  const Value order = SortOrder(flat, 0, size, /*descending=*/false);
  const Value sorted = build::Gather(flat, order, 0);
  const Value places = build::Iota({size});
  const Value previous = build::Gather(sorted, Larger(places - 1.0, FromDim(0)), 0);
  const Value starts_run = (places == 0.0) | (sorted != previous);
  RD_ASSIGN_OR_RETURN(const Value starts, TruePositions(c, starts_run));
  const Value ends = build::SliceAxis(PadAxis(starts, FromDim(size), 0, 0, 1), 0, 1, starts.dim(0));
  const Value runs = build::Scan(ScalarOp::kAdd, build::Cast(starts_run, DType::kInt64)) - 1.0;
  const Value inverse =
      build::Scatter(build::Integer(DType::kInt64, 0, {size}), order, runs, /*unique=*/true);
  return Groups{.values = build::Gather(sorted, starts, 0),
                .first_indices = build::Gather(order, starts, 0),
                .inverse_indices = build::Reshape(inverse, x.shape()),
                .counts = ends - starts};
}

}  // namespace

Result Argsort(Context& c, const Tensor& x, int64_t axis, bool descending, bool /*stable*/) {
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, x.rank()));
  return SortOrder(c.Read(x), along, x.dim(along), descending);
}

Result Sort(Context& c, const Tensor& x, int64_t axis, bool descending, bool /*stable*/) {
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, x.rank()));
  const Value value = c.Read(x);
  return GatherAlong(value, SortOrder(value, along, x.dim(along), descending), along);
}

Results TopK(Context& c, const Tensor& x, const Dim& k, int64_t axis, bool largest) {
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, x.rank()));
  RD_RETURN_IF_ERROR(CheckSize(c, "k", k));
  RD_RETURN_IF_ERROR(c.RequireLessEqual(k, x.dim(along), [&] {
    return ValueError("k is ", k.ToString(), ", but axis ", along, " has size ",
                      x.dim(along).ToString());
  }));
  const Value value = c.Read(x);
  const Value indices = SortOrder(value, along, k, /*descending=*/largest);
  return std::vector<Output>{GatherAlong(value, indices, along), indices};
}

Result Searchsorted(Context& c, const Tensor& x1, const Operand& x2, SearchsortedSide side,
                    const std::optional<Tensor>& sorter) {
  RD_RETURN_IF_ERROR(CheckRank("x1", x1, 1));
  RD_ASSIGN_OR_RETURN(const DType dtype, CommonType(x1, x2));
  Value sorted = c.Read(x1, dtype);
  if (sorter) {
    RD_RETURN_IF_ERROR(RequireShape(c, "sorter", sorter->shape(), x1.shape()));
    RD_ASSIGN_OR_RETURN(const Value order, CheckedIndices(c, c.Read(*sorter), x1.dim(0)));
    sorted = build::Gather(sorted, order, 0);
  }
  RD_ASSIGN_OR_RETURN(const Value wanted, ReadAs(c, x2, dtype));
  const Value places = CountBelow(SortKeys(sorted), SortKeys(Flatten(wanted)),
                                  /*count_equal=*/side == SearchsortedSide::kRight);
  return build::Reshape(places, wanted.shape());
}

Results Nonzero(Context& c, const Tensor& x) {
  RD_RETURN_IF_ERROR(CheckMinRank("x", x, 1));
  RD_ASSIGN_OR_RETURN(Value rest, TruePositions(c, IsNonzero(c.Read(x))));
  std::vector<Output> coordinates(x.rank());
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    coordinates[axis] = build::Map(ScalarOp::kMod, rest, FromDim(x.dim(axis)));
    rest = build::Map(ScalarOp::kFloorDiv, rest, FromDim(x.dim(axis)));
  }
  coordinates[0] = rest;
  return coordinates;
}

Results UniqueAll(Context& c, const Tensor& x) {
  RD_ASSIGN_OR_RETURN(const Groups groups, GroupEqual(c, x));
  return std::vector<Output>{groups.values, groups.first_indices, groups.inverse_indices,
                             groups.counts};
}

Results UniqueCounts(Context& c, const Tensor& x) {
  RD_ASSIGN_OR_RETURN(const Groups groups, GroupEqual(c, x));
  return std::vector<Output>{groups.values, groups.counts};
}

Results UniqueInverse(Context& c, const Tensor& x) {
  RD_ASSIGN_OR_RETURN(const Groups groups, GroupEqual(c, x));
  return std::vector<Output>{groups.values, groups.inverse_indices};
}

Result UniqueValues(Context& c, const Tensor& x) {
  RD_ASSIGN_OR_RETURN(const Groups groups, GroupEqual(c, x));
  return groups.values;
}

}  // namespace rondel::ops
