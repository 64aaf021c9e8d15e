#include <algorithm>
#include <cmath>

#include "jit/ops/formulas.h"
#include "jit/ops/ops.h"
#include "jit/ops/promotion.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

absl::StatusOr<DType> ProductType(const Tensor& first,
                                  std::initializer_list<std::optional<Tensor>> others) {
  RD_ASSIGN_OR_RETURN(const DType dtype, CommonType(first, others));
  RD_RETURN_IF_ERROR(CheckAccepts(ScalarOp::kMul, dtype));
  return dtype;
}

absl::Status RequireContracts(Context& c, const Dim& left, const Dim& right) {
  return c.RequireEqual(left, right, [&] {
    return ValueError("the axes to be summed over differ in size: ", left.ToString(), " and ",
                      right.ToString());
  });
}

Shape BatchOf(const Value& x) { return SizesOf(x.shape(), 0, x.rank() - 2); }

// Both have rank 1 or more.
absl::StatusOr<Value> Product(Context& c, const Value& a, const Value& b) {
  const Value left = a.rank() == 1 ? build::Unsqueeze(a, 0) : a;
  const Value right = b.rank() == 1 ? build::Unsqueeze(b, 1) : b;
  RD_RETURN_IF_ERROR(RequireContracts(c, left.dim(-1), right.dim(-2)));
  RD_ASSIGN_OR_RETURN(Shape shape, BroadcastTogether(c, BatchOf(left), BatchOf(right)));
  if (a.rank() > 1) shape.push_back(a.dim(-2));
  if (b.rank() > 1) shape.push_back(b.dim(-1));
  return build::Reshape(build::MatMul(left, right), shape);
}

// The axes of each operand of tensordot that are summed over.
absl::StatusOr<std::pair<Ints, Ints>> ContractedAxes(const Pairs& axes, int rank1, int rank2) {
  Ints numbers;
  for (const Dim& dim : axes.dims) {
    RD_ASSIGN_OR_RETURN(numbers.emplace_back(), Tracer::ValueOf(dim));
  }
  Ints first;
  Ints second;
  if (numbers.size() == 1 && !axes.list_length) {
    if (numbers[0] < 0 || numbers[0] > std::min(rank1, rank2)) {
      return ValueError("cannot sum over ", numbers[0], " axes");
    }
    for (int64_t i = 0; i < numbers[0]; ++i) {
      first.push_back(rank1 - numbers[0] + i);
      second.push_back(i);
    }
    return std::pair(first, second);
  }
  const auto half = static_cast<ptrdiff_t>(axes.list_length.value_or(numbers.size() / 2));
  if (2 * half != std::ssize(numbers)) return ValueError("axes must be a count or two equal lists");
  RD_ASSIGN_OR_RETURN(first, NormalizeAxes(Ints(numbers.begin(), numbers.begin() + half), rank1));
  RD_ASSIGN_OR_RETURN(second, NormalizeAxes(Ints(numbers.begin() + half, numbers.end()), rank2));
  return std::pair(first, second);
}

Value AsMatrix(const Value& x, const Ints& rows, const Ints& columns) {
  return build::Reshape(
      build::Permute(x, Joined(rows, columns)),
      {ElementCount(SizesOf(x.shape(), rows)), ElementCount(SizesOf(x.shape(), columns))});
}

// How many heads of queries share each head of keys, where broadcasting would not do.
int64_t HeadsInGroup(const Tensor& q, const Tensor& k) {
  if (q.rank() < 3 || k.rank() < 3 || !q.dim(-3).is_constant() || !k.dim(-3).is_constant())
    return 1;
  const int64_t queries = q.dim(-3).constant();
  const int64_t keys = k.dim(-3).constant();
  return keys > 1 && queries > keys && queries % keys == 0 ? queries / keys : 1;
}

// Splits the axis of heads into groups of a size. An axis that broadcasts goes on doing so.
Value GroupHeads(const Value& x, int64_t group) {
  if (x.rank() < 3) return x;
  if (x.dim(-3) == 1) group = 1;
  const Shape split = {FloorDiv(x.dim(-3), group), group, x.dim(-2), x.dim(-1)};
  return build::Reshape(x, Joined(SizesOf(x.shape(), 0, x.rank() - 3), split));
}

// The axes of keys or values before the last two, counting each head once for each of its queries.
Shape BatchOfGroups(const Value& x, int64_t group) {
  Shape batch = BatchOf(x);
  if (!batch.empty() && batch.back() != 1) batch.back() = batch.back() * group;
  return batch;
}

// What the masks add to scores of a shape.
absl::StatusOr<Value> AttentionBias(Context& c, const std::optional<Tensor>& mask, bool causal,
                                    const TensorType& scores) {
  const Value never = build::Number(scores.dtype, -INFINITY);
  Value bias = build::Number(scores.dtype, 0);
  if (mask) {
    if (IsInteger(mask->dtype())) {
      return TypeError("mask must be bool or float, not ", NameOf(mask->dtype()));
    }
    RD_RETURN_IF_ERROR(RequireBroadcasts(c, mask->shape(), scores.shape));
    bias = IsFloat(mask->dtype()) ? c.Read(*mask, scores.dtype)
                                  : build::Select(c.Read(*mask), bias, never);
  }
  if (!causal) return bias;
  const Dim& queries = scores.shape[scores.rank() - 2];
  const Dim& keys = scores.shape.back();
  return build::Select(DiagonalNumbers(queries, keys) <= FromDim(keys - queries), bias, never);
}

Value DefaultScale(const Dim& depth, DType dtype) {
  const Dim size = Max(depth, 1);
  if (size.is_constant()) return build::Number(dtype, 1 / std::sqrt(size.constant()));
  return 1.0 / build::Map(ScalarOp::kSqrt, FromDim(size, dtype));
}

}  // namespace

Result Matmul(Context& c, const Tensor& x1, const Tensor& x2) {
  RD_RETURN_IF_ERROR(CheckMinRank("x1", x1, 1));
  RD_RETURN_IF_ERROR(CheckMinRank("x2", x2, 1));
  RD_ASSIGN_OR_RETURN(const DType dtype, ProductType(x1, {x2}));
  return Product(c, c.Read(x1, dtype), c.Read(x2, dtype));
}

Result Linear(Context& c, const Tensor& x, const Tensor& weight,
              const std::optional<Tensor>& bias) {
  RD_RETURN_IF_ERROR(CheckMinRank("x", x, 1));
  RD_RETURN_IF_ERROR(CheckRank("weight", weight, 2));
  if (bias) RD_RETURN_IF_ERROR(RequireShape(c, "bias", bias->shape(), {weight.dim(0)}));
  RD_ASSIGN_OR_RETURN(const DType dtype, ProductType(x, {weight, bias}));
  const auto wide = [&](const Tensor& tensor) { return build::Widen(c.Read(tensor, dtype)); };
  RD_ASSIGN_OR_RETURN(const Value product, Product(c, wide(x), build::Transpose(wide(weight))));
  return build::Cast(bias ? product + wide(*bias) : product, dtype);
}

Result Tensordot(Context& c, const Tensor& x1, const Tensor& x2, const Pairs& axes) {
  RD_ASSIGN_OR_RETURN(const DType dtype, ProductType(x1, {x2}));
  RD_ASSIGN_OR_RETURN(const auto contracted, ContractedAxes(axes, x1.rank(), x2.rank()));
  const auto& [inner1, inner2] = contracted;
  for (size_t i = 0; i < inner1.size(); ++i) {
    RD_RETURN_IF_ERROR(RequireContracts(c, x1.shape()[inner1[i]], x2.shape()[inner2[i]]));
  }
  const Ints outer1 = OtherAxes(inner1, x1.rank());
  const Ints outer2 = OtherAxes(inner2, x2.rank());
  const Value product = build::MatMul(AsMatrix(c.Read(x1, dtype), outer1, inner1),
                                      AsMatrix(c.Read(x2, dtype), inner2, outer2));
  return build::Reshape(product, Joined(SizesOf(x1.shape(), outer1), SizesOf(x2.shape(), outer2)));
}

Result Vecdot(Context& c, const Tensor& x1, const Tensor& x2, int64_t axis) {
  RD_ASSIGN_OR_RETURN(const DType dtype, ProductType(x1, {x2}));
  RD_ASSIGN_OR_RETURN(const int axis1, NormalizeAxis(axis, x1.rank()));
  RD_ASSIGN_OR_RETURN(const int axis2, NormalizeAxis(axis, x2.rank()));
  RD_RETURN_IF_ERROR(RequireContracts(c, x1.dim(axis1), x2.dim(axis2)));
  const Value a = build::MoveAxis(build::Widen(c.Read(x1, dtype)), axis1, x1.rank() - 1);
  const Value b = build::MoveAxis(build::Widen(c.Read(x2, dtype)), axis2, x2.rank() - 1);
  RD_ASSIGN_OR_RETURN(const Shape shape, BroadcastTogether(c, a.shape(), b.shape()));
  return build::Cast(build::Reduce(ScalarOp::kAdd, a * b, {std::ssize(shape) - 1}), dtype);
}

Result Attention(Context& c, const Tensor& q, const Tensor& k, const Tensor& v,
                 const std::optional<Tensor>& mask, bool causal, std::optional<double> scale) {
  RD_RETURN_IF_ERROR(CheckMinRank("q", q, 2));
  RD_RETURN_IF_ERROR(CheckMinRank("k", k, 2));
  RD_RETURN_IF_ERROR(CheckMinRank("v", v, 2));
  RD_ASSIGN_OR_RETURN(const DType dtype, CommonType(q, {k, v}));
  RD_RETURN_IF_ERROR(CheckFloat(dtype));
  RD_RETURN_IF_ERROR(RequireContracts(c, q.dim(-1), k.dim(-1)));
  RD_RETURN_IF_ERROR(c.RequireEqual(k.dim(-2), v.dim(-2), [&] {
    return ValueError("there are ", k.dim(-2).ToString(), " keys, but ", v.dim(-2).ToString(),
                      " values");
  }));
  const Value queries = build::Widen(c.Read(q, dtype));
  const Value keys = build::Widen(c.Read(k, dtype));
  const Value values = build::Widen(c.Read(v, dtype));
  const DType wide = queries.dtype();

  const int64_t group = HeadsInGroup(q, k);
  RD_ASSIGN_OR_RETURN(Shape batch,
                      BroadcastTogether(c, BatchOf(queries), BatchOfGroups(keys, group)));
  RD_ASSIGN_OR_RETURN(batch, BroadcastTogether(c, batch, BatchOfGroups(values, group)));
  const TensorType scores = {wide, Joined(batch, {q.dim(-2), k.dim(-2)})};
  RD_RETURN_IF_ERROR(CheckLimits(scores.shape));
  RD_ASSIGN_OR_RETURN(const Value bias, AttentionBias(c, mask, causal, scores));
  const Value factor = scale ? build::Number(wide, *scale) : DefaultScale(q.dim(-1), wide);
  if (group == 1) return build::Cast(build::Attention(queries, keys, values, factor, bias), dtype);

  const Value grouped = build::Attention(GroupHeads(queries, group), GroupHeads(keys, 1),
                                         GroupHeads(values, 1), factor, GroupHeads(bias, group));
  return build::Cast(build::Reshape(grouped, Joined(batch, {q.dim(-2), v.dim(-1)})), dtype);
}

}  // namespace rondel::ops
