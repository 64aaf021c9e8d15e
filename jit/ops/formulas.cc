#include "jit/ops/formulas.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "jit/ops/shapes.h"

namespace rondel::ops {
namespace {

// exp(-|x|), which cannot overflow.
Value Decay(const Value& x) { return build::Map(ScalarOp::kExp, -build::Map(ScalarOp::kAbs, x)); }

}  // namespace

Value FromDim(const Dim& dim, DType dtype) {
  if (dim.is_constant()) return build::Integer(dtype, dim.constant());
  return build::Cast(build::DimValue(dim), dtype);
}

Value Larger(const Value& a, const Value& b) { return build::Map(ScalarOp::kMax, a, b); }
Value Smaller(const Value& a, const Value& b) { return build::Map(ScalarOp::kMin, a, b); }
Value IsNonzero(const Value& x) { return x.dtype() == DType::kBool ? x : x != 0.0; }
Value IsNan(const Value& x) { return build::Map(ScalarOp::kNotEqual, x, x); }

Value Rectified(const Value& x) { return Larger(x, build::Integer(x.dtype(), 0)); }

Value Logistic(const Value& x) {
  const Value decay = Decay(x);
  return build::Select(x < 0.0, decay, build::Number(x.dtype(), 1)) / (decay + 1.0);
}

Value SmoothlyRectified(const Value& x) {
  return Rectified(x) + build::Map(ScalarOp::kLog1p, Decay(x));
}

Value Flatten(const Value& x) { return build::Reshape(x, {ElementCount(x.shape())}); }

Value WithTrailingAxes(const Value& x, int count) {
  return build::Reshape(x, Joined(x.shape(), Shape(count, 1)));
}

Value PadAxis(const Value& x, const Value& fill, int axis, const Dim& before, const Dim& after) {
  Shape befores(x.rank(), 0);
  Shape afters(x.rank(), 0);
  befores[axis] = before;
  afters[axis] = after;
  return build::Pad(x, fill, befores, afters);
}

Value IndicesAlong(const Value& x, int axis) {
  return WithTrailingAxes(build::Iota({x.dim(axis)}), x.rank() - 1 - axis);
}

Value DiagonalNumbers(const Dim& rows, const Dim& columns) {
  return build::Iota({columns}) - build::Iota({rows, 1});
}

Value GatherAlong(const Value& x, const Value& indices, int axis) {
  const Shape outer = SizesOf(x.shape(), 0, axis);
  const Shape inner = SizesOf(x.shape(), axis + 1, x.rank());
  Value positions = indices;
  if (!outer.empty()) {
    const Value lines = WithTrailingAxes(build::Iota(outer), x.rank() - axis);
    positions = lines * FromDim(x.dim(axis)) + positions;
  }
  if (!inner.empty()) positions = positions * FromDim(ElementCount(inner)) + build::Iota(inner);
  return build::Gather(Flatten(x), positions, 0);
}

Value MeanOver(const Value& x, const std::vector<int64_t>& axes, bool keep_axes) {
  const Value count = FromDim(ElementCount(SizesOf(x.shape(), axes)), x.dtype());
  return build::Reduce(ScalarOp::kAdd, x, axes, keep_axes) / count;
}

Value SortKeys(const Value& x) {
  if (x.dtype() == DType::kUInt64) {
    return build::Bitcast(x, DType::kInt64) ^ FromDim(std::numeric_limits<int64_t>::min());
  }
  if (!IsFloat(x.dtype())) return build::Cast(x, DType::kInt64);
  const DType integer = SignedOfSize(SizeOf(x.dtype()));
  const Value largest = build::ConstantBits(integer, MaxInteger(integer));
  const Value bits = build::Bitcast(x, integer);
  const Value magnitude = bits & largest;
  const Value ordered = build::Select(bits < 0.0, -magnitude, magnitude);
  return build::Cast(build::Select(IsNan(x), largest, ordered), DType::kInt64);
}

Value CountBelow(const Value& sorted, const Value& keys, bool count_equal) {
  // A binary search, unrolled for the longest that a row can be. A spare element at the end gives
  // the probes that overshoot something to read.
  const int axis = sorted.rank() - 1;
  const Value length = FromDim(sorted.dim(axis));
  const Value padded = PadAxis(sorted, FromDim(0), axis, 0, 1);
  const uint64_t longest = std::clamp<int64_t>(sorted.dim(axis).Bounds().max, 0, kMaxElements);
  Value count = build::Integer(DType::kInt64, 0, keys.shape());
  for (auto step = static_cast<int64_t>(std::bit_floor(longest)); step > 0; step /= 2) {
    const Value place = count + FromDim(step - 1);
    const Value probe = GatherAlong(padded, Smaller(place, length), axis);
    const Value below = count_equal ? probe <= keys : probe < keys;
    count = build::Select((place < length) & below, place + 1.0, count);
  }
  return count;
}

}  // namespace rondel::ops
