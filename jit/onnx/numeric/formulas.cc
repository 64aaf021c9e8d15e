#include "jit/onnx/numeric/formulas.h"

#include <numeric>
#include <utility>

#include "jit/graph/graph.h"
#include "jit/graph/regions.h"

namespace rondel::onnx {

using build::Map;
using build::Select;
using ops::FromDim;

DType WorkingType(DType dtype) {
  return IsHalf(dtype) || dtype == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64;
}

Value Ramp(const Dim& count, DType dtype) { return build::Cast(build::Iota({count}), dtype); }

Value Clamp(const Value& x, double low, double high) {
  return ops::Smaller(ops::Larger(x, NumberLike(x, low)), NumberLike(x, high));
}

Value IsInside(const Value& indices, const Dim& size) {
  return (0.0 <= indices) & (indices < FromDim(size));
}

Value NearestInside(const Value& indices, const Dim& size) {
  return ops::Larger(ops::Smaller(indices, FromDim(size - 1)), FromDim(0));
}

Value Mirrored(const Value& indices, const Dim& size, bool repeats_ends) {
  const Dim period = repeats_ends ? 2 * size : 2 * size - 2;
  const Value phase = Map(ScalarOp::kMod, indices, FromDim(period));
  return ops::Smaller(phase, FromDim(repeats_ends ? period - 1 : period) - phase);
}

Value TruncatedQuotient(const Value& a, const Value& b) {
  Value floored = Map(ScalarOp::kFloorDiv, a, b);
  if (IsUnsigned(a.dtype())) return floored;
  const Value is_inexact = Map(ScalarOp::kMod, a, b) != 0.0;
  return Select((a < 0.0) ^ (b < 0.0), floored + build::Cast(is_inexact, a.dtype()), floored);
}

Ints AxesFrom(int begin, int end) {
  Ints axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Value AlongAxis(const Value& vector, int axis, int rank) {
  return ops::WithTrailingAxes(vector, rank - 1 - axis);
}

Value Pick(const Value& x, int axis, const Dim& index) {
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return build::Reshape(build::SliceAxis(x, axis, index, 1), shape);
}

Value Reversed(const Value& x, int axis) {
  return build::SliceAxis(x, axis, x.dim(axis) - 1, x.dim(axis), -1);
}

Value WithLength(const Value& x, int axis, const Dim& length) {
  if (ProvablyLessEqual(length, x.dim(axis))) return build::SliceAxis(x, axis, 0, length);
  return ops::PadAxis(x, NumberLike(x, 0), axis, 0, length - x.dim(axis));
}

Value Stretched(const Value& x, int axis, const Dim& copies) {
  if (copies == 1) return x;
  Shape spread = x.shape();
  spread.insert(spread.begin() + axis + 1, copies);
  Shape merged = x.shape();
  merged[axis] = merged[axis] * copies;
  return build::Reshape(build::Broadcast(build::Unsqueeze(x, axis + 1), spread), merged);
}

Value LinearWeight(const Value& distance) {
  return ops::Larger(1.0 - distance, NumberLike(distance, 0));
}

// Keys's kernel, with its roots at 1 and 2 factored out so that they are exact.
Value CubicWeight(const Value& distance, double a) {
  const Value d = ops::Smaller(distance, NumberLike(distance, 2));
  const Value near = (d * (a + 2) - 1.0) * d - 1.0;
  const Value far = (d - 2.0) * (d - 2.0) * a;
  return (d - 1.0) * Select(d < 1.0, near, far);
}

std::vector<Value> Repeat(const Value& trips, absl::Span<const Value> state,
                          absl::Span<const Value> fixed, LoopBody body) {
  if (trips->opcode() == Opcode::kConstant && trips->ints()[0] == 1) {
    return body(FromDim(0), state, fixed);
  }
  // The operands are the state, the number of the trip, the count of trips, and what is fixed.
  std::vector<Value> operands(state.begin(), state.end());
  operands.insert(operands.end(), {FromDim(0), trips});
  operands.insert(operands.end(), fixed.begin(), fixed.end());
  std::vector<Value> inner;
  std::vector<Graph::Input> inputs;
  inputs.reserve(operands.size());
  for (const Value& operand : operands) {
    inputs.push_back({inner.emplace_back(build::Parameter(operand.type()))});
  }
  const size_t count = state.size();
  const absl::Span<const Value> parameters = inner;
  std::vector<Value> next =
      body(inner[count], parameters.first(count), parameters.subspan(count + 2));
  next.push_back(inner[count] + 1.0);

  std::vector<Graph::Output> outputs;
  outputs.reserve(next.size() + 1);
  for (int i = 0; i < std::ssize(next); ++i) {
    outputs.push_back({build::Reshape(next[i], inner[i].shape()), i});
  }
  outputs.push_back({next.back() < inner[count + 1]});
  std::vector<Value> last =
      build::While(Graph(std::move(inputs), std::move(outputs)), std::move(operands), 0.0 < trips);
  last.pop_back();
  return last;
}

}  // namespace rondel::onnx
