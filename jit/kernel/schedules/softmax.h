// What attention does with its scores, on any device.
#pragma once

#include "jit/graph/attention.h"
#include "jit/kernel/schedules/writer.h"

namespace rondel::kernel {

class Softmax {
 public:
  explicit Softmax(const Node& attention)
      : kind_(SoftmaxKindOf(attention.operation())), key_count_(attention.operand(1).dim(-2)) {}

  // The weight of a score in a row whose highest is `top`.
  static Reg Relative(Reg score, Reg top);
  // The weight as it multiplies a value. The row's total takes it unguarded.
  Reg Guarded(Reg weight) const;
  Reg Normalize(Writer& writer, Reg sums, Reg total) const;

 private:
  SoftmaxKind kind_;
  Dim key_count_;
};

Dim OpsOfAttention(const Node& attention);

}  // namespace rondel::kernel
