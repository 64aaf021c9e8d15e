// Pieces of graph that several families of operators share. Like those of build.h, they check
// nothing.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "jit/graph/build.h"
#include "jit/onnx/operator.h"
#include "jit/ops/formulas.h"

namespace rondel::onnx {

// A scalar of x's dtype.
inline Value NumberLike(const Value& x, double number) { return build::Number(x.dtype(), number); }
inline Value Abs(const Value& x) { return build::Map(ScalarOp::kAbs, x); }
inline Value Floor(const Value& x) { return build::Map(ScalarOp::kFloor, x); }
inline Value Round(const Value& x) { return build::Map(ScalarOp::kRound, x); }
inline Value Sqrt(const Value& x) { return build::Map(ScalarOp::kSqrt, x); }
inline Value Tanh(const Value& x) { return build::Map(ScalarOp::kTanh, x); }

// The float32 or float64 in which to compute on a dtype. Integers take float64.
DType WorkingType(DType dtype);
inline Value AsReal(const Value& x) { return build::Cast(x, WorkingType(x.dtype())); }
// 0, 1, ... as floats.
Value Ramp(const Dim& count, DType dtype = DType::kFloat64);

Value Clamp(const Value& x, double low, double high);
// Whether each index is one of an axis of this size, and the nearest that is.
Value IsInside(const Value& indices, const Dim& size);
Value NearestInside(const Value& indices, const Dim& size);
// Folds indices into an axis as if mirrors stood on its end elements, or else just beyond them.
Value Mirrored(const Value& indices, const Dim& size, bool repeats_ends);

// Of integers, rounding toward zero.
Value TruncatedQuotient(const Value& a, const Value& b);

// `begin`, and so on up to `end`.
Ints AxesFrom(int begin, int end);
// A vector, in a shape that broadcasts along one axis of a tensor of some rank.
Value AlongAxis(const Value& vector, int axis, int rank);
// The elements at one index of an axis, without that axis.
Value Pick(const Value& x, int axis, const Dim& index);
Value Reversed(const Value& x, int axis);
// Crops the end of an axis, or pads it with zeros.
Value WithLength(const Value& x, int axis, const Dim& length);
// Repeats each element along an axis.
Value Stretched(const Value& x, int axis, const Dim& copies);

// The weight that interpolation gives to a sample at some distance, which is not negative.
Value LinearWeight(const Value& distance);
Value CubicWeight(const Value& distance, double a);

// A loop of `trips` trips, an int64 scalar, which gives its last state. The body is a closed graph,
// so it may use no value but its arguments: whatever else it needs goes through `fixed`.
using LoopBody = absl::FunctionRef<std::vector<Value>(
    const Value& trip, absl::Span<const Value> state, absl::Span<const Value> fixed)>;
std::vector<Value> Repeat(const Value& trips, absl::Span<const Value> state,
                          absl::Span<const Value> fixed, LoopBody body);

}  // namespace rondel::onnx
