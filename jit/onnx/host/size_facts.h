// What a model's graph requires of the sizes of its inputs.
//
// A file says little that can be trusted: axes that must agree have different names or none, and a
// name such as "past + 1" is only a label. But each trace ends with a list of assertions, and these
// tell that `total` is `past + sequence`, or that `sequence` is at most 512. The next trace starts
// from there, so its shapes are equal in form wherever they are equal in value.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/dim.h"
#include "runtime/signature.h"

namespace rondel::onnx {

class SizeFacts {
 public:
  // `is_named` says that users know the symbol, which then stays in the signature.
  void AddSymbol(const std::string& name, Interval bounds, bool is_named);

  // Returns whether the next trace would differ. An error if no sizes could satisfy them.
  absl::StatusOr<bool> Learn(absl::Span<const Assertion> assertions);

  // What the signature and what the graph have for a dim of the symbols that were added.
  Dim Declared(const Dim& dim) const;
  Dim Current(const Dim& dim) const;
  // Resolves each minimum and maximum that the facts decide.
  Dim Simplify(const Dim& dim) const;

  // What each call must check for all of that to hold.
  std::vector<Assertion> Assertions() const;

 private:
  struct Symbol {
    Dim Own() const;

    std::string name;
    Interval bounds;
    bool is_named;
    // What it must equal, in terms of other symbols.
    std::optional<Dim> replacement = std::nullopt;
    absl::Status mismatch = absl::OkStatus();
  };

  Symbol& Find(const Atom& atom) { return symbols_[index_.at(atom.name)]; }
  absl::Status Add(const Dim& non_negative, const absl::Status& failure);
  absl::Status Restate();
  absl::StatusOr<bool> TightenBounds();
  bool ReplaceSymbols();
  bool Implies(const Dim& non_negative) const;

  std::vector<Symbol> symbols_;
  absl::flat_hash_map<std::string, int> index_;
  std::vector<Assertion> facts_;
  absl::flat_hash_set<Dim> stated_;
};

}  // namespace rondel::onnx
