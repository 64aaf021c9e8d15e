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
      softmax_(attention),
      key_(Dim::Index("scored", attention.operand(1).dim(-2))),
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

Reg RunningSoftmax::Raise(Reg highest) {
  const Reg before = top();
  builder_.Set(top_, Highest({before, highest}));
  const Reg factor = Softmax::Relative(before, top());
  builder_.Set(total_, total() * factor);
  return softmax_.Guarded(factor);
}

Reg RunningSoftmax::Weigh(Reg score) {
  const Reg weight = Softmax::Relative(score, top());
  builder_.Set(total_, total() + weight);
  return softmax_.Guarded(weight);
}

Reg Highest(absl::Span<const Reg> scores) {
  if (scores.size() == 1) return scores.front();
  const size_t half = scores.size() / 2;
  return EmitScalarOp(ScalarOp::kMax, kFloat,
                      {Highest(scores.first(half)), Highest(scores.subspan(half))});
}

}  // namespace rondel::kernel::gpu
