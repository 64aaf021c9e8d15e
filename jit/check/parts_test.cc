// The machine's bookkeeping, each part against a model that goes element by element.
#include <random>
#include <set>
#include <vector>

#include "gtest/gtest.h"
#include "jit/check/footprint.h"
#include "jit/check/grid_order.h"
#include "jit/check/shadow.h"

namespace rondel::check {
namespace {

constexpr int64_t kElements = 200;

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t Below(int64_t limit) { return static_cast<int64_t>(engine_() % limit); }

  Footprint AnyFootprint() {
    Footprint footprint(Below(4));
    for (check::Run& run : footprint) {
      run.length = 1 + Below(Below(4) == 0 ? 30 : 4);
      run.position = Below(kElements - run.length + 1);
    }
    return footprint;
  }

 private:
  std::mt19937_64 engine_;
};

std::vector<int64_t> PositionsOf(const Footprint& footprint) {
  std::vector<int64_t> positions;
  for (const check::Run& run : footprint) {
    for (int64_t i = 0; i < run.length; ++i) positions.push_back(run.position + i);
  }
  return positions;
}

TEST(History, KeepsTheFirstAccessToEachElement) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    History history;
    std::vector<std::optional<Stamp>> model(kElements);
    for (Stamp turn = 0; turn < 100; ++turn) {
      const Footprint footprint = random.AnyFootprint();
      const Stamp limit = random.Below(20);
      std::vector<int64_t> gaps;
      std::optional<Touch> early;
      for (const int64_t position : PositionsOf(footprint)) {
        if (!model[position]) gaps.push_back(position);
        if (!early && model[position].value_or(limit) < limit) early = {position, *model[position]};
      }
      Footprint found_gaps;
      history.ForEachGap(footprint, [&](int64_t begin, int64_t end) {
        found_gaps.push_back({begin, 0, end - begin});
      });
      ASSERT_EQ(PositionsOf(found_gaps), gaps);
      ASSERT_EQ(history.FindBefore(footprint, limit), early);

      history.Add(footprint, turn / 5);
      for (const int64_t position : gaps) model[position] = turn / 5;
    }
  }
}

TEST(Claims, HoldWhatAnyUnfinishedCopyUses) {
  Random random(0);
  Claims claims;
  std::vector<Footprint> copies(6);
  for (int turn = 0; turn < 5000; ++turn) {
    const int64_t copy = random.Below(std::ssize(copies));
    claims.Remove(copies[copy], copy);
    copies[copy] = random.AnyFootprint();
    claims.Add(copies[copy], copy, copy);

    const Footprint footprint = random.AnyFootprint();
    std::set<std::pair<int64_t, Stamp>> shared;
    for (Stamp each = 0; each < copies.size(); ++each) {
      for (const int64_t position : PositionsOf(copies[each])) {
        if (std::ranges::count(PositionsOf(footprint), position) > 0)
          shared.insert({position, each});
      }
    }
    const std::optional<Touch> touch = claims.Find(footprint);
    ASSERT_EQ(touch.has_value(), !shared.empty());
    ASSERT_TRUE(!touch || shared.contains({touch->position, touch->stamp}));
  }
}

TEST(GridOrder, TakesEachStepOnceAndEachStrandInOrder) {
  const std::vector<GridAxis> grid = {{}, {.is_parallel = true}, {}, {.is_parallel = true}};
  std::set<std::vector<int64_t>> firsts;
  for (int64_t seed = 0; seed < 20; ++seed) {
    GridOrder order(grid, {2, 6, 3, 4}, seed);
    firsts.insert(order.IndexOfStep(0));
    std::set<std::vector<int64_t>> seen;
    do {
      const int64_t row = order.index(1);
      const int64_t column = order.index(3);
      int64_t turn = 0;
      do {
        const std::vector<int64_t> index = {turn / 3, row, turn % 3, column};
        for (int axis = 0; axis < 4; ++axis) ASSERT_EQ(order.index(axis), index[axis]);
        ASSERT_EQ(order.IndexOfStep(order.number()), index);
        ASSERT_TRUE(seen.insert(index).second);
        // The strands of one row are cut short.
      } while (++turn != (row == 2 ? 2 : 0) && order.NextStepOfStrand());
    } while (order.NextStrand());
    EXPECT_EQ(seen.size(), (5 * 6 + 2) * 4);
  }
  EXPECT_GT(firsts.size(), 5);
}

// A matrix of indices or bools that broadcasts to a shape, with its own data.
struct RandomArray {
  RandomArray(Random& random, const Sizes& shape, int64_t limit) {
    for (const int64_t size : shape) array.shape.push_back(random.Below(2) == 0 ? size : 1);
    array.first = random.Below(2);
    array.step = random.Below(3);
    const bool is_line = random.Below(2) == 0;
    for (int64_t i = 0; i < ProductOf(array.shape); ++i) {
      integers.push_back(is_line ? array.first + i * array.step : random.Below(limit));
      bools.push_back(static_cast<std::byte>(random.Below(4)));
    }
    if (!is_line) array.data = reinterpret_cast<const std::byte*>(integers.data());
  }

  int64_t PositionOf(int64_t row, int64_t column) const {
    return row % array.shape[0] * array.shape[1] + column % array.shape[1];
  }

  BoundAddress::Array array;
  std::vector<int64_t> integers;
  std::vector<std::byte> bools;
};

TEST(Footprint, HoldsTheUnmaskedElementsInsideTheEdge) {
  int faults = 0;
  for (uint64_t seed = 0; seed < 5000; ++seed) {
    Random random(seed);
    BoundAddress address = {{1 + random.Below(3), 1 + random.Below(5)}};
    std::vector<RandomArray> indices;
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t block = 3 + random.Below(6);
      const int64_t block_index = random.Below(2);
      address.axes.push_back({block_index * block + 1 + random.Below(2 * block), block, block_index,
                              indices.emplace_back(random, address.shape, block).array});
    }
    const RandomArray mask(random, address.shape, 1);
    if (seed % 2 == 0) address.mask = {mask.array.shape, mask.bools.data()};

    std::vector<std::pair<int64_t, int64_t>> expected;
    std::vector<int64_t> culprit;
    for (int64_t offset = 0; offset < ProductOf(address.shape) && culprit.empty(); ++offset) {
      const int64_t row = offset / address.shape[1];
      const int64_t column = offset % address.shape[1];
      if (seed % 2 == 0 && mask.bools[mask.PositionOf(row, column)] == std::byte{0}) continue;
      std::vector<int64_t> element;
      bool is_bad = false;
      for (int axis = 0; axis < 2; ++axis) {
        const int64_t index = indices[axis].integers[indices[axis].PositionOf(row, column)];
        is_bad |= index >= address.axes[axis].block_size;
        element.push_back(address.axes[axis].block_index * address.axes[axis].block_size + index);
      }
      if (is_bad) culprit = element;
      if (element[0] < address.axes[0].extent && element[1] < address.axes[1].extent) {
        expected.emplace_back(offset, element[0] * address.axes[1].extent + element[1]);
      }
    }

    Footprint footprint;
    const std::optional<BadIndex> bad = FindFootprint(address, footprint);
    ASSERT_EQ(bad.value_or(BadIndex()).element, culprit) << "seed " << seed;
    faults += bad ? 1 : 0;
    if (bad) continue;
    std::vector<std::pair<int64_t, int64_t>> actual;
    for (const auto& [position, offset, length] : footprint) {
      for (int64_t i = 0; i < length; ++i) actual.emplace_back(offset + i, position + i);
    }
    ASSERT_EQ(actual, expected) << "seed " << seed;
  }
  EXPECT_GT(faults, 500);
  EXPECT_LT(faults, 2500);
}

TEST(Footprint, OfWholeRowsIsOneRun) {
  const BoundAddress address = {
      {100, 50},
      {{1000, 100, 3, {.shape = {100, 1}, .step = 1}}, {50, 50, 0, {.shape = {50}, .step = 1}}}};
  Footprint footprint;
  EXPECT_FALSE(FindFootprint(address, footprint));
  ASSERT_EQ(footprint.size(), 1);
  EXPECT_EQ(footprint[0].position, 300 * 50);
  EXPECT_EQ(footprint[0].length, 100 * 50);
}

}  // namespace
}  // namespace rondel::check
