#include "jit/onnx/host/element.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "absl/algorithm/container.h"
#include "jit/interpret/scalar.h"

namespace rondel::onnx {
namespace {

// Dims saturate where integers wrap, so they stand in only for numbers well below the ends.
constexpr int64_t kHuge = int64_t{1} << 61;
constexpr int64_t kMaxComplexity = 128;

struct Fraction {
  bool is_whole() const { return denominator == 1; }
  // A float holds it exactly, so what is computed from it is rounded only once.
  bool is_exact() const {
    return denominator.is_constant() &&
           std::has_single_bit(static_cast<uint64_t>(denominator.constant()));
  }

  Dim numerator;
  Dim denominator = 1;
};

// A float counts if it has so few bits that its product with a size is exact, as 0.5 and 3 have.
std::optional<Fraction> FractionOf(const Element& x) {
  if (!x.bits) return Fraction{x.numerator, x.denominator};
  if (!IsFloat(x.dtype)) {
    const int64_t value = DecodeInteger(x.dtype, *x.bits);
    return IsUnsigned(x.dtype) && value < 0 ? std::nullopt : std::optional(Fraction{value});
  }
  const double value = DecodeFloat(x.dtype, *x.bits);
  for (int64_t denominator = 1; denominator <= 256; denominator *= 2) {
    const double scaled = value * static_cast<double>(denominator);
    if (std::abs(scaled) <= 0x1p24 && scaled == std::trunc(scaled)) {
      return Fraction{static_cast<int64_t>(scaled), denominator};
    }
  }
  return std::nullopt;
}

bool IsHuge(const Dim& dim) { return dim.constant() > kHuge || dim.constant() < -kHuge; }
Dim Tamed(const Dim& dim) {
  return dim.is_constant() ? std::clamp(dim.constant(), -kHuge, kHuge) : dim;
}

Dim Truncated(const Fraction& x) {
  return FloorDiv(Max(x.numerator, 0), x.denominator) -
         FloorDiv(Max(-x.numerator, 0), x.denominator);
}

std::optional<Fraction> Unary(ScalarOp op, DType operand, DType result, const Fraction& x) {
  const auto& [numerator, denominator] = x;
  switch (op) {
    case ScalarOp::kNeg:
      return Fraction{-numerator, denominator};
    case ScalarOp::kAbs:
      return Fraction{Max(numerator, -numerator), denominator};
    case ScalarOp::kNot:
      return Fraction{(operand == DType::kBool ? 1 : -1) - numerator};
    case ScalarOp::kFloor:
      return Fraction{FloorDiv(numerator, denominator)};
    case ScalarOp::kCeil:
      return Fraction{CeilDiv(numerator, denominator)};
    case ScalarOp::kTrunc:
      return x.is_whole() ? x : Fraction{Truncated(x)};
    case ScalarOp::kRound:
      return x.is_whole() ? std::optional(x) : std::nullopt;
    case ScalarOp::kCast:
      if (result == DType::kBool) return Fraction{1 - IsEqual(numerator, 0)};
      return IsFloat(result) || x.is_whole() ? x : Fraction{Truncated(x)};
    default:
      return std::nullopt;
  }
}

std::optional<Dim> Order(ScalarOp op, const Dim& a, const Dim& b) {
  switch (op) {
    case ScalarOp::kEqual:
      return IsEqual(Tamed(a), Tamed(b));
    case ScalarOp::kNotEqual:
      return 1 - IsEqual(Tamed(a), Tamed(b));
    case ScalarOp::kLess:
      return IsLess(Tamed(a), Tamed(b));
    case ScalarOp::kLessEqual:
      return 1 - IsLess(Tamed(b), Tamed(a));
    default:
      return std::nullopt;
  }
}

std::optional<Dim> Whole(ScalarOp op, DType dtype, const Dim& a, const Dim& b) {
  const bool is_bool = dtype == DType::kBool;
  if (op == ScalarOp::kAnd && is_bool) return Min(a, b);
  if (op == ScalarOp::kOr && is_bool) return Max(a, b);
  if (op == ScalarOp::kXor && is_bool) return Max(a, b) - Min(a, b);
  if (op == ScalarOp::kPow && b == 2) return a * a;
  if (b == 0 || (!b.is_constant() && !ProvablyNonNegative(b))) return std::nullopt;
  if (op == ScalarOp::kFloorDiv) return FloorDiv(a, b);
  if (op == ScalarOp::kMod) return Mod(a, b);
  return std::nullopt;
}

std::optional<Fraction> Binary(ScalarOp op, DType dtype, const Fraction& a, const Fraction& b) {
  // Over a common denominator.
  const bool is_common = a.denominator == b.denominator;
  const Dim left = is_common ? a.numerator : a.numerator * b.denominator;
  const Dim right = is_common ? b.numerator : b.numerator * a.denominator;
  const Dim common = is_common ? a.denominator : a.denominator * b.denominator;
  if (const std::optional<Dim> holds = Order(op, left, right)) return Fraction{*holds};
  if (op == ScalarOp::kMin || op == ScalarOp::kMax) {
    // An end of int64 stands for "no limit".
    if (IsHuge(left) != IsHuge(right)) {
      const bool left_is_less = IsHuge(left) ? left.constant() < 0 : right.constant() > 0;
      return left_is_less == (op == ScalarOp::kMin) ? a : b;
    }
    return Fraction{op == ScalarOp::kMin ? Min(left, right) : Max(left, right), common};
  }
  if (IsHuge(left) || IsHuge(right)) return std::nullopt;
  const bool are_exact = a.is_exact() && b.is_exact();
  if (op == ScalarOp::kAdd || op == ScalarOp::kSub) {
    if (!a.is_exact() && !b.is_exact()) return std::nullopt;
    return Fraction{op == ScalarOp::kAdd ? left + right : left - right, common};
  }
  if (op == ScalarOp::kMul && are_exact) {
    return Fraction{a.numerator * b.numerator, a.denominator * b.denominator};
  }
  if (op == ScalarOp::kDiv && are_exact && right != 0 && ProvablyNonNegative(right)) {
    return Mod(left, right) == 0 && right.is_constant() ? Fraction{FloorDiv(left, right)}
                                                        : Fraction{left, right};
  }
  if (!a.is_whole() || !b.is_whole()) return std::nullopt;
  const std::optional<Dim> whole = Whole(op, dtype, left, right);
  return whole ? std::optional(Fraction{*whole}) : std::nullopt;
}

std::optional<Fraction> Select(const Dim& flag, const Fraction& a, const Fraction& b) {
  if (a.denominator != b.denominator || IsHuge(a.numerator) || IsHuge(b.numerator)) {
    return std::nullopt;
  }
  return Fraction{b.numerator + flag * (a.numerator - b.numerator), a.denominator};
}

// Such as the constant of a hash, which no arithmetic on shapes has.
bool IsLargeFactor(const Element& x) {
  const std::optional<Fraction> fraction = x.bits ? FractionOf(x) : std::nullopt;
  const int64_t limit = int64_t{1} << (x.dtype == DType::kInt64 ? 24 : 12);
  return fraction &&
         (fraction->numerator.constant() > limit || fraction->numerator.constant() < -limit);
}

std::optional<Element> Compute(ScalarOp op, DType result, absl::Span<const Element> operands) {
  const DType dtype = operands.back().dtype;
  if (!Accepts(op, dtype)) return std::nullopt;
  if (absl::c_all_of(operands, [](const Element& x) { return x.bits.has_value(); })) {
    std::vector<uint64_t> bits;
    bits.reserve(operands.size());
    for (const Element& x : operands) bits.push_back(*x.bits);
    return Element::Constant(result, EvaluateScalar(op, dtype, result, bits));
  }
  std::vector<Fraction> x;
  for (const Element& operand : operands) {
    const std::optional<Fraction> fraction = FractionOf(operand);
    if (!fraction) return std::nullopt;
    x.push_back(*fraction);
  }
  const std::optional<Fraction> y = x.size() == 1   ? Unary(op, dtype, result, x[0])
                                    : x.size() == 2 ? Binary(op, dtype, x[0], x[1])
                                                    : Select(x[0].numerator, x[1], x[2]);
  return y ? Element::Ratio(result, y->numerator, y->denominator) : std::nullopt;
}

}  // namespace

std::optional<Element> Element::Ratio(DType dtype, const Dim& numerator, const Dim& denominator) {
  if (numerator.is_constant() && denominator == 1) {
    return Constant(dtype, EncodeInteger(dtype, numerator.constant()));
  }
  if (numerator.is_constant() && denominator.is_constant()) {
    return Constant(dtype, EncodeFloat(dtype, static_cast<double>(numerator.constant()) /
                                                  static_cast<double>(denominator.constant())));
  }
  // Exporters compute sizes in these, and trust them to be wide enough.
  const bool is_wide = dtype == DType::kBool || (SizeOf(dtype) >= 4 && !IsUnsigned(dtype));
  if (!is_wide || numerator.Complexity() + denominator.Complexity() > kMaxComplexity) {
    return std::nullopt;
  }
  return Element{dtype, std::nullopt, numerator, denominator};
}

std::optional<Dim> Element::AsDim() const {
  const std::optional<Fraction> fraction = FractionOf(*this);
  return fraction && fraction->is_whole() ? std::optional(fraction->numerator) : std::nullopt;
}

std::optional<Element> ApplyScalar(ScalarOp op, DType result, absl::Span<const Element> operands) {
  std::optional<Element> element = Compute(op, result, operands);
  if (!element) return element;
  element->is_provisional = std::ranges::any_of(operands, &Element::is_provisional) ||
                            (!element->bits && absl::c_any_of(operands, IsLargeFactor) &&
                             (op == ScalarOp::kMul || op == ScalarOp::kAdd));
  return element;
}

Dim IsLess(const Dim& a, const Dim& b) {
  if (ProvablyLess(a, b)) return 1;
  return ProvablyLessEqual(b, a) ? 0 : Min(Max(b - a, 0), 1);
}

Dim IsEqual(const Dim& a, const Dim& b) { return 1 - IsLess(a, b) - IsLess(b, a); }

}  // namespace rondel::onnx
