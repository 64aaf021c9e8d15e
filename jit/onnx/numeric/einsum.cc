// Einsum, as a chain of matrix products.

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

constexpr int kMaxOperands = 32;
// What a symbolic size counts as when the order of the products is chosen.
constexpr int64_t kTypicalSize = 256;

// One character for each axis: its letter, or under an ellipsis, its place from the ellipsis's end.
using Labels = std::string;

struct Factor {
  Value value;
  Labels labels;
};

Labels EllipsisLabels(int count) {
  Labels labels;
  for (int place = count; place > 0; --place) labels.push_back(static_cast<char>(place));
  return labels;
}

absl::StatusOr<Labels> ParseTerm(absl::string_view term, int ellipsis_rank) {
  const std::pair<absl::string_view, absl::string_view> sides =
      absl::StrSplit(term, absl::MaxSplits("...", 1));
  if (!absl::c_all_of(absl::StrCat(sides.first, sides.second), absl::ascii_isalpha)) {
    return ValueError("a term of the equation may hold only letters and one '...'");
  }
  const int count = absl::StrContains(term, "...") ? ellipsis_rank : 0;
  return absl::StrCat(sides.first, EllipsisLabels(count), sides.second);
}

// Those of `labels` that are in `others`, or those that are not.
Labels Filter(const Labels& labels, const Labels& others, bool inside) {
  Labels kept = labels;
  std::erase_if(kept, [&](char label) { return absl::StrContains(others, label) != inside; });
  return kept;
}

Ints AxesOf(const Factor& factor, const Labels& labels) {
  Ints axes;
  for (const char label : labels) axes.push_back(static_cast<int64_t>(factor.labels.find(label)));
  return axes;
}

class Contraction {
 public:
  explicit Contraction(NodeContext& n) : n_(n) {}

  absl::Status Add(const Value& x, absl::string_view term) {
    const int64_t spare = x.rank() + std::ssize(absl::string_view("...")) - std::ssize(term);
    RD_ASSIGN_OR_RETURN(const Labels labels, ParseTerm(term, std::max<int64_t>(spare, 0)));
    if (std::ssize(labels) != x.rank()) {
      return ValueError("the term '", term, "' does not fit shape ", ToString(x.shape()));
    }
    // Axes of size 1 broadcast, which they do best by being absent.
    Factor factor;
    Shape shape;
    for (int axis = 0; axis < x.rank(); ++axis) {
      Dim& size = sizes_.try_emplace(labels[axis], 1).first->second;
      if (x.dim(axis) == 1) continue;
      if (size == 1) size = x.dim(axis);
      RD_RETURN_IF_ERROR(n_.context().RequireEqual(size, x.dim(axis), [&] {
        return ValueError("one label stands for the sizes ", size.ToString(), " and ",
                          x.dim(axis).ToString());
      }));
      factor.labels.push_back(labels[axis]);
      shape.push_back(size);
    }
    factor.value = build::Reshape(build::Widen(x), shape);
    factors_.push_back(Diagonal(std::move(factor)));
    given_ += labels;
    return absl::OkStatus();
  }

  absl::StatusOr<Labels> ParseResult(std::optional<absl::string_view> term) const {
    const int ellipsis_rank = static_cast<int>(
        absl::c_count_if(sizes_, [](const auto& entry) { return entry.first <= kMaxRank; }));
    if (!term) {
      Labels labels = EllipsisLabels(ellipsis_rank);
      for (const auto& [label, size] : sizes_) {
        if (label > kMaxRank && absl::c_count(given_, label) == 1) labels.push_back(label);
      }
      return labels;
    }
    RD_ASSIGN_OR_RETURN(Labels labels, ParseTerm(*term, ellipsis_rank));
    for (const char label : labels) {
      if (sizes_.contains(label) && absl::c_count(labels, label) == 1) continue;
      return ValueError("the result's label '", std::string(1, label),
                        "' is repeated, or is on no input");
    }
    return labels;
  }

  // Multiplies the pair with the smallest product, until one factor is left.
  absl::StatusOr<Value> Evaluate(const Labels& result) {
    while (factors_.size() > 1) {
      const auto [i, j] = CheapestPair(result);
      factors_[i] = Multiply(factors_[i], factors_[j], NeededBesides(i, j, result));
      RD_RETURN_IF_ERROR(ops::CheckLimits(factors_[i].value));
      factors_.erase(factors_.begin() + j);
    }
    const Factor last = SumOthers(factors_[0], result);
    const Ints order = AxesOf(last, Filter(result, last.labels, true));
    return build::Reshape(build::Permute(last.value, order), SizesOf(result));
  }

 private:
  Shape SizesOf(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  // Leaves one axis for each label.
  static Factor Diagonal(Factor factor) {
    for (int axis = 0; axis < factor.value.rank();) {
      const size_t twin = factor.labels.find(factor.labels[axis], axis + 1);
      if (twin == Labels::npos) {
        ++axis;
        continue;
      }
      const Dim size = factor.value.dim(axis);
      const Value adjacent = build::MoveAxis(factor.value, static_cast<int>(twin), axis + 1);
      Shape merged = adjacent.shape();
      merged.erase(merged.begin() + axis);
      merged[axis] = size * size;
      factor.value = build::Gather(build::Reshape(adjacent, merged),
                                   build::Iota({size}) * ops::FromDim(size + 1), axis);
      factor.labels.erase(twin, 1);
    }
    return factor;
  }

  static Factor SumOthers(const Factor& factor, const Labels& needed) {
    const Ints axes = AxesOf(factor, Filter(factor.labels, needed, false));
    return {build::Reduce(ScalarOp::kAdd, factor.value, axes), Filter(factor.labels, needed, true)};
  }

  Labels NeededBesides(int i, int j, Labels needed) const {
    for (int k = 0; k < std::ssize(factors_); ++k) {
      if (k != i && k != j) needed += factors_[k].labels;
    }
    return needed;
  }

  std::pair<int, int> CheapestPair(const Labels& result) const {
    std::optional<std::pair<double, std::pair<int, int>>> best;
    for (int j = 1; j < std::ssize(factors_); ++j) {
      for (int i = 0; i < j; ++i) {
        const Labels& left = factors_[i].labels;
        const Labels both = left + Filter(factors_[j].labels, left, false);
        double count = 1;
        for (const Dim& size : SizesOf(Filter(both, NeededBesides(i, j, result), true))) {
          count *= static_cast<double>(size.is_constant() ? size.constant() : kTypicalSize);
        }
        if (!best || count < best->first) best = {count, {i, j}};
      }
    }
    return best->second;
  }

  Factor Multiply(const Factor& first, const Factor& second, const Labels& needed) const {
    const Factor a = SumOthers(first, needed + second.labels);
    const Factor b = SumOthers(second, needed + first.labels);
    const Labels shared = Filter(a.labels, b.labels, true);
    const Labels batch = Filter(shared, needed, true);
    const Labels inner = Filter(shared, needed, false);
    const Labels rows = Filter(a.labels, shared, false);
    const Labels columns = Filter(b.labels, shared, false);
    const auto matrices = [&](const Factor& x, const Labels& down, const Labels& across) {
      return build::Reshape(build::Permute(x.value, AxesOf(x, batch + down + across)),
                            ops::Joined(SizesOf(batch), {ElementCount(SizesOf(down)),
                                                         ElementCount(SizesOf(across))}));
    };
    const Value left = matrices(a, rows, inner);
    const Value right = matrices(b, inner, columns);
    const Labels labels = batch + rows + columns;
    const Value product = inner.empty() ? left * right : build::MatMul(left, right);
    return {build::Reshape(product, SizesOf(labels)), labels};
  }

  NodeContext& n_;
  std::vector<Factor> factors_;
  std::map<char, Dim> sizes_;
  // The labels of all the inputs.
  Labels given_;
};

Outputs Einsum(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(const std::vector<Value> inputs, n.AllInputs());
  if (inputs.size() > kMaxOperands) {
    return UnsupportedError(inputs.size(), " operands are over the limit of ", kMaxOperands);
  }
  std::optional<std::string> equation = n.String("equation");
  if (!equation) return ValueError("the attribute 'equation' is missing");
  std::erase(*equation, ' ');
  const std::vector<absl::string_view> sides = absl::StrSplit(*equation, absl::MaxSplits("->", 1));
  const std::vector<absl::string_view> terms = absl::StrSplit(sides[0], ',');
  if (terms.size() != inputs.size()) {
    return ValueError("the equation has ", terms.size(), " terms for ", inputs.size(), " inputs");
  }
  RD_RETURN_IF_ERROR(ExpectNumber("the inputs", inputs[0]));
  Contraction contraction(n);
  for (int i = 0; i < std::ssize(inputs); ++i) {
    RD_RETURN_IF_ERROR(ExpectOneType(n, {0, i}));
    RD_RETURN_IF_ERROR(contraction.Add(inputs[i], terms[i]));
  }
  RD_ASSIGN_OR_RETURN(
      const Labels result,
      contraction.ParseResult(sides.size() == 2 ? std::optional(sides[1]) : std::nullopt));
  RD_ASSIGN_OR_RETURN(const Value y, contraction.Evaluate(result));
  return build::Cast(y, inputs[0].dtype());
}

constexpr Operator kOperators[] = {
    {"Einsum", 12, 1, Einsum, "Up to 32 operands"},
};

}  // namespace

absl::Span<const Operator> EinsumOperators() { return kOperators; }

}  // namespace rondel::onnx
