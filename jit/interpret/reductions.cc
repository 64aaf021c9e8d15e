// The operations that combine the elements along axes.
#include <algorithm>
#include <numeric>
#include <vector>

#include "jit/interpret/operations.h"
#include "jit/interpret/scalar.h"
#include "runtime/errors.h"

namespace rondel::interpret {
namespace {

// Combines elements one at a time. Floats accumulate in float64.
class Accumulator {
 public:
  Accumulator(ScalarOp op, DType dtype)
      : op_(op),
        dtype_(dtype),
        wide_(IsFloat(dtype) ? DType::kFloat64 : dtype),
        total_(IdentityOf(op, wide_)) {}

  void Add(uint64_t element) {
    const uint64_t widened = EvaluateScalar(ScalarOp::kCast, dtype_, wide_, {element});
    total_ = EvaluateScalar(op_, wide_, wide_, {total_, widened});
  }
  uint64_t Total() const { return EvaluateScalar(ScalarOp::kCast, wide_, dtype_, {total_}); }

 private:
  ScalarOp op_;
  DType dtype_;
  DType wide_;
  uint64_t total_;
};

}  // namespace

void Reduce(const Operation& operation, const Array& x, Array& out) {
  const std::vector<int64_t>& reduced_axes = operation.ints;
  std::vector<int64_t> kept_axes;
  std::vector<int64_t> reduced_shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::binary_search(reduced_axes, axis)) {
      reduced_shape.push_back(x.dim(axis));
    } else {
      kept_axes.push_back(axis);
    }
  }
  std::vector<int64_t> source(x.rank());
  ForEachIndex(out.shape(), [&](int64_t position, Index kept) {
    for (size_t i = 0; i < kept.size(); ++i) source[kept_axes[i]] = kept[i];
    Accumulator accumulator(operation.scalar_op, x.dtype());
    ForEachIndex(reduced_shape, [&](int64_t, Index reduced) {
      for (size_t i = 0; i < reduced.size(); ++i) source[reduced_axes[i]] = reduced[i];
      accumulator.Add(x.Get(PositionOf(source, x.shape())));
    });
    out.Set(position, accumulator.Total());
  });
}

absl::Status SegmentReduce(ScalarOp op, const Array& x, const Array& starts, const Array& ends,
                           Array& out) {
  for (int64_t position = 0; position < out.size(); ++position) {
    const int64_t width = out.size() / out.dim(0);
    const auto start = static_cast<int64_t>(starts.Get(position / width));
    const auto end = static_cast<int64_t>(ends.Get(position / width));
    if (start < end && (start < 0 || end > x.dim(0))) {
      return InternalError("rows ", start, ":", end, " are out of range for size ", x.dim(0));
    }
    Accumulator accumulator(op, x.dtype());
    for (int64_t row = start; row < end; ++row) {
      accumulator.Add(x.Get(row * width + position % width));
    }
    out.Set(position, accumulator.Total());
  }
  return absl::OkStatus();
}

void Scan(ScalarOp op, const Array& x, Array& out) {
  for (int64_t start = 0; start < x.size(); start += x.dim(-1)) {
    Accumulator accumulator(op, x.dtype());
    for (int64_t position = start; position < start + x.dim(-1); ++position) {
      accumulator.Add(x.Get(position));
      out.Set(position, accumulator.Total());
    }
  }
}

void ArgSort(const Array& keys, Array& out) {
  const int64_t count = out.dim(-1);
  for (int64_t row = 0; row * count < out.size(); ++row) {
    std::vector<int64_t> order(keys.dim(-1));
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int64_t i) {
      return static_cast<int64_t>(keys.Get(row * keys.dim(-1) + i));
    });
    for (int64_t i = 0; i < count; ++i) out.Set(row * count + i, order[i]);
  }
}

}  // namespace rondel::interpret
