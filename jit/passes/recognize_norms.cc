// The rule of fusion makes one kernel of a norm however it is spelled. What a spelling can still
// cost is a division or a power for each element, where a product would do.
#include "jit/graph/build.h"
#include "jit/passes/lower.h"
#include "jit/passes/match.h"
#include "jit/passes/passes.h"

namespace rondel {
namespace {

using match::IsMap;

// A mean of squares, perhaps plus an epsilon: never -inf or -0, where a power and a root differ.
bool IsMeanSquare(Value x) {
  if (const auto sum = match::WithNumber(x, ScalarOp::kAdd)) {
    if (!(sum->second >= 0)) return false;
    x = sum->first;
  }
  if (x->opcode() == Opcode::kReshape) x = x->operand(0);
  if (const auto multiple = match::AsMultiple(x); multiple && multiple->second > 0) {
    x = multiple->first;
  } else if (IsMap(x, ScalarOp::kDiv) && IsMap(x->operand(1), ScalarOp::kCast) &&
             x->operand(1)->operand(0)->opcode() == Opcode::kDimValue &&
             ProvablyNonNegative(x->operand(1)->operand(0)->dims()[0])) {
    x = x->operand(0);
  } else {
    return false;
  }
  if (x->opcode() == Opcode::kReshape) x = x->operand(0);
  if (!match::IsReduce(x, ScalarOp::kAdd)) return false;
  const Value& square = x->operand(0);
  return IsMap(square, ScalarOp::kMul) && square->operand(0).node() == square->operand(1).node();
}

Value Rewrite(const Node& map, absl::Span<const Value> operands) {
  const ScalarOp op = map.operation().scalar_op;
  if (!match::IsWideFloat(operands[0])) return {};
  if (op == ScalarOp::kPow && operands[0].type() == map.type() && IsMeanSquare(operands[0])) {
    const std::optional<double> exponent = match::NumberIn(operands[1]);
    if (exponent == 0.5) return build::Map(ScalarOp::kSqrt, operands[0]);
    if (exponent == -0.5) return 1.0 / build::Map(ScalarOp::kSqrt, operands[0]);
  }
  // The reciprocal of a square root neither overflows nor underflows.
  if (op == ScalarOp::kDiv && operands[1].type() != map.type() &&
      IsMap(operands[1], ScalarOp::kSqrt) && IsMeanSquare(operands[1]->operand(0))) {
    return operands[0] * (1.0 / operands[1]);
  }
  return {};
}

}  // namespace

Graph RecognizeNorms(const Graph& graph) { return Lower(graph, Opcode::kMap, Rewrite); }

}  // namespace rondel
