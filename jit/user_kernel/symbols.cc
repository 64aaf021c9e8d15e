#include "jit/user_kernel/symbols.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "absl/strings/str_cat.h"

namespace rondel::user_kernel {
namespace {

// No name of a user's starts with it.
constexpr absl::string_view kPrefix = "$";

}  // namespace

Dim InnerSymbol(absl::string_view role, int number, Interval bounds) {
  return Dim::Symbol(absl::StrCat(kPrefix, role, number), bounds.min, bounds.max);
}

bool IsInner(const Atom& symbol) { return symbol.name.starts_with(kPrefix); }

bool MentionsInner(const Dim& dim) {
  bool found = false;
  dim.ForEachSymbol([&](const AtomRef& symbol) { found |= IsInner(*symbol); });
  return found;
}

Interval RangeOf(DType dtype) {
  if (dtype == DType::kBool) return {0, 1};
  if (SizeOf(dtype) == sizeof(int64_t)) {
    return {std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};
  }
  const int64_t count = int64_t{1} << (8 * SizeOf(dtype));
  return IsSigned(dtype) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

bool IsTame(const Dim& dim) {
  constexpr int64_t kLimit = int64_t{1} << 61;
  const auto [min, max] = dim.Bounds();
  return -kLimit < min && max < kLimit;
}

Grid::Grid(const KernelCall& call) {
  for (const GridAxis& axis : call.grid) {
    const int number = static_cast<int>(axes.size());
    const Dim size = axis.operand >= 0 ? InnerSymbol("size", number, {0, kMaxGridSize}) : axis.size;
    const int64_t most = std::min(size.Bounds().max, kMaxGridSize);
    axes.push_back({most > 1 ? InnerSymbol("step", number, {0, most - 1}) : 0, size, axis.operand,
                    axis.is_parallel});
  }
}

bool Grid::Holds(const Dim& slack) const {
  if (!IsTame(slack)) return false;
  // As a loop variable, a step is known to be below the size.
  const auto as_variable = [&](const Atom& symbol) -> std::optional<Dim> {
    for (const Axis& axis : axes) {
      const Atom* step = axis.step.AsSymbol();
      if (step != nullptr && *step == symbol) return Dim::Index(symbol.name, axis.size);
    }
    return std::nullopt;
  };
  return ProvablyNonNegative(slack.Substitute(as_variable));
}

}  // namespace rondel::user_kernel
