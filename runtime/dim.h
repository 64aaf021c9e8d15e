// Integer expressions over bounded symbols. They are the dims of shapes, and the index arithmetic
// of kernels, whose loop variables are symbols too.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace rondel {

struct Atom;
using AtomRef = std::shared_ptr<const Atom>;

// A coefficient times a product of atoms, which are sorted.
struct Term {
  int64_t coefficient;
  std::vector<AtomRef> factors;
};

// Both ends are included. The ends of int64 stand for "unbounded".
struct Interval {
  int64_t min;
  int64_t max;
};

// A polynomial in canonical form: a constant plus sorted terms. Immutable, and cheap to copy.
// Arithmetic saturates, so a size that overflows stays recognisably huge.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)
  explicit Dim(AtomRef atom);
  Dim(int64_t constant, std::vector<Term> terms);

  static Dim Symbol(std::string name, int64_t min, int64_t max);
  // A symbol that carries the value that it has in the current call.
  static Dim BoundSymbol(const Atom& symbol, int64_t value);
  // A loop variable from 0 up to `extent`. It only exists while its loop runs, so `extent` > 0.
  static Dim Index(std::string name, const Dim& extent);

  bool is_constant() const { return terms_ == nullptr; }
  // The constant term, which for a constant is its value.
  int64_t constant() const { return constant_; }
  absl::Span<const Term> terms() const {
    return terms_ == nullptr ? absl::Span<const Term>() : absl::MakeConstSpan(*terms_);
  }
  // The symbol, if the expression is nothing else.
  const Atom* AsSymbol() const;

  Interval Bounds() const;
  // The number of atoms in the expression, written out in full.
  int64_t Complexity() const;

  // The value, if every symbol in it is bound.
  std::optional<int64_t> BoundValue() const;
  int64_t Evaluate(absl::FunctionRef<int64_t(const Atom&)> value_of_symbol) const;
  void ForEachSymbol(absl::FunctionRef<void(const AtomRef&)> visit) const;
  bool Mentions(const Atom& symbol) const;
  // Replaces the symbols for which `replacement` returns a value, and simplifies the outcome.
  Dim Substitute(absl::FunctionRef<std::optional<Dim>(const Atom&)> replacement) const;
  Dim Substitute(const Atom& symbol, const Dim& replacement) const;

  std::string ToString() const;

  // These compare the form, not the value: `a != b` does not say that they can never be equal.
  friend bool operator==(const Dim& a, const Dim& b) {
    return a.constant_ == b.constant_ && (a.terms_ == b.terms_ || (a <=> b) == 0);
  }
  friend std::strong_ordering operator<=>(const Dim& a, const Dim& b);
  // An ordering of forms is easily mistaken for one of values. Use ProvablyLess.
  friend bool operator<(const Dim&, const Dim&) = delete;
  friend bool operator>(const Dim&, const Dim&) = delete;
  friend bool operator<=(const Dim&, const Dim&) = delete;
  friend bool operator>=(const Dim&, const Dim&) = delete;

  uint64_t Hash() const;
  template <typename H>
  friend H AbslHashValue(H state, const Dim& dim) {
    return H::combine(std::move(state), dim.Hash());
  }

 private:
  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

// What a polynomial cannot express: a symbol, or an operation on `a` and `b`.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kIndex, kFloorDiv, kMod, kMin, kMax };

  bool is_symbol() const { return kind <= Kind::kIndex; }

  Kind kind;
  std::string name;
  std::optional<int64_t> bound_value;
  Dim a;  // The extent of a kIndex.
  Dim b;
  Interval bounds;
  int64_t complexity;
  uint64_t hash;
};

std::strong_ordering operator<=>(const Atom& a, const Atom& b);
inline bool operator==(const Atom& a, const Atom& b) {
  return &a == &b || (a.hash == b.hash && (a <=> b) == 0);
}

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);

// These round down. A symbolic divisor must not be negative. Dividing by zero never traps.
Dim FloorDiv(const Dim& a, const Dim& b);
Dim CeilDiv(const Dim& a, const Dim& b);
Dim Mod(const Dim& a, const Dim& b);
Dim Min(const Dim& a, const Dim& b);
Dim Max(const Dim& a, const Dim& b);

// Turns `(x // n) * n + x % n` back into `x` wherever that makes the expression smaller.
Dim RecombineDivisions(const Dim& dim);

// True when the relation holds for every value of the symbols. False means no, or unknown.
bool ProvablyNonNegative(const Dim& dim);
inline bool ProvablyLessEqual(const Dim& a, const Dim& b) { return ProvablyNonNegative(b - a); }
inline bool ProvablyLess(const Dim& a, const Dim& b) { return ProvablyNonNegative(b - a - 1); }

// The values of unbound symbols in one call.
struct Binding {
  AtomRef symbol;
  int64_t value;
};
int64_t Evaluate(const Dim& dim, absl::Span<const Binding> bindings);

}  // namespace rondel
