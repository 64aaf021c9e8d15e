#include "jit/kernel/schedules/softmax.h"

#include <cmath>

#include "jit/kernel/math/scalar_ops.h"

namespace rondel::kernel {

Reg Softmax::Relative(Reg score, Reg top) {
  return EmitDecay(score - Select(top == -INFINITY, Like(top, 0), top));
}

Reg Softmax::Guarded(Reg weight) const {
  // Max gives its second operand for a NaN.
  return kind_ == SoftmaxKind::kNanToZero ? Max(weight, Like(weight, 0)) : weight;
}

Reg Softmax::Normalize(Writer& writer, Reg sums, Reg total) const {
  const Reg mean = sums / total;
  if (kind_ == SoftmaxKind::kNanToZero) return Select(Like(total, 0) < total, mean, sums - sums);
  const Reg is_zero = (kind_ == SoftmaxKind::kPlain ? writer.ValueOf(key_count_) : total) == 0.0;
  return Select(is_zero, Like(total, 0), mean);
}

Dim OpsOfAttention(const Node& attention) {
  constexpr int kOpsPerScore = 5;
  const Shape& result = attention.type().shape;
  const Value& keys = attention.operand(1);
  return ElementCount(absl::MakeSpan(result).first(result.size() - 1)) * keys.dim(-2) *
         ((keys.dim(-1) + result.back()) * 2 + kOpsPerScore);
}

}  // namespace rondel::kernel
