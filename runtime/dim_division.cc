// Simplifies quotients and remainders. Reshapes turn into these, so how well they cancel decides
// whether a kernel's loads are contiguous.
#include <algorithm>
#include <numeric>

#include "runtime/dim.h"
#include "runtime/dim_internal.h"

namespace rondel {
namespace {

using dim_internal::FloorDivide;
using dim_internal::FloorModulo;
using dim_internal::Opaque;
using Kind = Atom::Kind;

// dividend == quotient * divisor + remainder.
struct Division {
  Dim quotient;
  Dim remainder;
};

Term LeadingTerm(const Dim& dim) {
  return dim.is_constant() ? Term{dim.constant(), {}} : dim.terms().front();
}

Dim AsDim(Term term) { return Dim(0, {std::move(term)}); }

// Moves from `factors` to the result those that `other` has too.
std::vector<AtomRef> TakeCommon(std::vector<AtomRef>& factors, const std::vector<AtomRef>& other) {
  std::vector<AtomRef> common;
  for (const AtomRef& wanted : other) {
    const auto found =
        std::ranges::find_if(factors, [&](const AtomRef& factor) { return *factor == *wanted; });
    if (found == factors.end()) continue;
    common.push_back(wanted);
    factors.erase(found);
  }
  return common;
}

std::optional<Term> DivideExactly(Term term, const Term& divisor) {
  if (FloorModulo(term.coefficient, divisor.coefficient) != 0) return std::nullopt;
  if (TakeCommon(term.factors, divisor.factors).size() != divisor.factors.size()) {
    return std::nullopt;
  }
  term.coefficient = FloorDivide(term.coefficient, divisor.coefficient);
  return term;
}

// Polynomial long division. Any quotient is a right one, so it may stop early.
Division Divide(const Dim& dividend, const Dim& divisor) {
  constexpr int kMaxRounds = 4;
  const Term leading = LeadingTerm(divisor);
  Division result = {0, dividend};
  for (int round = 0; round < kMaxRounds; ++round) {
    std::vector<Term> terms;
    for (const Term& term : result.remainder.terms()) {
      if (auto part = DivideExactly(term, leading)) terms.push_back(*std::move(part));
    }
    const int64_t constant =
        divisor.is_constant() ? FloorDivide(result.remainder.constant(), divisor.constant()) : 0;
    const Dim step(constant, std::move(terms));
    if (step == 0) break;
    result = {result.quotient + step, result.remainder - step * divisor};
  }
  return result;
}

bool IsWithin(const Dim& dim, const Dim& limit) {
  return ProvablyNonNegative(dim) && ProvablyLess(dim, limit);
}

// The quotient, if it is the same for all values of the symbols.
std::optional<int64_t> ConstantQuotient(const Dim& dividend, const Dim& divisor) {
  if (dividend == 0) return 0;
  if (divisor.is_constant()) {
    const Interval bounds = dividend.Bounds();
    const int64_t low = FloorDivide(bounds.min, divisor.constant());
    if (low == FloorDivide(bounds.max, divisor.constant())) return low;
  }
  if (IsWithin(dividend, divisor)) return 0;
  if (IsWithin(dividend + divisor, divisor)) return -1;
  return std::nullopt;
}

const Atom* AsAtom(const Dim& dim, Kind kind) {
  if (dim.constant() != 0 || dim.terms().size() != 1) return nullptr;
  const Term& term = dim.terms().front();
  const bool single = term.coefficient == 1 && term.factors.size() == 1;
  return single && term.factors[0]->kind == kind ? term.factors[0].get() : nullptr;
}

Division Simplify(const Dim& dividend, const Dim& divisor);

// With r < g, (g * x + r) over (g * d) is x over d, and r joins the remainder.
std::optional<Division> CancelCommonFactor(const Dim& dividend, const Dim& divisor) {
  if (!divisor.is_constant() && (divisor.terms().size() > 1 || divisor.constant() != 0)) {
    return std::nullopt;
  }
  const Term whole = LeadingTerm(divisor);
  for (Term term : dividend.terms()) {
    const int64_t reduced = FloorModulo(term.coefficient, whole.coefficient);
    const Dim common =
        AsDim({std::gcd(reduced, whole.coefficient), TakeCommon(term.factors, whole.factors)});
    if (common == 1 || common == divisor || !ProvablyNonNegative(common)) continue;
    const auto [high, low] = Divide(dividend, common);
    if (low != 0 && !IsWithin(low, common)) continue;
    const Division inner = Simplify(high, Divide(divisor, common).quotient);
    return Division{inner.quotient, inner.remainder * common + low};
  }
  return std::nullopt;
}

Division Irreducible(const Dim& dividend, const Dim& divisor) {
  const Atom* quotient = AsAtom(dividend, Kind::kFloorDiv);
  const Atom* remainder = AsAtom(dividend, Kind::kMod);
  const bool subsumed = remainder != nullptr && Divide(remainder->b, divisor).remainder == 0;
  return {quotient != nullptr ? FloorDiv(quotient->a, quotient->b * divisor)
                              : Opaque(Kind::kFloorDiv, dividend, divisor),
          subsumed ? Mod(remainder->a, divisor) : Opaque(Kind::kMod, dividend, divisor)};
}

Division Simplify(const Dim& dividend, const Dim& divisor) {
  if (divisor.is_constant()) {
    const int64_t number = divisor.constant();
    if (dividend.is_constant() || number == 0) {
      return {FloorDivide(dividend.constant(), number), FloorModulo(dividend.constant(), number)};
    }
    if (number < 0) {
      const Division mirrored = Simplify(-dividend, -divisor);
      return {mirrored.quotient, -mirrored.remainder};
    }
  }
  const auto [quotient, remainder] = Divide(dividend, divisor);
  if (const std::optional<int64_t> rest = ConstantQuotient(remainder, divisor)) {
    return {quotient + *rest, remainder - divisor * *rest};
  }
  const std::optional<Division> cancelled = CancelCommonFactor(remainder, divisor);
  const Division rest = cancelled ? *cancelled : Irreducible(remainder, divisor);
  return {quotient + rest.quotient, rest.remainder};
}

std::optional<Dim> RecombineOnce(const Dim& dim) {
  for (const Term& term : dim.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (atom->kind != Kind::kMod) continue;
      const auto [factor, rest] = dim_internal::FactorOut(dim, *atom);
      Dim expanded = rest + factor * (atom->a - atom->b * FloorDiv(atom->a, atom->b));
      if (expanded.Complexity() < dim.Complexity()) return expanded;
    }
  }
  return std::nullopt;
}

}  // namespace

Dim FloorDiv(const Dim& a, const Dim& b) { return b == 1 ? a : Simplify(a, b).quotient; }
Dim CeilDiv(const Dim& a, const Dim& b) { return FloorDiv(a + b - 1, b); }
Dim Mod(const Dim& a, const Dim& b) { return b == 1 ? 0 : Simplify(a, b).remainder; }

Dim RecombineDivisions(const Dim& dim) {
  Dim result = dim;
  while (std::optional<Dim> smaller = RecombineOnce(result)) result = *std::move(smaller);
  return result;
}

}  // namespace rondel
