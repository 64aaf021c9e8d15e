#include <cmath>

#include "jit/ops/formulas.h"
#include "jit/ops/ops.h"
#include "jit/ops/promotion.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

constexpr int64_t kMaxDiffOrder = 1024;
// Fused, each order of diff reads the one before it twice.
constexpr int64_t kDiffOrdersInKernel = 4;

Result ReduceOver(ScalarOp op, const Value& x, const std::optional<Ints>& axis, bool keepdims) {
  RD_ASSIGN_OR_RETURN(const Ints axes, SortedAxes(axis, x.rank()));
  return build::Reduce(op, x, axes, keepdims);
}

absl::Status RequireNotEmpty(Context& c, const Shape& shape, const Ints& axes) {
  for (const int64_t axis : axes) {
    RD_RETURN_IF_ERROR(c.RequireLessEqual(1, shape[axis], [&] {
      return ValueError("axis ", axis, " is empty, so it has no largest or smallest element");
    }));
  }
  return absl::OkStatus();
}

Result Extreme(Context& c, ScalarOp op, const Tensor& x, const std::optional<Ints>& axis,
               bool keepdims) {
  RD_ASSIGN_OR_RETURN(const Ints axes, SortedAxes(axis, x.rank()));
  RD_RETURN_IF_ERROR(RequireNotEmpty(c, x.shape(), axes));
  return build::Reduce(op, c.Read(x), axes, keepdims);
}

Result ArgExtreme(Context& c, ScalarOp op, const Tensor& x, std::optional<int64_t> axis,
                  bool keepdims) {
  const Value source = build::Widen(axis ? c.Read(x) : Flatten(c.Read(x)));
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis.value_or(0), source.rank()));
  RD_RETURN_IF_ERROR(RequireNotEmpty(c, source.shape(), {along}));
  Value is_extreme = source == build::Reduce(op, source, {along}, /*keep_axes=*/true);
  // A NaN makes the extreme NaN, which equals nothing.
  if (IsFloat(source.dtype())) is_extreme = is_extreme | IsNan(source);
  const Value places = build::Select(is_extreme, IndicesAlong(source, along), FromDim(INT64_MAX));
  const Value first = build::Reduce(ScalarOp::kMin, places, {along}, keepdims);
  return keepdims && !axis ? build::Reshape(first, Shape(x.rank(), 1)) : first;
}

// Reads x in the dtype of its sum or product.
absl::StatusOr<Value> ReadToAccumulate(Context& c, const Tensor& x, std::optional<DType> dtype) {
  if (dtype) {
    RD_RETURN_IF_ERROR(CheckAccepts(ScalarOp::kAdd, *dtype));
    return c.Read(x, *dtype);
  }
  if (IsFloat(x.dtype())) return c.Read(x);
  return c.Read(x, IsUnsigned(x.dtype()) ? DType::kUInt64 : DType::kInt64);
}

Result Cumulative(Context& c, ScalarOp op, const Tensor& x, std::optional<int64_t> axis,
                  std::optional<DType> dtype, bool include_initial) {
  if (!axis && x.rank() > 1) return ValueError("a tensor of rank ", x.rank(), " needs an axis");
  RD_ASSIGN_OR_RETURN(Value value, ReadToAccumulate(c, x, dtype));
  if (x.rank() == 0) value = Flatten(value);
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis.value_or(0), value.rank()));
  const int last = value.rank() - 1;
  value = build::MoveAxis(build::Scan(op, build::MoveAxis(value, along, last)), last, along);
  if (!include_initial) return value;
  const Value initial = build::ConstantBits(value.dtype(), IdentityOf(op, value.dtype()));
  return PadAxis(value, initial, along, 1, 0);
}

// In float32 or float64.
absl::StatusOr<Value> Variance(Context& c, const Tensor& x, const std::optional<Ints>& axis,
                               double correction, bool keepdims) {
  RD_ASSIGN_OR_RETURN(const Ints axes, SortedAxes(axis, x.rank()));
  const Value value = ReadWide(c, x);
  const Value deviation = value - MeanOver(value, axes, /*keep_axes=*/true);
  const Value freedom = FromDim(ElementCount(SizesOf(x.shape(), axes)), value.dtype()) - correction;
  return build::Reduce(ScalarOp::kAdd, deviation * deviation, axes, keepdims) /
         build::Select(0.0 < freedom, freedom, build::Number(value.dtype(), NAN));
}

}  // namespace

Result All(Context& c, const Tensor& x, const std::optional<Ints>& axis, bool keepdims) {
  return ReduceOver(ScalarOp::kMin, IsNonzero(c.Read(x)), axis, keepdims);
}

Result Any(Context& c, const Tensor& x, const std::optional<Ints>& axis, bool keepdims) {
  return ReduceOver(ScalarOp::kMax, IsNonzero(c.Read(x)), axis, keepdims);
}

Result CountNonzero(Context& c, const Tensor& x, const std::optional<Ints>& axis, bool keepdims) {
  return ReduceOver(ScalarOp::kAdd, build::Cast(IsNonzero(c.Read(x)), DType::kInt64), axis,
                    keepdims);
}

Result Max(Context& c, const Tensor& x, const std::optional<Ints>& axis, bool keepdims) {
  return Extreme(c, ScalarOp::kMax, x, axis, keepdims);
}

Result Min(Context& c, const Tensor& x, const std::optional<Ints>& axis, bool keepdims) {
  return Extreme(c, ScalarOp::kMin, x, axis, keepdims);
}

Result Argmax(Context& c, const Tensor& x, std::optional<int64_t> axis, bool keepdims) {
  return ArgExtreme(c, ScalarOp::kMax, x, axis, keepdims);
}

Result Argmin(Context& c, const Tensor& x, std::optional<int64_t> axis, bool keepdims) {
  return ArgExtreme(c, ScalarOp::kMin, x, axis, keepdims);
}

Result Sum(Context& c, const Tensor& x, const std::optional<Ints>& axis, std::optional<DType> dtype,
           bool keepdims) {
  RD_ASSIGN_OR_RETURN(const Value value, ReadToAccumulate(c, x, dtype));
  return ReduceOver(ScalarOp::kAdd, value, axis, keepdims);
}

Result Prod(Context& c, const Tensor& x, const std::optional<Ints>& axis,
            std::optional<DType> dtype, bool keepdims) {
  RD_ASSIGN_OR_RETURN(const Value value, ReadToAccumulate(c, x, dtype));
  return ReduceOver(ScalarOp::kMul, value, axis, keepdims);
}

Result CumulativeSum(Context& c, const Tensor& x, std::optional<int64_t> axis,
                     std::optional<DType> dtype, bool include_initial) {
  return Cumulative(c, ScalarOp::kAdd, x, axis, dtype, include_initial);
}

Result CumulativeProd(Context& c, const Tensor& x, std::optional<int64_t> axis,
                      std::optional<DType> dtype, bool include_initial) {
  return Cumulative(c, ScalarOp::kMul, x, axis, dtype, include_initial);
}

Result Mean(Context& c, const Tensor& x, const std::optional<Ints>& axis, bool keepdims) {
  RD_ASSIGN_OR_RETURN(const Ints axes, SortedAxes(axis, x.rank()));
  return build::Cast(MeanOver(ReadWide(c, x), axes, keepdims), FloatFor(x.dtype()));
}

Result Var(Context& c, const Tensor& x, const std::optional<Ints>& axis, double correction,
           bool keepdims) {
  RD_ASSIGN_OR_RETURN(const Value variance, Variance(c, x, axis, correction, keepdims));
  return build::Cast(variance, FloatFor(x.dtype()));
}

Result Std(Context& c, const Tensor& x, const std::optional<Ints>& axis, double correction,
           bool keepdims) {
  RD_ASSIGN_OR_RETURN(const Value variance, Variance(c, x, axis, correction, keepdims));
  return build::Cast(build::Map(ScalarOp::kSqrt, variance), FloatFor(x.dtype()));
}

Result Diff(Context& c, const Tensor& x, int64_t axis, int64_t n,
            const std::optional<Tensor>& prepend, const std::optional<Tensor>& append) {
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, x.rank()));
  if (n < 0 || n > kMaxDiffOrder) {
    return ValueError("n must be from 0 to ", kMaxDiffOrder, ", not ", n);
  }
  if (n == 0) return c.Read(x);
  Tensors pieces = {x};
  if (prepend) pieces.insert(pieces.begin(), *prepend);
  if (append) pieces.push_back(*append);
  RD_ASSIGN_OR_RETURN(const Output joined, Concat(c, pieces, along));
  Value value = std::get<Value>(joined);
  const Dim size = value.dim(along);
  const ScalarOp op = value.dtype() == DType::kBool ? ScalarOp::kNotEqual : ScalarOp::kSub;
  for (int64_t order = 1; order <= n; ++order) {
    const Dim length = Max(size - order, 0);
    value = build::Map(op, build::SliceAxis(value, along, 1, length),
                       build::SliceAxis(value, along, 0, length));
    if (order % kDiffOrdersInKernel == 0 && order < n) value = build::Barrier(value);
  }
  return value;
}

}  // namespace rondel::ops
