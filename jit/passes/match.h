// Questions that passes ask of a node when they look for a pattern.
#pragma once

#include <optional>
#include <utility>

#include "jit/graph/node.h"

namespace rondel::match {

inline bool IsMap(const Value& x, ScalarOp op) {
  return x->opcode() == Opcode::kMap && x->operation().scalar_op == op;
}

inline bool IsReduce(const Value& x, ScalarOp op) {
  return x->opcode() == Opcode::kReduce && x->operation().scalar_op == op;
}

// Only these are rewritten, as 16-bit floats round after each op, and may overflow there.
inline bool IsWideFloat(const Value& x) { return IsFloat(x.dtype()) && !IsHalf(x.dtype()); }

// The value of each element, if it is a constant float.
inline std::optional<double> NumberIn(const Value& x) {
  if (x->opcode() != Opcode::kConstant || !IsFloat(x.dtype())) return std::nullopt;
  return DecodeFloat(x.dtype(), x->ints()[0]);
}

// Whether a map gives one element for each of this operand's.
inline bool KeepsShapeOf(const Value& map, const Value& operand) {
  if (map.rank() != operand.rank()) return false;
  for (int axis = 0; axis < map.rank(); ++axis) {
    if (operand.dim(axis) == 1 && map.dim(axis) != 1) return false;
  }
  return true;
}

// The other operand and the number, if x is `op` of a value and a constant in either order.
inline std::optional<std::pair<Value, double>> WithNumber(const Value& x, ScalarOp op) {
  if (!IsMap(x, op)) return std::nullopt;
  for (const int side : {1, 0}) {
    if (const auto number = NumberIn(x->operand(side))) return {{x->operand(1 - side), *number}};
  }
  return std::nullopt;
}

// The value and its factor, if x is a value times or over a constant.
inline std::optional<std::pair<Value, double>> AsMultiple(const Value& x) {
  if (!IsMap(x, ScalarOp::kDiv)) return WithNumber(x, ScalarOp::kMul);
  const std::optional<double> divisor = NumberIn(x->operand(1));
  if (!divisor) return std::nullopt;
  return {{x->operand(0), 1 / *divisor}};
}

}  // namespace rondel::match
