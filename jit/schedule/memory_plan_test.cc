#include "jit/schedule/memory_plan.h"

#include <algorithm>
#include <random>

#include "gtest/gtest.h"
#include "runtime/arena.h"

namespace rondel {
namespace {

// Returns the arena's size, after checking that no two values which are live together overlap.
int64_t CheckedSize(const std::vector<Lifetime>& lifetimes, const MemoryPlan& plan,
                    absl::Span<const Binding> symbols = {}) {
  std::vector<ByteRange> ranges(plan.slots.size());
  const int64_t size = LayOutArena(plan.slots, symbols, absl::MakeSpan(ranges)).value();
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    const ByteRange& a = ranges[plan.slot_of[i]];
    EXPECT_GE(a.end - a.begin, Evaluate(lifetimes[i].bytes, symbols));
    EXPECT_LE(a.end, size);
    for (size_t j = 0; j < i; ++j) {
      const ByteRange& b = ranges[plan.slot_of[j]];
      const bool together =
          lifetimes[i].first <= lifetimes[j].last && lifetimes[j].first <= lifetimes[i].last;
      EXPECT_FALSE(together && std::max(a.begin, b.begin) < std::min(a.end, b.end))
          << i << " and " << j;
    }
  }
  return size;
}

TEST(PlanMemory, AChainNeedsTwoBuffers) {
  std::vector<Lifetime> chain(50);
  for (int step = 0; step < 50; ++step) chain[step] = {1024, step, step + 1};
  EXPECT_EQ(CheckedSize(chain, PlanMemory(chain)), 2048);
}

TEST(PlanMemory, SmallValuesFillTheGapOfALargeOne) {
  const std::vector<Lifetime> lifetimes = {{4096, 0, 1}, {2048, 0, 5}, {1024, 2, 4}, {1024, 3, 5}};
  EXPECT_EQ(CheckedSize(lifetimes, PlanMemory(lifetimes)), 4096 + 2048);
}

TEST(PlanMemory, StacksValuesThatAreAllLiveTogether) {
  const std::vector<Lifetime> lifetimes(1000, {64, 0, 1});
  EXPECT_EQ(CheckedSize(lifetimes, PlanMemory(lifetimes)), 64000);
}

TEST(PlanMemory, HoldsForEveryValueOfTheSymbols) {
  const Dim n = Dim::Symbol("n", 0, 1000);
  for (uint32_t seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](uint32_t limit) { return static_cast<int>(random() % limit); };
    std::vector<Lifetime> lifetimes;
    for (int i = 0; i < 30; ++i) {
      const int first = below(20);
      lifetimes.push_back(
          {n * n * below(2) + n * below(100) + below(5000), first, first + below(6)});
    }
    const MemoryPlan plan = PlanMemory(lifetimes);
    for (const int64_t value : {0, 1, 64, 1000})
      CheckedSize(lifetimes, plan, {{n.terms()[0].factors[0], value}});
  }
}

}  // namespace
}  // namespace rondel
