#include "runtime/dim.h"

#include <random>

#include "gtest/gtest.h"

namespace rondel {
namespace {

const Dim kBatch = Dim::Symbol("batch", 0, 4096);
const Dim kSequence = Dim::Symbol("sequence", 1, 512);

TEST(DimTest, EqualExpressionsHaveOneForm) {
  EXPECT_EQ((kBatch + 1) * (kBatch - 1), kBatch * kBatch - 1);
  EXPECT_EQ(kBatch * kSequence - kSequence * kBatch, 0);
  EXPECT_EQ(FloorDiv(kBatch * kSequence * 384, kSequence * 12), kBatch * 32);
  EXPECT_EQ(Min(kSequence, 512), kSequence);
}

TEST(DimTest, Prints) {
  EXPECT_EQ((kBatch * kSequence * 2 - kBatch + 1).ToString(), "2 * batch * sequence - batch + 1");
  EXPECT_EQ(Min(FloorDiv(kBatch + 1, 2), 7).ToString(), "min((batch + 1) // 2, 7)");
}

TEST(DimTest, ReshapesCancelOverSymbolicExtents) {
  const Dim width = kSequence + 2;
  const Dim row = Dim::Index("row", kBatch);
  const Dim column = Dim::Index("column", width);
  EXPECT_EQ(FloorDiv(row * width + column, width), row);
  EXPECT_EQ(Mod(row * width + (width - 1 - column), width), width - 1 - column);

  const Dim flat = Dim::Index("flat", kBatch * kSequence);
  EXPECT_TRUE(ProvablyLess(FloorDiv(flat, kSequence), kBatch));
  EXPECT_EQ(RecombineDivisions(FloorDiv(flat, kSequence) * kSequence + Mod(flat, kSequence)), flat);
}

TEST(DimTest, HugeProductsSaturate) {
  EXPECT_EQ(Dim(int64_t{1} << 40) * (int64_t{1} << 40), INT64_MAX);
}

// An expression beside its value, which is worked out with no simplification.
struct Sample {
  Dim dim;
  int64_t value;
};

Sample RandomSample(std::mt19937& random, const std::vector<Sample>& leaves, int depth) {
  if (depth == 0) return leaves[random() % leaves.size()];
  const Sample a = RandomSample(random, leaves, depth - 1);
  const Sample b = RandomSample(random, leaves, static_cast<int>(random() % depth));
  const bool divisible = b.dim.Bounds().min > 0;
  const int64_t remainder = divisible ? (a.value % b.value + b.value) % b.value : 0;
  switch (random() % (divisible ? 9 : 5)) {
    case 0:
      return {a.dim + b.dim, a.value + b.value};
    case 1:
      return {a.dim - b.dim, a.value - b.value};
    case 2:
      return {a.dim * b.dim, a.value * b.value};
    case 3:
      return {Min(a.dim, b.dim), std::min(a.value, b.value)};
    case 4:
      return {Max(a.dim, b.dim), std::max(a.value, b.value)};
    case 5:
    case 6:
      return {FloorDiv(a.dim, b.dim), (a.value - remainder) / b.value};
    default:
      return {Mod(a.dim, b.dim), remainder};
  }
}

TEST(DimTest, SimplifyingAndProvingNeverChangeTheTruth) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  const Dim n = Dim::Symbol("n", 1, 6);
  const Dim m = Dim::Symbol("m", -3, 4);
  const Dim i = Dim::Index("i", n * 2);
  for (int round = 0; round < 20000; ++round) {
    const auto pick = [&](int64_t count) { return static_cast<int64_t>(random() % count); };
    const int64_t n_value = 1 + pick(6);
    const std::vector<Sample> leaves = {{n, n_value}, {m, pick(8) - 3}, {i, pick(n_value * 2)},
                                        {2, 2},       {3, 3},           {12, 12}};
    const auto value_of = [&](const Atom& symbol) {
      return leaves[std::string("nmi").find(symbol.name)].value;
    };
    const Sample sample = RandomSample(random, leaves, 4);
    SCOPED_TRACE(sample.dim.ToString());
    ASSERT_EQ(sample.dim.Evaluate(value_of), sample.value);
    ASSERT_EQ(RecombineDivisions(sample.dim).Evaluate(value_of), sample.value);
    ASSERT_LE(sample.dim.Bounds().min, sample.value);
    ASSERT_GE(sample.dim.Bounds().max, sample.value);
    ASSERT_FALSE(ProvablyLess(sample.dim, sample.value));
    ASSERT_FALSE(ProvablyLess(sample.value, sample.dim));
  }
}

}  // namespace
}  // namespace rondel
