#include <algorithm>
#include <cmath>

#include "absl/numeric/int128.h"
#include "jit/ops/formulas.h"
#include "jit/ops/ops.h"
#include "jit/ops/promotion.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

// A whole number as a Dim, whatever its kind.
std::optional<Dim> AsWhole(const Scalar& scalar) {
  if (const auto* dim = std::get_if<Dim>(&scalar)) return *dim;
  const double real = *ToDouble(scalar);
  if (real != std::trunc(real) || std::abs(real) > 0x1p53) return std::nullopt;
  return static_cast<int64_t>(real);
}

Dim RangeLength(const Dim& start, const Dim& stop, int64_t step) {
  const absl::int128 stride = step > 0 ? absl::int128(step) : -absl::int128(step);
  const Dim& low = step > 0 ? start : stop;
  const Dim& high = step > 0 ? stop : start;
  const auto limited = [](absl::int128 n) {
    return static_cast<int64_t>(std::clamp<absl::int128>(n, 0, INT64_MAX));
  };
  if (!low.is_constant() || !high.is_constant())
    return Max(CeilDiv(high - low, limited(stride)), 0);
  // The span may be too long for int64 even when the steps across it are few.
  return limited((absl::int128(high.constant()) - low.constant() + stride - 1) / stride);
}

Result WholeRange(Context& c, const Dim& start, const Dim& stop, int64_t step, DType dtype) {
  const Dim length = RangeLength(start, stop, step);
  RD_RETURN_IF_ERROR(CheckSize(c, "length", length));
  if (IsInteger(dtype) && start.is_constant() && length.is_constant() && length != 0) {
    const auto last = start.constant() + absl::int128(length.constant() - 1) * step;
    RD_RETURN_IF_ERROR(Fill(c, start, dtype).status());
    RD_RETURN_IF_ERROR(Fill(c, Dim(static_cast<int64_t>(last)), dtype).status());
  }
  Value numbers = build::Iota({length});
  if (step != 1) numbers = numbers * FromDim(step);
  if (start != 0) numbers = numbers + FromDim(start);
  return build::Cast(numbers, dtype);
}

Result RealRange(Context& c, double start, double stop, double step, DType dtype) {
  const double steps = std::ceil((stop - start) / step);
  if (!std::isfinite(start) || !std::isfinite(stop) || !std::isfinite(step)) {
    return ValueError("start, stop and step must be finite");
  }
  const Dim length = static_cast<int64_t>(std::clamp(steps, 0.0, 0x1p62));
  RD_RETURN_IF_ERROR(CheckSize(c, "length", length));
  return build::Cast(build::Cast(build::Iota({length}), DType::kFloat64) * step + start, dtype);
}

Result Triangle(Context& c, const Tensor& x, const Dim& k, bool lower) {
  RD_RETURN_IF_ERROR(CheckMinRank("x", x, 2));
  const Value diagonals = DiagonalNumbers(x.dim(-2), x.dim(-1));
  const Value kept = lower ? diagonals <= FromDim(k) : FromDim(k) <= diagonals;
  return build::Select(kept, c.Read(x), build::Integer(x.dtype(), 0));
}

}  // namespace

Result Arange(Context& c, const Scalar& start, const std::optional<Scalar>& stop,
              const Scalar& step, std::optional<DType> dtype) {
  const Scalar first = stop ? start : Scalar(Dim(0));
  const Scalar& end = stop ? *stop : start;
  const bool any_float = IsFloat(DTypeOf(first)) || IsFloat(DTypeOf(end)) || IsFloat(DTypeOf(step));
  const DType type = dtype.value_or(any_float ? DType::kFloat32 : DType::kInt64);
  RD_RETURN_IF_ERROR(CheckAccepts(ScalarOp::kAdd, type));
  for (const Scalar& number : {first, end, step}) {
    if (const auto* large = std::get_if<uint64_t>(&number)) {
      return ValueError(*large, " does not fit in int64");
    }
  }
  RD_ASSIGN_OR_RETURN(const double real_step, ToDouble(step));
  if (real_step == 0) return ValueError("step must not be zero");
  if (AsWhole(first) && AsWhole(end) && AsWhole(step)) {
    RD_ASSIGN_OR_RETURN(const int64_t whole_step, Tracer::ValueOf(*AsWhole(step)));
    return WholeRange(c, *AsWhole(first), *AsWhole(end), whole_step, type);
  }
  RD_ASSIGN_OR_RETURN(const double real_start, ToDouble(first));
  RD_ASSIGN_OR_RETURN(const double real_stop, ToDouble(end));
  return RealRange(c, real_start, real_stop, real_step, type);
}

Result Linspace(Context& c, const Scalar& start, const Scalar& stop, const Dim& num,
                std::optional<DType> dtype, bool endpoint) {
  const DType type = dtype.value_or(DType::kFloat32);
  RD_RETURN_IF_ERROR(CheckFloat(type));
  RD_RETURN_IF_ERROR(CheckSize(c, "num", num));
  RD_ASSIGN_OR_RETURN(const Value first, Fill(c, start, DType::kFloat64));
  RD_ASSIGN_OR_RETURN(const Value last, Fill(c, stop, DType::kFloat64));
  const Value intervals = FromDim(Max(endpoint ? num - 1 : num, 1), DType::kFloat64);
  const Value places = build::Cast(build::Iota({num}), DType::kFloat64);
  const Value numbers = places * ((last - first) / intervals) + first;
  return build::Cast(build::Select(places == intervals, last, numbers), type);
}

Result Full(Context& c, const Shape& shape, const Scalar& fill_value, std::optional<DType> dtype) {
  RD_RETURN_IF_ERROR(CheckShape(c, shape));
  return Fill(c, fill_value, dtype.value_or(DTypeOf(fill_value)), shape);
}

Result FullLike(Context& c, const Tensor& x, const Scalar& fill_value, std::optional<DType> dtype) {
  return Fill(c, fill_value, dtype.value_or(x.dtype()), x.shape());
}

Result Zeros(Context& c, const Shape& shape, std::optional<DType> dtype) {
  return Full(c, shape, 0.0, dtype);
}

Result ZerosLike(Context& c, const Tensor& x, std::optional<DType> dtype) {
  return FullLike(c, x, 0.0, dtype);
}

Result Ones(Context& c, const Shape& shape, std::optional<DType> dtype) {
  return Full(c, shape, 1.0, dtype);
}

Result OnesLike(Context& c, const Tensor& x, std::optional<DType> dtype) {
  return FullLike(c, x, 1.0, dtype);
}

// Zeros, so that no result ever shows what some other call left in memory.
Result Empty(Context& c, const Shape& shape, std::optional<DType> dtype) {
  return Zeros(c, shape, dtype);
}

Result EmptyLike(Context& c, const Tensor& x, std::optional<DType> dtype) {
  return ZerosLike(c, x, dtype);
}

Result Eye(Context& c, const Dim& n_rows, const std::optional<Dim>& n_cols, const Dim& k,
           std::optional<DType> dtype) {
  const Dim columns = n_cols.value_or(n_rows);
  RD_RETURN_IF_ERROR(CheckShape(c, {n_rows, columns}));
  return build::Cast(DiagonalNumbers(n_rows, columns) == FromDim(k),
                     dtype.value_or(DType::kFloat32));
}

Result Tril(Context& c, const Tensor& x, const Dim& k) { return Triangle(c, x, k, /*lower=*/true); }
Result Triu(Context& c, const Tensor& x, const Dim& k) {
  return Triangle(c, x, k, /*lower=*/false);
}

Results Meshgrid(Context& c, const Tensors& arrays, MeshgridIndexing indexing) {
  const int rank = static_cast<int>(arrays.size());
  const bool swapped = indexing == MeshgridIndexing::kXy && rank >= 2;
  const auto axis_of = [&](int i) { return swapped && i < 2 ? 1 - i : i; };
  Shape shape(rank);
  for (int i = 0; i < rank; ++i) {
    RD_RETURN_IF_ERROR(CheckRank("each tensor", arrays[i], 1));
    shape[axis_of(i)] = arrays[i].dim(0);
  }
  RD_RETURN_IF_ERROR(CheckLimits(shape));
  std::vector<Output> grids;
  grids.reserve(rank);
  for (int i = 0; i < rank; ++i) {
    grids.emplace_back(
        build::Broadcast(WithTrailingAxes(c.Read(arrays[i]), rank - 1 - axis_of(i)), shape));
  }
  return grids;
}

}  // namespace rondel::ops
