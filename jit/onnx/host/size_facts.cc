#include "jit/onnx/host/size_facts.h"

#include <algorithm>
#include <utility>

#include "absl/functional/function_ref.h"
#include "jit/onnx/limits.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

// Learning is only ever an optimisation, so it may stop anywhere.
constexpr int kMaxRounds = 16;
constexpr size_t kMaxFactsConsulted = 32;
constexpr int64_t kMaxComplexityToSplit = 24;

Dim Within(const std::string& name, Interval bounds) {
  return bounds.min == bounds.max ? Dim(bounds.min) : Dim::Symbol(name, bounds.min, bounds.max);
}

// The greatest number from 0 to `most` for which something holds that also holds for those below.
int64_t Bisect(int64_t most, absl::FunctionRef<bool(int64_t)> holds) {
  if (most == 0 || !holds(1)) return 0;
  int64_t low = 1;
  while (low < most) {
    const int64_t middle = low + (most - low + 1) / 2;
    if (holds(middle)) {
      low = middle;
    } else {
      most = middle - 1;
    }
  }
  return low;
}

}  // namespace

Dim SizeFacts::Symbol::Own() const { return Within(name, bounds); }

void SizeFacts::AddSymbol(const std::string& name, Interval bounds, bool is_named) {
  if (index_.try_emplace(name, symbols_.size()).second)
    symbols_.push_back({name, bounds, is_named});
}

Dim SizeFacts::Declared(const Dim& dim) const {
  return dim.Substitute([&](const Atom& atom) {
    const Symbol& symbol = symbols_[index_.at(atom.name)];
    return std::optional(symbol.is_named ? symbol.Own() : Current(symbol.Own()));
  });
}

Dim SizeFacts::Current(const Dim& dim) const {
  return dim.Substitute([&](const Atom& atom) {
    const Symbol& symbol = symbols_[index_.at(atom.name)];
    return std::optional(symbol.replacement ? Current(*symbol.replacement) : symbol.Own());
  });
}

absl::Status SizeFacts::Add(const Dim& non_negative, const absl::Status& failure) {
  if (ProvablyNonNegative(non_negative)) return absl::OkStatus();
  if (ProvablyLess(non_negative, 0)) return failure;
  // A lower bound on a minimum is one on both of its operands.
  for (const Term& term : non_negative.terms()) {
    const Atom& atom = *term.factors.front();
    const Atom::Kind splits = term.coefficient > 0 ? Atom::Kind::kMin : Atom::Kind::kMax;
    if (term.factors.size() > 1 || atom.kind != splits) continue;
    if (non_negative.Complexity() > kMaxComplexityToSplit) break;
    const Dim rest = non_negative - Dim(term.factors.front()) * term.coefficient;
    RD_RETURN_IF_ERROR(Add(rest + atom.a * term.coefficient, failure));
    return Add(rest + atom.b * term.coefficient, failure);
  }
  if (stated_.insert(non_negative).second) facts_.push_back({non_negative, failure});
  return absl::OkStatus();
}

absl::Status SizeFacts::Restate() {
  stated_.clear();
  for (const auto& [non_negative, failure] : std::exchange(facts_, {})) {
    RD_RETURN_IF_ERROR(Add(Current(non_negative), failure));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> SizeFacts::TightenBounds() {
  bool has_changed = false;
  for (const Assertion& fact : facts_) {
    std::vector<AtomRef> atoms;
    fact.non_negative.ForEachSymbol([&](const AtomRef& atom) { atoms.push_back(atom); });
    for (const AtomRef& atom : atoms) {
      Interval& bounds = Find(*atom).bounds;
      const auto fails = [&](Interval part) {
        return ProvablyLess(fact.non_negative.Substitute(*atom, Within(atom->name, part)), 0);
      };
      if (fails(bounds)) return fact.failure;
      const Interval old = bounds;
      bounds.min += Bisect(old.max - old.min,
                           [&](int64_t count) { return fails({old.min, old.min + count - 1}); });
      const int64_t max = old.max - Bisect(old.max - bounds.min, [&](int64_t count) {
                            return fails({old.max - count + 1, old.max});
                          });
      // One that comes only from another symbol's default is of no use.
      if (max < kDefaultMaxSize / 1024 || max == bounds.min) bounds.max = max;
      has_changed |= bounds.min != old.min || bounds.max != old.max;
    }
  }
  return has_changed;
}

bool SizeFacts::ReplaceSymbols() {
  bool has_changed = false;
  std::vector<Assertion> inherited;
  for (const Assertion& fact : facts_) {
    if (!stated_.contains(-fact.non_negative)) continue;
    const Dim zero = Current(fact.non_negative);
    Symbol* best = nullptr;
    Dim best_replacement;
    for (const Term& term : zero.terms()) {
      const AtomRef& atom = term.factors.front();
      if (term.factors.size() > 1 || !atom->is_symbol()) continue;
      if (term.coefficient != 1 && term.coefficient != -1) continue;
      const Dim replacement = Dim(atom) - zero * term.coefficient;
      if (replacement.Mentions(*atom) || !ProvablyNonNegative(replacement)) continue;
      // The symbols that users know, and those of the first inputs, are the ones to keep.
      Symbol* const symbol = &Find(*atom);
      if (best == nullptr ||
          std::pair(!symbol->is_named, symbol) > std::pair(!best->is_named, best)) {
        best = symbol;
        best_replacement = replacement;
      }
    }
    if (best == nullptr) continue;
    best->replacement = best_replacement;
    best->mismatch = fact.failure;
    const auto [min, max] = best->bounds;
    const absl::Status outside =
        ValueError(best->name, " would be outside its bounds of ", min, " to ", max);
    inherited.push_back({best_replacement - min, outside});
    if (max != kDefaultMaxSize) inherited.push_back({max - best_replacement, outside});
    has_changed = true;
  }
  facts_.insert(facts_.end(), inherited.begin(), inherited.end());
  return has_changed;
}

absl::StatusOr<bool> SizeFacts::Learn(absl::Span<const Assertion> assertions) {
  const size_t known = facts_.size();
  for (const auto& [non_negative, failure] : assertions) {
    RD_RETURN_IF_ERROR(Add(Current(non_negative), failure));
  }
  if (facts_.size() == known) return false;
  for (int round = 0; round < kMaxRounds; ++round) {
    RD_ASSIGN_OR_RETURN(const bool is_tighter, TightenBounds());
    if (!is_tighter && !ReplaceSymbols()) break;
    RD_RETURN_IF_ERROR(Restate());
  }
  return true;
}

bool SizeFacts::Implies(const Dim& non_negative) const {
  return std::ranges::any_of(
      absl::MakeSpan(facts_).subspan(0, kMaxFactsConsulted),
      [&](const Assertion& fact) { return ProvablyLessEqual(fact.non_negative, non_negative); });
}

Dim SizeFacts::Simplify(const Dim& dim) const {
  if (facts_.empty()) return dim;
  const auto simplified = [&](const AtomRef& atom) {
    if (atom->is_symbol()) return Dim(atom);
    const Dim a = Simplify(atom->a);
    const Dim b = Simplify(atom->b);
    if (atom->kind == Atom::Kind::kFloorDiv) return FloorDiv(a, b);
    if (atom->kind == Atom::Kind::kMod) return Mod(a, b);
    const bool is_min = atom->kind == Atom::Kind::kMin;
    if (Implies(b - a)) return is_min ? a : b;
    if (Implies(a - b)) return is_min ? b : a;
    return is_min ? Min(a, b) : Max(a, b);
  };
  Dim sum = dim.constant();
  for (const Term& term : dim.terms()) {
    Dim product = term.coefficient;
    for (const AtomRef& atom : term.factors) product = product * simplified(atom);
    sum = sum + product;
  }
  return sum;
}

std::vector<Assertion> SizeFacts::Assertions() const {
  std::vector<Assertion> assertions;
  for (const Symbol& symbol : symbols_) {
    if (!symbol.replacement || !symbol.is_named) continue;
    const Dim replacement = Current(*symbol.replacement);
    const absl::Status failure = ValueError(symbol.name, " must equal ", replacement.ToString(),
                                            ", for ", symbol.mismatch.message());
    assertions.push_back({symbol.Own() - replacement, failure});
    assertions.push_back({replacement - symbol.Own(), failure});
  }
  assertions.insert(assertions.end(), facts_.begin(), facts_.end());
  return assertions;
}

}  // namespace rondel::onnx
