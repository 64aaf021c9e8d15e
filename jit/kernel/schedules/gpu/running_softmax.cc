#include "jit/kernel/schedules/gpu/running_softmax.h"

#include <cmath>

#include "jit/kernel/math/scalar_ops.h"
#include "jit/kernel/schedules/point.h"

namespace rondel::kernel::gpu {

constexpr DType kFloat = DType::kFloat32;

RunningSoftmax::RunningSoftmax(Writer& writer, const Context& context, const Node& attention,
                               const Index& query)
    : writer_(writer),
      builder_(writer.builder()),
      formulas_(context.residences),
      kind_(SoftmaxKindOf(attention.operation())),
      key_count_(attention.operand(1).dim(-2)),
      key_(Dim::Index("scored", key_count_)),
      scale_(formulas_.ReadOperand(attention.operand(3), {})),
      bias_(formulas_.ReadOperand(attention.operand(4), Joined(query, {key_}))),
      top_(builder_.Declare(builder_.Float(kFloat, -INFINITY))),
      total_(builder_.Declare(builder_.Float(kFloat, 0))) {
  if (attention.operands().size() > kVisibleOperand) {
    visible_ = formulas_.ReadOperand(attention.operand(kVisibleOperand), Joined(query, {key_}));
  }
}

Reg RunningSoftmax::Score(Reg product, Reg key, Reg exists) {
  writer_.Bind(key_, key);
  const Reg scale = Point(writer_, formulas_).ValueOf(scale_);
  Point point(writer_, formulas_, {.exists = exists});
  const Reg bias = point.ValueOf(bias_);
  Reg score = product * scale + bias;
  if (visible_ != kNoFormula) score = Select(point.ValueOf(visible_), score, bias);
  return exists ? Select(exists, score, Like(score, -INFINITY)) : score;
}

Reg RunningSoftmax::Relative(Reg score) {
  const Reg top = builder_.Get(top_);
  return EmitScalarOp(ScalarOp::kExp, kFloat,
                      {score - Select(top == -INFINITY, Like(top, 0), top)});
}

Reg RunningSoftmax::Raise(Reg highest) {
  const Reg before = top();
  builder_.Set(top_, Highest({before, highest}));
  const Reg factor = Relative(before);
  builder_.Set(total_, total() * factor);
  return Guarded(factor);
}

Reg RunningSoftmax::Weigh(Reg score) {
  const Reg weight = Relative(score);
  builder_.Set(total_, total() + weight);
  return Guarded(weight);
}

Reg RunningSoftmax::Guarded(Reg weight) const {
  return kind_ == SoftmaxKind::kNanToZero ? Select(weight == weight, weight, Like(weight, 0))
                                          : weight;
}

Reg RunningSoftmax::Normalize(Reg sums, Reg total) {
  const Reg mean = sums / total;
  if (kind_ == SoftmaxKind::kNanToZero) return Select(Like(total, 0) < total, mean, sums - sums);
  const Reg is_zero = (kind_ == SoftmaxKind::kPlain ? writer_.ValueOf(key_count_) : total) == 0.0;
  return Select(is_zero, Like(total, 0), mean);
}

Reg Highest(absl::Span<const Reg> scores) {
  if (scores.size() == 1) return scores.front();
  const size_t half = scores.size() / 2;
  return EmitScalarOp(ScalarOp::kMax, kFloat,
                      {Highest(scores.first(half)), Highest(scores.subspan(half))});
}

Dim OpsOfAttention(const Node& attention) {
  constexpr int kOpsPerScore = 5;
  const Shape& result = attention.type().shape;
  const Value& keys = attention.operand(1);
  return ElementCount(absl::MakeSpan(result).first(result.size() - 1)) * keys.dim(-2) *
         ((keys.dim(-1) + result.back()) * 2 + kOpsPerScore);
}

}  // namespace rondel::kernel::gpu
