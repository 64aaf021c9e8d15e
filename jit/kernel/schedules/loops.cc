#include "jit/kernel/schedules/loops.h"

#include <optional>

namespace rondel::kernel {
namespace {

constexpr int kMaxSplits = 16;

// The length of an inner loop that would take the variable out of a division in `dim`.
std::optional<Dim> SplitFactor(const Dim& dim, const Loop& loop) {
  for (const Term& term : dim.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (atom->is_symbol()) continue;
      if (std::optional<Dim> inner = SplitFactor(atom->a, loop)) return inner;
      if (atom->kind != Atom::Kind::kFloorDiv && atom->kind != Atom::Kind::kMod) continue;
      const std::optional<Dim> stride = StrideOf(atom->a, *loop.variable.AsSymbol());
      if (!stride || *stride == 0 || !ProvablyNonNegative(*stride)) continue;
      Dim factor = FloorDiv(atom->b, *stride);
      if (factor * *stride == atom->b && factor != 1 && factor != loop.extent &&
          FloorDiv(loop.extent, factor) * factor == loop.extent) {
        return factor;
      }
    }
  }
  return std::nullopt;
}

void Replace(const Loop& loop, const Dim& replacement, absl::Span<Formulas* const> users) {
  for (Formulas* formulas : users) {
    formulas->ChangeDims([&](const Formula& formula) {
      return formula.dim.Substitute(*loop.variable.AsSymbol(), replacement);
    });
  }
}

Loop Derived(const Loop& loop, const char* suffix, const Dim& extent) {
  return {Dim::Index(loop.variable.AsSymbol()->name + suffix, extent), extent};
}

bool SplitOne(Loops& loops, absl::Span<Formulas* const> users) {
  for (auto loop = loops.begin(); loop != loops.end(); ++loop) {
    if (loop->variable.is_constant()) continue;
    for (const Formulas* formulas : users) {
      for (const Formula& formula : formulas->all()) {
        const std::optional<Dim> factor = SplitFactor(formula.dim, *loop);
        if (!factor) continue;
        const Loop high = Derived(*loop, "h", FloorDiv(loop->extent, *factor));
        const Loop low = Derived(*loop, "l", *factor);
        Replace(*loop, high.variable * *factor + low.variable, users);
        *loop = low;
        loops.insert(loop, high);
        return true;
      }
    }
  }
  return false;
}

bool CanMerge(const Loop& high, const Loop& low, absl::Span<Formulas* const> users) {
  if (high.variable.is_constant() || low.variable.is_constant()) return false;
  for (const Formulas* formulas : users) {
    for (const Formula& formula : formulas->all()) {
      const std::optional<Dim> high_stride = StrideOf(formula.dim, *high.variable.AsSymbol());
      const std::optional<Dim> low_stride = StrideOf(formula.dim, *low.variable.AsSymbol());
      if (!high_stride || !low_stride || *high_stride != *low_stride * low.extent) return false;
    }
  }
  return true;
}

}  // namespace

Loops LoopsOver(const Index& index, absl::Span<const Dim> shape) {
  Loops loops;
  for (size_t axis = 0; axis < shape.size(); ++axis) loops.push_back({index[axis], shape[axis]});
  return loops;
}

Dim TripCount(absl::Span<const Loop> loops) {
  Dim count = 1;
  for (const Loop& loop : loops) count = count * loop.extent;
  return count;
}

Dim TripNumber(absl::Span<const Loop> loops) {
  Dim number = 0;
  for (const Loop& loop : loops) number = number * loop.extent + loop.variable;
  return number;
}

void FitLoops(Loops& loops, absl::Span<Formulas* const> users) {
  for (int i = 0; i < kMaxSplits && SplitOne(loops, users); ++i) {
  }
  std::erase_if(loops, [](const Loop& loop) { return loop.extent == 1; });
  for (size_t i = loops.size(); i-- > 1;) {
    if (!CanMerge(loops[i - 1], loops[i], users)) continue;
    const Loop merged = Derived(loops[i], "m", loops[i - 1].extent * loops[i].extent);
    Replace(loops[i - 1], 0, users);
    Replace(loops[i], merged.variable, users);
    loops[i - 1] = merged;
    loops.erase(loops.begin() + static_cast<ptrdiff_t>(i));
  }
}

}  // namespace rondel::kernel
