#include "jit/kernel/schedules/vectorize.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

namespace rondel::kernel {
namespace {

// Sweeps up to this cost wait on their accumulators rather than on their own arithmetic.
constexpr int64_t kLightSweepCost = 16;
// A heavier one waits on its own chain of arithmetic, unless it has several vectors under way. Past
// this cost that takes too long to compile, and past this size too many registers.
constexpr int64_t kMaxInterleavedCost = 128;
constexpr int kInterleavedBytes = 128;
// Elements this far apart lie in different cache lines.
constexpr double kLongStride = 16;

// Which formulas change with a variable.
class Variation {
 public:
  Variation(const Formulas& formulas, const Atom& variable) : formulas_(formulas) {
    for (const Formula& formula : formulas.all()) {
      varies_.push_back(formula.dim.Mentions(variable) || ThroughData(formula.dim) ||
                        std::ranges::any_of(formula.operands, [&](int id) { return varies_[id]; }));
    }
  }

  bool Of(int id) const { return varies_[id]; }
  const std::vector<bool>& OfAll() const { return varies_; }

  bool ThroughData(const Dim& dim) const {
    bool varies = false;
    dim.ForEachSymbol([&](const AtomRef& symbol) {
      const int lookup = formulas_.LookupOf(*symbol);
      varies = varies || (lookup != kNoFormula && varies_[lookup]);
    });
    return varies;
  }

 private:
  const Formulas& formulas_;
  std::vector<bool> varies_;
};

// Wider elements than float32 take two registers, rather than halving the lanes of all the others.
int NativeLanes(const Sweep& sweep, const Machine& machine) {
  int widest = 1;
  for (const Formula& formula : sweep.formulas().all()) {
    widest = std::max(widest, IsHalf(formula.dtype) ? 4 : SizeOf(formula.dtype));
    if (formula.kind == Formula::Kind::kNonNegative) widest = std::max(widest, 4);
  }
  return machine.vector_bytes / std::min(widest, 4);
}

}  // namespace

bool DependsOn(const Formulas& formulas, int id, const Atom& variable) {
  return Variation(formulas, variable).Of(id);
}

std::vector<bool> WhichDependOn(const Formulas& formulas, const Atom& variable) {
  return Variation(formulas, variable).OfAll();
}

bool Transposes(const Formula& formula, const Loop& loop, const Loop& other) {
  if (!formula.is_access() || other.variable.is_constant()) return false;
  const std::optional<Dim> stride = StrideOf(formula.dim, *loop.variable.AsSymbol());
  return stride && std::abs(TypicalValue(*stride)) >= kLongStride &&
         StrideOf(formula.dim, *other.variable.AsSymbol()) == Dim(1);
}

bool Transposes(const Sweep& sweep, const Loop& loop, const Loop& other) {
  return std::ranges::any_of(sweep.formulas().all(), [&](const Formula& formula) {
    return Transposes(formula, loop, other);
  });
}

int InterleavedLanes(const Formulas& formulas, const Dim& extent, int native) {
  if (formulas.Cost() <= kLightSweepCost || formulas.Cost() > kMaxInterleavedCost ||
      formulas.has_lookups())
    return native;
  int widest = 4;
  for (const Formula& formula : formulas.all()) widest = std::max(widest, SizeOf(formula.dtype));
  int lanes = kInterleavedBytes / widest;
  while (lanes > native && Mod(extent, lanes) != 0) lanes /= 2;
  return std::max(lanes, native);
}

int LanesFor(const Sweep& sweep, const Loop& loop, const Machine& machine) {
  const int native = NativeLanes(sweep, machine);
  int lanes = native;
  if (sweep.reduces() && sweep.formulas().Cost() <= kLightSweepCost) {
    while (lanes < std::min(4 * native, loop::kMaxLanes) &&
           TypicalValue(loop.extent) >= 4 * lanes) {
      lanes *= 2;
    }
  }
  if (lanes == native) lanes = InterleavedLanes(sweep.formulas(), loop.extent, native);
  const int64_t longest = std::clamp<int64_t>(loop.extent.Bounds().max, 1, lanes);
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(longest)));
}

double CostPerPoint(const Sweep& sweep, const Loop* loop, const Machine& machine) {
  const Formulas& formulas = sweep.formulas();
  auto cost = static_cast<double>(formulas.Cost());
  // A processor runs about twice as many scalar instructions a cycle as vector ones.
  if (loop == nullptr) return cost / 2;
  const Atom& variable = *loop->variable.AsSymbol();
  const Variation variation(formulas, variable);
  const double extent = std::max(TypicalValue(loop->extent), 1.0);
  const double points_per_vector = extent / std::ceil(extent / NativeLanes(sweep, machine));
  cost /= points_per_vector;
  for (const Formula& formula : formulas.all()) {
    const std::optional<Dim> stride = StrideOf(formula.dim, variable);
    if (!stride) cost += 1;
    const bool contiguous = stride && (*stride == 0 || *stride == 1 || *stride == -1) &&
                            !variation.ThroughData(formula.dim);
    if (formula.is_access() && !contiguous) cost += formula.kind == Formula::Kind::kStore ? 4 : 2;
  }
  return cost;
}

}  // namespace rondel::kernel
