// Products, determinants and triangles of matrices.

#include <vector>

#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Select;
using ops::FromDim;

Outputs MatMul(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 1}));
  return n.Apply("matmul", {n.input(0), n.input(1)});
}

Outputs Gemm(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectRank("A", n.input(0), 2));
  RD_RETURN_IF_ERROR(ExpectRank("B", n.input(1), 2));
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 1, 2}));
  const auto factor = [&](int index, const char* transposed) {
    return build::Widen(n.Flag(transposed) ? build::Transpose(n.input(index)) : n.input(index));
  };
  RD_ASSIGN_OR_RETURN(Value y, n.Apply("matmul", {factor(0, "transA"), factor(1, "transB")}));
  const double alpha = n.Float("alpha", 1);
  const double beta = n.Float("beta", 1);
  if (alpha != 1) y = AsReal(y) * alpha;
  if (n.has_input(2) && beta != 0) {
    RD_RETURN_IF_ERROR(ops::RequireBroadcasts(n.context(), n.input(2).shape(), y.shape()));
    y = beta == 1 ? y + build::Cast(n.input(2), y.dtype()) : AsReal(y) + AsReal(n.input(2)) * beta;
  }
  return build::Cast(y, n.input(0).dtype());
}

// One step of Gaussian elimination, on matrices [count, size, size] and their determinants so far.
std::vector<Value> EliminateColumn(const Value& k, const Value& matrices, const Value& products) {
  const Value rows = ops::IndicesAlong(matrices, 1);
  const Value column = build::Unsqueeze(build::Gather(matrices, k, 2), 2);
  const Value merit = Select(k <= rows, Abs(column), NumberLike(column, -1));
  const Value is_best = merit == build::Reduce(ScalarOp::kMax, merit, {1}, /*keep_axes=*/true);
  // With a NaN no row is best, and row k stays.
  const Value best = build::Reduce(ScalarOp::kMax, Select(is_best, rows, k), {1}, true);

  const Value pivot_row = ops::GatherAlong(matrices, best, 1);
  const Value pivot = build::Unsqueeze(build::Gather(pivot_row, k, 2), 2);
  const Value swapped =
      Select(rows == best, build::Unsqueeze(build::Gather(matrices, k, 1), 1), matrices);
  const Value multiples = build::Unsqueeze(build::Gather(swapped, k, 2), 2) /
                          Select(pivot == 0.0, NumberLike(pivot, 1), pivot);
  return {swapped - multiples * pivot_row, products * Select(best == k, pivot, -pivot)};
}

Outputs Det(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectFloat("X", x));
  RD_RETURN_IF_ERROR(ExpectMinRank("X", x, 2));
  const Dim& size = x.dim(-1);
  RD_RETURN_IF_ERROR(n.context().RequireEqual(x.dim(-2), size, [&] {
    return ValueError("the matrices must be square, not ", ToString(x.shape()));
  }));
  const Shape batch = ops::SizesOf(x.shape(), 0, x.rank() - 2);
  if (size == 0) return build::Number(x.dtype(), 1, batch);
  const Dim count = ElementCount(batch);
  const std::vector<Value> last =
      Repeat(FromDim(size),
             {build::Reshape(build::Cast(x, DType::kFloat64), {count, size, size}),
              build::Number(DType::kFloat64, 1, {count, 1, 1})},
             {}, [](const Value& k, absl::Span<const Value> state, absl::Span<const Value>) {
               return EliminateColumn(k, state[0], state[1]);
             });
  return build::Reshape(build::Cast(last[1], x.dtype()), batch);
}

Outputs Trilu(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectMinRank("the input", x, 2));
  Value k = FromDim(0);
  if (n.has_input(1)) {
    RD_RETURN_IF_ERROR(ExpectInteger("k", n.input(1)));
    RD_ASSIGN_OR_RETURN(k, ScalarInput(n, "k", 1));
    k = build::Cast(k, DType::kInt64);
  }
  const Value diagonals = ops::DiagonalNumbers(x.dim(-2), x.dim(-1));
  return Select(n.Flag("upper", true) ? k <= diagonals : diagonals <= k, x, NumberLike(x, 0));
}

Outputs EyeLike(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectRank("the input", x, 2));
  RD_ASSIGN_OR_RETURN(const DType dtype, TypeAttribute(n, "dtype", x.dtype()));
  return n.Apply("eye", {x.dim(0), x.dim(1), n.Int("k", 0), dtype});
}

constexpr Operator kOperators[] = {
    {"Det", 11, 1, Det},      {"EyeLike", 9, 1, EyeLike}, {"Gemm", 7, 2, Gemm},
    {"MatMul", 1, 2, MatMul}, {"Trilu", 14, 1, Trilu},
};

}  // namespace

absl::Span<const Operator> MatrixOperators() { return kOperators; }

}  // namespace rondel::onnx
