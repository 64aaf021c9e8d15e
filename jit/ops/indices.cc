#include "jit/ops/indices.h"

#include "jit/ops/formulas.h"
#include "runtime/errors.h"

namespace rondel::ops {

absl::StatusOr<Value> CheckedIndices(Context& c, const Value& indices, const Dim& size,
                                     Negatives negatives) {
  if (!IsInteger(indices.dtype())) {
    return TypeError("indices must be integers, not ", NameOf(indices.dtype()));
  }
  RD_RETURN_IF_ERROR(c.RequireLessEqual(Min(ElementCount(indices.shape()), 1), size, [] {
    return IndexError("every index is out of range for an axis of size 0");
  }));
  const bool wraps = negatives == Negatives::kWrap && IsSigned(indices.dtype());
  const Value given = build::Cast(indices, DType::kInt64);
  const Value end = FromDim(size);
  const Value checked =
      build::Check(given, (FromDim(wraps ? -size : 0) <= given) & (given < end),
                   absl::StrCat(c.op_name(), ": index {} is out of range for an axis of size ",
                                size.ToString()));
  return wraps ? build::Select(checked < 0.0, checked + end, checked) : checked;
}

absl::StatusOr<Value> TruePositions(Context& c, const Value& mask) {
  const Value flat = Flatten(mask);
  const Value ones = build::Cast(flat, DType::kInt64);
  RD_ASSIGN_OR_RETURN(const int64_t count, c.FetchCount(build::Reduce(ScalarOp::kAdd, ones, {0})));
  // The false elements all land in one spare slot.
  const Value slots = build::Select(flat, build::Scan(ScalarOp::kAdd, ones) - 1.0, FromDim(count));
  const Value packed = build::Scatter(build::Integer(DType::kInt64, 0, {count + 1}), slots,
                                      build::Iota(flat.shape()), /*unique=*/false);
  return build::SliceAxis(packed, 0, 0, count);
}

}  // namespace rondel::ops
