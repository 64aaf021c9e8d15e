// Proves inequalities between dims, by replacing one atom at a time with its worst case.
#include "runtime/dim.h"
#include "runtime/dim_internal.h"

namespace rondel {
namespace {

using Kind = Atom::Kind;

class Prover {
 public:
  bool NonNegative(const Dim& dim) {
    const Interval bounds = dim.Bounds();
    if (bounds.min >= 0) return true;
    if (bounds.max < 0 || --fuel_ < 0 || HasSaturated(dim)) return false;
    const Atom& atom = NextToEliminate(dim);
    const auto [factor, rest] = dim_internal::FactorOut(dim, atom);
    const auto holds_at = [&](const Dim& value) { return NonNegative(factor * value + rest); };

    const bool rising = NonNegative(factor);
    const bool falling = !rising && NonNegative(-factor);
    if (atom.kind == Kind::kMin || atom.kind == Kind::kMax) {
      const bool either_will_do = atom.kind == Kind::kMin ? falling : rising;
      return either_will_do ? holds_at(atom.a) || holds_at(atom.b)
                            : holds_at(atom.a) && holds_at(atom.b);
    }
    if (!rising && !falling) return false;
    if (falling && atom.kind == Kind::kIndex) return holds_at(atom.a - 1);
    if (atom.kind == Kind::kFloorDiv && DivisorIsPositive(atom)) {
      // a - b < b * (a // b) <= a, and the inequality may be multiplied by b.
      const Dim extreme = rising ? atom.a - atom.b + 1 : atom.a;
      if (NonNegative(factor * extreme + (rest + 1) * atom.b - 1)) return true;
    }
    if (falling && atom.kind == Kind::kMod && DivisorIsPositive(atom) && holds_at(atom.b - 1)) {
      return true;
    }
    const int64_t worst = rising ? atom.bounds.min : atom.bounds.max;
    return !IsHuge(worst) && holds_at(worst);
  }

 private:
  static bool IsHuge(int64_t value) {
    constexpr int64_t kHuge = int64_t{1} << 62;
    return value >= kHuge || value <= -kHuge;
  }

  // Arithmetic that has saturated no longer says anything true.
  static bool HasSaturated(const Dim& dim) {
    for (const Term& term : dim.terms()) {
      if (IsHuge(term.coefficient)) return true;
    }
    return IsHuge(dim.constant());
  }

  // An atom goes before those in which its own bounds are stated.
  static const Atom& NextToEliminate(const Dim& dim) {
    const auto priority = [](const Atom& atom) {
      return std::pair(atom.complexity, atom.kind == Kind::kIndex);
    };
    const Atom* best = dim.terms().front().factors.front().get();
    for (const Term& term : dim.terms()) {
      for (const AtomRef& atom : term.factors) {
        if (priority(*atom) > priority(*best)) best = atom.get();
      }
    }
    return *best;
  }

  // A loop variable is only ever divided by the size of something that is not empty.
  static bool DivisorIsPositive(const Atom& division) {
    bool in_loop = false;
    division.a.ForEachSymbol([&](const AtomRef& atom) { in_loop |= atom->kind == Kind::kIndex; });
    return in_loop || division.b.Bounds().min > 0;
  }

  int fuel_ = 48;
};

Dim Extremum(Kind kind, const Dim& a, const Dim& b) {
  const bool is_min = kind == Kind::kMin;
  if (a.is_constant() && b.is_constant()) return (a.constant() < b.constant()) == is_min ? a : b;
  if (ProvablyLessEqual(a, b)) return is_min ? a : b;
  if (ProvablyLessEqual(b, a)) return is_min ? b : a;
  return (a <=> b) < 0 ? dim_internal::Opaque(kind, a, b) : dim_internal::Opaque(kind, b, a);
}

}  // namespace

bool ProvablyNonNegative(const Dim& dim) { return Prover().NonNegative(dim); }

Dim Min(const Dim& a, const Dim& b) { return Extremum(Kind::kMin, a, b); }
Dim Max(const Dim& a, const Dim& b) { return Extremum(Kind::kMax, a, b); }

}  // namespace rondel
