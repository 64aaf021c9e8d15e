#include "jit/kernel/schedules/large_rows.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"

namespace rondel::kernel {
namespace {

constexpr int kCacheLine = 64;
constexpr double kMinPrefetchedElements = 1 << 18;
// More than a few cores can count on keeping in the last-level cache.
constexpr double kMinUncachedBytes = 24 << 20;
// A load whose place in its page is that of an earlier uncached store waits for all that came
// before it, which would make a long chain of arithmetic twice as slow.
constexpr int64_t kMaxUncachedCost = 16;
// Each end of a run of such stores writes a part of a line, which is slow.
constexpr double kMinUncachedRun = 1 << 10;
// Each such store tests its alignment, so a wide one costs less.
constexpr int kUncachedLanes = 32;

// Whether it goes through its whole buffer once, in the order of the loops.
bool IsInOrder(const Formula& access, const Loops& rows, const Sweep& sweep) {
  return access.is_access() &&
         access.dim == TripNumber(rows) * TripCount(sweep.loops()) + TripNumber(sweep.loops());
}

double BytesInOrder(const Loops& rows, absl::Span<const Sweep> sweeps) {
  absl::flat_hash_set<const Node*> seen;
  double bytes = 0;
  for (const Sweep& sweep : sweeps) {
    for (const Formula& access : sweep.formulas().all()) {
      if (IsInOrder(access, rows, sweep) && seen.insert(access.root).second)
        bytes += TypicalValue(TripCount(rows) * TripCount(sweep.loops())) * SizeOf(access.dtype);
    }
  }
  return bytes;
}

bool AnyLoad(absl::Span<const Sweep> sweeps, absl::FunctionRef<bool(const Node&)> is_of) {
  return std::ranges::any_of(sweeps, [&](const Sweep& sweep) {
    return std::ranges::any_of(sweep.formulas().all(), [&](const Formula& formula) {
      return formula.kind == Formula::Kind::kLoad && is_of(*formula.root);
    });
  });
}

}  // namespace

int StorePastCacheIfLarge(Writer& writer, const Loops& rows, absl::Span<const Sweep> sweeps,
                          const Sweep& sweep, const Loop& loop, int lanes, const Machine& machine) {
  const bool has_short_runs =
      Mod(loop.extent, lanes) != 0 && TypicalValue(loop.extent) < kMinUncachedRun;
  // What is written in place has just been read, and so is in the cache.
  const auto is_overwritten = [&](const Node& root) { return writer.MayOverwrite(root); };
  if (machine.streams || has_short_runs || sweep.formulas().Cost() > kMaxUncachedCost ||
      BytesInOrder(rows, sweeps) < kMinUncachedBytes || AnyLoad(sweeps, is_overwritten)) {
    return lanes;
  }
  const size_t before = writer.uncached.size();
  for (const Formula& store : sweep.formulas().all()) {
    const auto is_stored_here = [&](const Node& root) { return &root == store.root; };
    if (store.kind == Formula::Kind::kStore && IsInOrder(store, rows, sweep) &&
        store.dtype != DType::kBool && lanes * SizeOf(store.dtype) % loop::kMaxAccessBytes == 0 &&
        !AnyLoad(sweeps, is_stored_here)) {
      writer.uncached.insert(&store);
    }
  }
  if (writer.uncached.size() == before || sweep.is_sequential()) return lanes;
  while (lanes < kUncachedLanes && Mod(loop.extent, 2 * lanes) == 0) lanes *= 2;
  return lanes;
}

void PrefetchForOtherPasses(Writer& writer, const Loops& rows, absl::Span<const Sweep> sweeps,
                            const Sweep& busiest, int lanes, const Machine& machine) {
  const Dim length = TripCount(busiest.loops());
  if (!machine.streams && TypicalValue(TripCount(rows) * length) < kMinPrefetchedElements) return;
  loop::Builder& builder = writer.builder();
  for (const Sweep& sweep : sweeps) {
    if (&sweep == &busiest || TripCount(sweep.loops()) != length) continue;
    for (const Formula& access : sweep.formulas().all()) {
      const bool is_cached = access.kind == Formula::Kind::kLoad && writer.Computes(*access.root);
      if (!IsInOrder(access, rows, sweep) || is_cached || writer.uncached.contains(&access))
        continue;
      const Dim row = TripNumber(rows) + (&sweep < &busiest ? 1 : 0);
      const Reg place = builder.Offset(writer.MemoryOf(*access.root), access.dtype,
                                       writer.ValueOf(row * length + TripNumber(busiest.loops())));
      for (int byte = 0; byte < lanes * SizeOf(access.dtype); byte += kCacheLine)
        builder.Prefetch(builder.Offset(place, DType::kUInt8, builder.Index(byte)), 1);
    }
  }
}

}  // namespace rondel::kernel
