// Reductions, running sums and products, and the search for the largest.

#include <cmath>

#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Map;

// These keep the axes, and may give a wider dtype.
using Reduction = Value (*)(const Value& x, const Ints& axes);

template <ScalarOp kOp>
Value Fold(const Value& x, const Ints& axes) {
  return build::Reduce(kOp, x, axes, /*keep_axes=*/true);
}
constexpr Reduction kSum = Fold<ScalarOp::kAdd>;

Value SumOfMagnitudes(const Value& x, const Ints& axes) { return kSum(Abs(x), axes); }
Value SumOfSquares(const Value& x, const Ints& axes) { return kSum(x * x, axes); }
Value Length(const Value& x, const Ints& axes) { return Sqrt(SumOfSquares(AsReal(x), axes)); }
Value LogSum(const Value& x, const Ints& axes) {
  return Map(ScalarOp::kLog, kSum(AsReal(x), axes));
}

Value Mean(const Value& x, const Ints& axes) {
  if (IsFloat(x.dtype())) return ops::MeanOver(x, axes, /*keep_axes=*/true);
  const DType wide = IsSigned(x.dtype()) ? DType::kInt64 : DType::kUInt64;
  return TruncatedQuotient(kSum(build::Cast(x, wide), axes),
                           ops::FromDim(ElementCount(ops::SizesOf(x.shape(), axes)), wide));
}

Value LogSumExp(const Value& x, const Ints& axes) {
  const Value real = AsReal(x);
  const Value largest = Fold<ScalarOp::kMax>(real, axes);
  const Value shift = build::Select(Abs(largest) < INFINITY, largest, NumberLike(real, 0));
  return LogSum(Map(ScalarOp::kExp, real - shift), axes) + shift;
}

Outputs ReduceWith(NodeContext& n, Reduction reduction, bool takes_bool) {
  const Value& x = n.input(0);
  if (!takes_bool) RD_RETURN_IF_ERROR(ExpectNumber("data", x));
  const bool axes_are_input = n.opset() >= (n.op_type() == "ReduceSum" ? 13 : 18);
  Ints axes;
  if (!axes_are_input) {
    if (n.has_input(1)) return ValueError("in opset ", n.opset(), ", axes is an attribute");
    axes = n.IntList("axes").value_or(Ints());
  } else if (n.has_input(1)) {
    RD_ASSIGN_OR_RETURN(axes, n.InputInts(1));
  }
  const bool none_means_all = !(axes_are_input && n.Flag("noop_with_empty_axes"));
  if (axes.empty() && none_means_all) axes = AxesFrom(0, x.rank());
  RD_ASSIGN_OR_RETURN(axes, ops::SortedAxes(axes, x.rank()));
  Value y = build::Cast(reduction(build::Widen(x), axes), x.dtype());
  if (n.Flag("keepdims", true)) return y;
  return build::Reshape(y, ops::SizesOf(x.shape(), ops::OtherAxes(axes, x.rank())));
}

template <Reduction kReduction, bool kTakesBool = false>
Outputs Reduce(NodeContext& n) {
  return ReduceWith(n, kReduction, kTakesBool);
}

Outputs FindExtreme(NodeContext& n, const char* op) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const int axis, AxisAttribute(n, 0, x.rank()));
  const bool from_end = n.Flag("select_last_index");
  RD_ASSIGN_OR_RETURN(const Value index, n.Apply(op, {from_end ? Reversed(x, axis) : x, axis,
                                                      n.Flag("keepdims", true)}));
  return from_end ? ops::FromDim(x.dim(axis) - 1) - index : index;
}

Outputs ArgMax(NodeContext& n) { return FindExtreme(n, "argmax"); }
Outputs ArgMin(NodeContext& n) { return FindExtreme(n, "argmin"); }

Outputs TopK(NodeContext& n) {
  Dim k;
  if (n.opset() < 10) {
    RD_ASSIGN_OR_RETURN(k, n.RequiredInt("k"));
  } else {
    RD_ASSIGN_OR_RETURN(k, n.InputDim(1));
  }
  // Any order will do if this is 0.
  n.Flag("sorted");
  return n.ApplyForAll("top_k", {n.input(0), k, n.Int("axis", -1), n.Flag("largest", true)});
}

Outputs Accumulate(NodeContext& n, const char* op) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const int64_t given, n.InputInt(1));
  RD_ASSIGN_OR_RETURN(const int axis, ops::NormalizeAxis(given, x.rank()));
  const bool reverse = n.Flag("reverse");
  RD_ASSIGN_OR_RETURN(const Value running, n.Apply(op, {reverse ? Reversed(x, axis) : x, axis,
                                                        x.dtype(), n.Flag("exclusive")}));
  const Value y = build::SliceAxis(running, axis, 0, x.dim(axis));
  return reverse ? Reversed(y, axis) : y;
}

Outputs CumSum(NodeContext& n) { return Accumulate(n, "cumulative_sum"); }
Outputs CumProd(NodeContext& n) { return Accumulate(n, "cumulative_prod"); }

constexpr Operator kOperators[] = {
    {"ArgMax", 1, 1, ArgMax},
    {"ArgMin", 1, 1, ArgMin},
    {"CumProd", 26, 2, CumProd},
    {"CumSum", 11, 2, CumSum},
    {"ReduceL1", 1, 1, Reduce<SumOfMagnitudes>},
    {"ReduceL2", 1, 1, Reduce<Length>},
    {"ReduceLogSum", 1, 1, Reduce<LogSum>},
    {"ReduceLogSumExp", 1, 1, Reduce<LogSumExp>},
    {"ReduceMax", 1, 1, Reduce<Fold<ScalarOp::kMax>, true>},
    {"ReduceMean", 1, 1, Reduce<Mean>},
    {"ReduceMin", 1, 1, Reduce<Fold<ScalarOp::kMin>, true>},
    {"ReduceProd", 1, 1, Reduce<Fold<ScalarOp::kMul>>},
    {"ReduceSum", 1, 1, Reduce<kSum>},
    {"ReduceSumSquare", 1, 1, Reduce<SumOfSquares>},
    {"TopK", 1, 1, TopK, "", 9},
    {"TopK", 10, 2, TopK},
};

}  // namespace

absl::Span<const Operator> ReductionOperators() { return kOperators; }

}  // namespace rondel::onnx
