// GELU is x / 2 times a gate, 1 + erf(x / sqrt(2)) or 1 + tanh(a x + b x^3). Only the gate is
// rewritten: the order of the other products decides where they overflow, and costs nothing.
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "jit/graph/build.h"
#include "jit/passes/lower.h"
#include "jit/passes/match.h"
#include "jit/passes/passes.h"

namespace rondel {
namespace {

using match::IsMap;

// Coefficients, from the constant term up.
using Cubic = std::array<double, 4>;

constexpr int kMaxDepth = 5;

// People write these constants with as few as four digits.
bool IsNear(double number, double exact) { return std::abs(number / exact - 1) < 1e-3; }

// Sums and products of x and of such constants cannot cancel, and overflow only where the gate has
// long been 0 or 2.
bool IsTame(double number) { return number >= 1e-3 && number <= 1e3; }

std::optional<Cubic> Times(const Cubic& a, const Cubic& b) {
  Cubic product = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

std::optional<Cubic> AsCubicOf(const Value& x, const Value& value, int depth = 0) {
  if (value.node() == x.node()) return Cubic{0, 1};
  if (const std::optional<double> number = match::NumberIn(value)) {
    return IsTame(*number) ? std::optional(Cubic{*number}) : std::nullopt;
  }
  if (depth == kMaxDepth || value->opcode() != Opcode::kMap || value->operands().size() != 2) {
    return std::nullopt;
  }
  std::optional<Cubic> a = AsCubicOf(x, value->operand(0), depth + 1);
  const std::optional<Cubic> b = a ? AsCubicOf(x, value->operand(1), depth + 1) : std::nullopt;
  if (!a || !b) return std::nullopt;
  if (IsMap(value, ScalarOp::kMul)) return Times(*a, *b);
  if (IsMap(value, ScalarOp::kPow) && *a == Cubic{0, 1} && *b == Cubic{3}) return Cubic{0, 0, 0, 1};
  if (!IsMap(value, ScalarOp::kAdd)) return std::nullopt;
  for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

Value TanhGate(const Value& argument) {
  constexpr double kLinear = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  // Every operand but the constants leads to x, so any one path meets it.
  Value x = argument;
  for (int depth = 0; depth < kMaxDepth && x->opcode() == Opcode::kMap; ++depth) {
    x = x->operand(match::NumberIn(x->operand(0)) ? std::ssize(x->operands()) - 1 : 0);
    const std::optional<Cubic> cubic = AsCubicOf(x, argument);
    if (!cubic || x.type() != argument.type()) continue;
    const auto [constant, linear, square, cube] = *cubic;
    if (constant == 0 && square == 0 && IsNear(linear, kLinear) &&
        IsNear(cube, kLinear * 0.044715)) {
      // This costs less, and does not cancel.
      return 2.0 / (build::Map(ScalarOp::kExp, x * (x * x * (-2 * cube) + -2 * linear)) + 1.0);
    }
  }
  return {};
}

Value ErfGate(const Value& argument) {
  const auto multiple = match::AsMultiple(argument);
  if (!multiple || !IsNear(multiple->second, 1 / std::numbers::sqrt2)) return {};
  return build::Map(ScalarOp::kErf, multiple->first * multiple->second) + 1.0;
}

}  // namespace

Graph RecognizeGelu(const Graph& graph) {
  return Lower(graph, Opcode::kMap, [](const Node& map, absl::Span<const Value> operands) {
    if (map.operation().scalar_op != ScalarOp::kAdd || !match::IsWideFloat(operands[0])) {
      return Value();
    }
    for (const int side : {0, 1}) {
      const Value& curve = operands[side];
      if (match::NumberIn(operands[1 - side]) != 1.0) continue;
      Value gate;
      if (IsMap(curve, ScalarOp::kTanh)) gate = TanhGate(curve->operand(0));
      if (IsMap(curve, ScalarOp::kErf)) gate = ErfGate(curve->operand(0));
      if (gate && gate.type() == map.type()) return gate;
    }
    return Value();
  });
}

}  // namespace rondel
