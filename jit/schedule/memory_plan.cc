#include "jit/schedule/memory_plan.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>
#include <numeric>

#include "jit/kernel/schedules/indexing.h"
#include "jit/schedule/tighten.h"

namespace rondel {
namespace {

// Looking for gaps is quadratic in the values that are live together. With more pairs than this for
// each value, they are simply stacked.
constexpr size_t kMaxRivalsOnAverage = 256;

template <typename Key>
std::vector<int> SortedBy(size_t count, Key key) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key);
  return order;
}

// For each lifetime, those that it overlaps. Empty if there are too many.
std::vector<std::vector<int>> Rivals(absl::Span<const Lifetime> lifetimes) {
  std::vector<std::vector<int>> rivals(lifetimes.size());
  std::vector<int> live;
  size_t pairs = 0;
  for (const int i : SortedBy(lifetimes.size(), [&](int j) { return lifetimes[j].first; })) {
    std::erase_if(live, [&](int j) { return lifetimes[j].last < lifetimes[i].first; });
    pairs += live.size();
    if (pairs > kMaxRivalsOnAverage * lifetimes.size()) return {};
    for (const int j : live) {
      rivals[i].push_back(j);
      rivals[j].push_back(i);
    }
    live.push_back(i);
  }
  return rivals;
}

// The lifetimes from the bottom of the arena up.
std::vector<int> OrderByOffset(absl::Span<const Lifetime> lifetimes) {
  std::vector<double> sizes;
  for (const Lifetime& lifetime : lifetimes) sizes.push_back(kernel::TypicalValue(lifetime.bytes));
  std::vector<int> largest_first = SortedBy(sizes.size(), [&](int i) { return -sizes[i]; });
  const std::vector<std::vector<int>> rivals = Rivals(lifetimes);
  if (rivals.empty()) return largest_first;

  constexpr double kUnplaced = -1;
  std::vector<double> offsets(sizes.size(), kUnplaced);
  std::vector<int> placed;
  for (const int i : largest_first) {
    placed = rivals[i];
    std::erase_if(placed, [&](int j) { return offsets[j] == kUnplaced; });
    std::ranges::sort(placed, {}, [&](int j) { return offsets[j]; });
    double top = 0;
    double smallest_gap = std::numeric_limits<double>::infinity();
    for (const int j : placed) {
      const double gap = offsets[j] - top;
      if (gap >= sizes[i] && gap < smallest_gap) {
        smallest_gap = gap;
        offsets[i] = top;
      }
      top = std::max(top, offsets[j] + sizes[j]);
    }
    if (offsets[i] == kUnplaced) offsets[i] = top;
  }
  return Tighten(lifetimes, rivals, SortedBy(sizes.size(), [&](int i) { return offsets[i]; }));
}

// The topmost slot at each step.
class Skyline {
 public:
  // Returns the slots that the new one covers.
  std::vector<int> Cover(int first, int last, int slot) {
    const auto begin = SplitAt(first);
    const auto end = SplitAt(last + 1);
    std::vector<int> covered;
    for (auto span = begin; span != end; ++span) {
      if (span->second != kGround) covered.push_back(span->second);
    }
    begin->second = slot;
    tops_.erase(std::next(begin), end);
    return covered;
  }

 private:
  static constexpr int kGround = -1;

  std::map<int, int>::iterator SplitAt(int step) {
    return tops_.try_emplace(step, std::prev(tops_.upper_bound(step))->second).first;
  }

  // From each step until the next entry.
  std::map<int, int> tops_ = {{0, kGround}};
};

}  // namespace

MemoryPlan PlanMemory(absl::Span<const Lifetime> lifetimes) {
  MemoryPlan plan = {{}, std::vector<int>(lifetimes.size())};
  Skyline skyline;
  for (const int i : OrderByOffset(lifetimes)) {
    plan.slot_of[i] = static_cast<int>(plan.slots.size());
    const Lifetime& lifetime = lifetimes[i];
    plan.slots.push_back(
        {lifetime.bytes, skyline.Cover(lifetime.first, lifetime.last, plan.slot_of[i])});
  }
  return plan;
}

Dim Envelope(const Dim& a, const Dim& b) {
  const Dim excess = b - a;
  Dim envelope = a + std::max<int64_t>(excess.constant(), 0);
  for (const Term& term : excess.terms()) envelope = envelope + Max(Dim(0, {term}), 0);
  return envelope;
}

}  // namespace rondel
