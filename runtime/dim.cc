// The canonical form of dims, and their ring operations.
#include "runtime/dim.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "runtime/dim_internal.h"

namespace rondel {

using dim_internal::FloorDivide;
using dim_internal::FloorModulo;
using dim_internal::kHighest;
using dim_internal::kLowest;
using dim_internal::SaturatingAdd;
using dim_internal::SaturatingMul;
using Kind = Atom::Kind;

namespace {

uint64_t Mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 29);
}

bool AtomBefore(const AtomRef& a, const AtomRef& b) { return (*a <=> *b) < 0; }

// Higher degrees come first, so a polynomial's first term is its leading one.
std::strong_ordering CompareFactors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return b.factors.size() <=> a.factors.size();
  for (size_t i = 0; i < a.factors.size(); ++i) {
    if (const auto order = *a.factors[i] <=> *b.factors[i]; order != 0) return order;
  }
  return std::strong_ordering::equal;
}

Dim Seal(Atom atom) {
  uint64_t hash = Mix(static_cast<uint64_t>(atom.kind), std::hash<std::string>()(atom.name));
  hash = Mix(Mix(hash, atom.a.Hash()), atom.b.Hash());
  atom.hash = Mix(hash, atom.bound_value.value_or(0));
  atom.complexity = atom.is_symbol() ? 1 : 1 + atom.a.Complexity() + atom.b.Complexity();
  return Dim(std::make_shared<const Atom>(std::move(atom)));
}

Dim MakeSymbol(Kind kind, std::string name, Interval bounds, std::optional<int64_t> value,
               const Dim& extent) {
  return Seal({kind, std::move(name), value, extent, 0, bounds, 0, 0});
}

Interval Multiply(Interval a, Interval b) {
  const auto [min, max] = std::minmax({SaturatingMul(a.min, b.min), SaturatingMul(a.min, b.max),
                                       SaturatingMul(a.max, b.min), SaturatingMul(a.max, b.max)});
  // Negating the highest value would give a finite bound.
  return {min == -kHighest ? kLowest : min, max};
}

Interval BoundsOf(Kind kind, Interval a, Interval b) {
  if (kind == Kind::kMin) return {std::min(a.min, b.min), std::min(a.max, b.max)};
  if (kind == Kind::kMax) return {std::max(a.min, b.min), std::max(a.max, b.max)};
  const int64_t least = std::max<int64_t>(b.min, 1);
  const int64_t most = std::max(b.max, least);
  if (kind == Kind::kMod) return {0, a.min >= 0 ? std::min(a.max, most - 1) : most - 1};
  Interval quotient = {a.min == kLowest ? kLowest : FloorDivide(a.min, a.min < 0 ? least : most),
                       a.max == kHighest ? kHighest : FloorDivide(a.max, a.max < 0 ? most : least)};
  if (b.min > 0) return quotient;
  return {std::min<int64_t>(quotient.min, 0), std::max<int64_t>(quotient.max, 0)};
}

Dim Apply(Kind kind, const Dim& a, const Dim& b) {
  if (kind == Kind::kFloorDiv) return FloorDiv(a, b);
  if (kind == Kind::kMod) return Mod(a, b);
  return kind == Kind::kMin ? Min(a, b) : Max(a, b);
}

int64_t Apply(Kind kind, int64_t a, int64_t b) {
  if (kind == Kind::kFloorDiv) return FloorDivide(a, b);
  if (kind == Kind::kMod) return FloorModulo(a, b);
  return kind == Kind::kMin ? std::min(a, b) : std::max(a, b);
}

std::string OperandText(const Dim& dim) {
  const bool bare = dim.is_constant() || dim.AsSymbol() != nullptr;
  return bare ? dim.ToString() : absl::StrCat("(", dim.ToString(), ")");
}

std::string TextOf(const Atom& atom, bool alone) {
  if (atom.is_symbol()) {
    return atom.bound_value ? absl::StrCat(atom.name, "=", *atom.bound_value) : atom.name;
  }
  if (atom.kind == Kind::kMin || atom.kind == Kind::kMax) {
    return absl::StrCat(atom.kind == Kind::kMin ? "min(" : "max(", atom.a.ToString(), ", ",
                        atom.b.ToString(), ")");
  }
  const std::string text = absl::StrCat(
      OperandText(atom.a), atom.kind == Kind::kMod ? " % " : " // ", OperandText(atom.b));
  return alone ? text : absl::StrCat("(", text, ")");
}

uint64_t Magnitude(int64_t value) { return value < 0 ? -static_cast<uint64_t>(value) : value; }

}  // namespace

Dim dim_internal::Opaque(Kind kind, const Dim& a, const Dim& b) {
  return Seal({kind, "", std::nullopt, a, b, BoundsOf(kind, a.Bounds(), b.Bounds()), 0, 0});
}

dim_internal::Factored dim_internal::FactorOut(const Dim& dim, const Atom& atom) {
  std::vector<Term> with;
  std::vector<Term> without;
  for (Term term : dim.terms()) {
    const auto found =
        std::ranges::find_if(term.factors, [&](const AtomRef& factor) { return *factor == atom; });
    const bool has_atom = found != term.factors.end();
    if (has_atom) term.factors.erase(found);
    (has_atom ? with : without).push_back(std::move(term));
  }
  return {Dim(0, std::move(with)), Dim(dim.constant(), std::move(without))};
}

Dim::Dim(AtomRef atom)
    : constant_(0), terms_(std::make_shared<std::vector<Term>>(1, Term{1, {std::move(atom)}})) {}

Dim::Dim(int64_t constant, std::vector<Term> terms) : constant_(constant) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return CompareFactors(a, b) < 0; });
  std::vector<Term> merged;
  merged.reserve(terms.size());
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant_ = SaturatingAdd(constant_, term.coefficient);
    } else if (!merged.empty() && CompareFactors(merged.back(), term) == 0) {
      merged.back().coefficient = SaturatingAdd(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (!merged.empty()) terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
}

Dim Dim::Symbol(std::string name, int64_t min, int64_t max) {
  return MakeSymbol(Kind::kSymbol, std::move(name), {min, max}, std::nullopt, 0);
}

Dim Dim::BoundSymbol(const Atom& symbol, int64_t value) {
  return MakeSymbol(Kind::kSymbol, symbol.name, symbol.bounds, value, 0);
}

Dim Dim::Index(std::string name, const Dim& extent) {
  if (extent.is_constant() && extent.constant() <= 1) return 0;
  const int64_t most = extent.Bounds().max;
  const Interval bounds = {0, most == kHighest ? most : std::max<int64_t>(most - 1, 0)};
  return MakeSymbol(Kind::kIndex, std::move(name), bounds, std::nullopt, extent);
}

const Atom* Dim::AsSymbol() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  if (term.coefficient != 1 || term.factors.size() != 1) return nullptr;
  return term.factors[0]->is_symbol() ? term.factors[0].get() : nullptr;
}

Interval Dim::Bounds() const {
  Interval sum = {constant_, constant_};
  for (const Term& term : terms()) {
    Interval product = {term.coefficient, term.coefficient};
    for (const AtomRef& factor : term.factors) product = Multiply(product, factor->bounds);
    const bool no_floor = sum.min == kLowest || product.min == kLowest;
    const bool no_ceiling = sum.max == kHighest || product.max == kHighest;
    sum = {no_floor ? kLowest : SaturatingAdd(sum.min, product.min),
           no_ceiling ? kHighest : SaturatingAdd(sum.max, product.max)};
  }
  return sum;
}

int64_t Dim::Complexity() const {
  int64_t total = 0;
  for (const Term& term : terms()) {
    for (const AtomRef& factor : term.factors) total += factor->complexity;
  }
  return total;
}

std::optional<int64_t> Dim::BoundValue() const {
  if (is_constant()) return constant_;
  bool all_bound = true;
  const int64_t value = Evaluate([&](const Atom& symbol) {
    all_bound = all_bound && symbol.bound_value.has_value();
    return symbol.bound_value.value_or(0);
  });
  return all_bound ? std::optional(value) : std::nullopt;
}

int64_t Dim::Evaluate(absl::FunctionRef<int64_t(const Atom&)> value_of_symbol) const {
  int64_t sum = constant_;
  for (const Term& term : terms()) {
    int64_t product = term.coefficient;
    for (const AtomRef& atom : term.factors) {
      const int64_t value = atom->is_symbol() ? value_of_symbol(*atom)
                                              : Apply(atom->kind, atom->a.Evaluate(value_of_symbol),
                                                      atom->b.Evaluate(value_of_symbol));
      product = SaturatingMul(product, value);
    }
    sum = SaturatingAdd(sum, product);
  }
  return sum;
}

void Dim::ForEachSymbol(absl::FunctionRef<void(const AtomRef&)> visit) const {
  for (const Term& term : terms()) {
    for (const AtomRef& atom : term.factors) {
      if (atom->is_symbol()) {
        visit(atom);
      } else {
        atom->a.ForEachSymbol(visit);
        atom->b.ForEachSymbol(visit);
      }
    }
  }
}

bool Dim::Mentions(const Atom& symbol) const {
  bool found = false;
  ForEachSymbol([&](const AtomRef& atom) { found = found || *atom == symbol; });
  return found;
}

Dim Dim::Substitute(absl::FunctionRef<std::optional<Dim>(const Atom&)> replacement) const {
  const auto replace = [&](const AtomRef& atom) {
    if (atom->is_symbol()) return replacement(*atom).value_or(Dim(atom));
    const Dim a = atom->a.Substitute(replacement);
    const Dim b = atom->b.Substitute(replacement);
    return a == atom->a && b == atom->b ? Dim(atom) : Apply(atom->kind, a, b);
  };
  Dim sum = constant_;
  for (const Term& term : terms()) {
    Dim product = term.coefficient;
    for (const AtomRef& atom : term.factors) product = product * replace(atom);
    sum = sum + product;
  }
  return sum;
}

Dim Dim::Substitute(const Atom& symbol, const Dim& replacement) const {
  if (!Mentions(symbol)) return *this;
  return Substitute(
      [&](const Atom& atom) { return atom == symbol ? std::optional(replacement) : std::nullopt; });
}

std::string Dim::ToString() const {
  std::string text;
  const auto append_sign = [&](int64_t value) {
    if (text.empty()) {
      text = value < 0 ? "-" : "";
    } else {
      text += value < 0 ? " - " : " + ";
    }
  };
  for (const Term& term : terms()) {
    append_sign(term.coefficient);
    const uint64_t magnitude = Magnitude(term.coefficient);
    if (magnitude != 1) absl::StrAppend(&text, magnitude, " * ");
    for (size_t i = 0; i < term.factors.size(); ++i) {
      const bool alone = term.factors.size() == 1 && term.coefficient == 1;
      absl::StrAppend(&text, i > 0 ? " * " : "", TextOf(*term.factors[i], alone));
    }
  }
  if (constant_ != 0 || text.empty()) {
    append_sign(constant_);
    absl::StrAppend(&text, Magnitude(constant_));
  }
  return text;
}

uint64_t Dim::Hash() const {
  uint64_t hash = constant_;
  for (const Term& term : terms()) {
    hash = Mix(hash, term.coefficient);
    for (const AtomRef& atom : term.factors) hash = Mix(hash, atom->hash);
  }
  return hash;
}

std::strong_ordering operator<=>(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_ || a.terms_ == b.terms_) return a.constant_ <=> b.constant_;
  return std::lexicographical_compare_three_way(
      a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
      [](const Term& x, const Term& y) {
        const auto order = CompareFactors(x, y);
        return order != 0 ? order : x.coefficient <=> y.coefficient;
      });
}

std::strong_ordering operator<=>(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  const auto plain_fields = [](const Atom& atom) {
    return std::tie(atom.kind, atom.name, atom.bounds.min, atom.bounds.max, atom.bound_value);
  };
  if (const auto order = plain_fields(a) <=> plain_fields(b); order != 0) return order;
  const auto order = a.a <=> b.a;
  return order != 0 ? order : a.b <=> b.b;
}

Dim operator+(const Dim& a, const Dim& b) {
  const int64_t constant = SaturatingAdd(a.constant(), b.constant());
  if (a.is_constant() && b.is_constant()) return constant;
  if (b == 0) return a;
  if (a == 0) return b;
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return {constant, std::move(terms)};
}

Dim operator-(const Dim& a) { return a * -1; }
Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

Dim operator*(const Dim& a, const Dim& b) {
  const int64_t constant = SaturatingMul(a.constant(), b.constant());
  if (a.is_constant() && b.is_constant()) return constant;
  if (b == 1) return a;
  if (a == 1) return b;
  std::vector<Term> terms;
  const auto add_scaled = [&](const Dim& dim, int64_t scale) {
    if (scale == 0) return;
    for (const Term& term : dim.terms()) {
      terms.push_back({SaturatingMul(term.coefficient, scale), term.factors});
    }
  };
  add_scaled(a, b.constant());
  add_scaled(b, a.constant());
  for (const Term& x : a.terms()) {
    for (const Term& y : b.terms()) {
      Term& product = terms.emplace_back(Term{SaturatingMul(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(product.factors), AtomBefore);
    }
  }
  return {constant, std::move(terms)};
}

int64_t Evaluate(const Dim& dim, absl::Span<const Binding> bindings) {
  if (dim.is_constant()) return dim.constant();
  return dim.Evaluate([&](const Atom& symbol) {
    for (const Binding& binding : bindings) {
      if (*binding.symbol == symbol) return binding.value;
    }
    return symbol.bound_value.value_or(0);
  });
}

}  // namespace rondel
