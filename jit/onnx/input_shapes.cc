#include "jit/onnx/input_shapes.h"

#include <algorithm>
#include <functional>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "jit/onnx/limits.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

bool IsLetter(char c) { return absl::ascii_isalnum(c) || c == '_' || (c & 0x80) != 0; }

// What converters write for "unknown", where two such axes need not agree.
bool IsBlank(const std::string& name) {
  return name.empty() || name == "?" || name == "*" || name == "None" || name == "-1";
}

std::string IdentifierFor(const std::string& name) {
  constexpr size_t kMaxLength = 200;
  if (name.size() > kMaxLength) return "dim";
  std::string spelled = absl::StrReplaceAll(
      name, {{"+", " plus "}, {" - ", " minus "}, {"*", " times "}, {"//", " over "}});
  std::ranges::replace_if(spelled, std::not_fn(IsLetter), ' ');
  const std::string joined = absl::StrJoin(absl::StrSplit(spelled, ' ', absl::SkipEmpty()), "_");
  return joined.empty() || absl::ascii_isdigit(joined[0]) ? absl::StrCat("dim", joined) : joined;
}

class SymbolTable {
 public:
  SymbolTable(const Model& model, absl::Span<const NamedBounds> bounds)
      : bounds_(bounds.begin(), bounds.end()) {
    for (const auto& [name, interval] : bounds) unused_.insert(name);
    // A name that needs no change is never the one that gives way.
    for (const InputDef& input : model.inputs) {
      for (const InputDef::Axis& axis : input.axes) taken_.try_emplace(axis.name, 1);
    }
  }

  Dim SymbolFor(const InputDef& input, int axis, SizeFacts& facts) {
    const std::string own = absl::StrCat(input.name, "_", axis);
    const bool is_alone = IsBlank(input.axes[axis].name) || bounds_.contains(own);
    const std::string& label = is_alone ? own : input.axes[axis].name;
    if (!is_alone && symbols_.contains(label)) return symbols_.at(label);

    std::string name = IdentifierFor(label);
    const bool is_verbatim = name == label && label == input.axes[axis].name;
    for (const std::string stem = name; !is_verbatim && !taken_.try_emplace(name, 1).second;) {
      name = absl::StrCat(stem, "_", ++taken_[stem]);
    }
    const std::string& key = bounds_.contains(label) ? label : name;
    const bool is_bounded = bounds_.contains(key);
    const Interval bounds = is_bounded ? bounds_.at(key) : Interval{0, kDefaultMaxSize};
    unused_.erase(key);
    names_.push_back(name);
    facts.AddSymbol(name, bounds, /*is_named=*/is_verbatim || is_bounded);
    const Dim symbol =
        bounds.min == bounds.max ? bounds.min : Dim::Symbol(name, bounds.min, bounds.max);
    if (!is_alone) symbols_.emplace(label, symbol);
    return symbol;
  }

  size_t size() const { return names_.size(); }

  absl::Status CheckAllUsed() const {
    if (unused_.empty()) return absl::OkStatus();
    return ValueError("no dynamic axis is named '", *unused_.begin(), "'; the model has (",
                      absl::StrJoin(names_, ", "), ")");
  }

 private:
  const absl::flat_hash_map<std::string, Interval> bounds_;
  std::set<std::string> unused_;
  // The last suffix that each name has been given.
  absl::flat_hash_map<std::string, int> taken_;
  absl::flat_hash_map<std::string, Dim> symbols_;
  std::vector<std::string> names_;
};

}  // namespace

absl::StatusOr<InputShapes> InputShapes::Of(const Model& model,
                                            absl::Span<const NamedBounds> bounds) {
  for (const auto& [name, interval] : bounds) {
    if (interval.min >= 0 && interval.min <= interval.max && interval.max <= kMaxElements) continue;
    return ValueError("dim '", name, "': ", interval.min, " to ", interval.max,
                      " are no bounds for a size");
  }
  InputShapes result;
  SymbolTable table(model, bounds);
  for (const InputDef& input : model.inputs) {
    RD_RETURN_IF_ERROR(input.refusal);
    Shape& shape = result.shapes.emplace_back();
    for (const InputDef::Axis& axis : input.axes) {
      const int number = static_cast<int>(shape.size());
      shape.push_back(axis.size >= 0 ? axis.size : table.SymbolFor(input, number, result.facts));
    }
    if (table.size() > kMaxSymbols) {
      return UnsupportedError("the model has over the limit of ", kMaxSymbols, " dynamic sizes");
    }
  }
  RD_RETURN_IF_ERROR(table.CheckAllUsed());
  return result;
}

}  // namespace rondel::onnx
