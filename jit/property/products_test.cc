// Products at the sizes where their schedule changes, which random programs seldom reach.
#include <memory>
#include <random>
#include <tuple>
#include <vector>

#include "gtest/gtest.h"
#include "jit/graph/build.h"
#include "jit/pipeline.h"

namespace rondel::property {
namespace {

// The level whose schedules are used, then the depth and the columns.
class Products : public testing::TestWithParam<std::tuple<CpuLevel, int64_t, int64_t>> {
 protected:
  // Small whole numbers, whose sums are exact in any order.
  std::vector<float> Draw(int64_t count) {
    std::vector<float> elements(count);
    for (float& element : elements) element = static_cast<float>(random_() % 9) - 4;
    return elements;
  }

  std::vector<float> Multiplied(const std::vector<float>& left, int64_t rows) const {
    std::vector<float> result(rows * columns_);
    for (int64_t i = 0; i < rows * depth_; ++i) {
      for (int64_t column = 0; column < columns_; ++column)
        result[i / depth_ * columns_ + column] += left[i] * right_[i % depth_ * columns_ + column];
    }
    return result;
  }

  void Check(const Dim& rows, const std::vector<int64_t>& counts) {
    const Value x = build::Parameter({DType::kFloat32, {rows, depth_}});
    const Value w = build::Parameter({DType::kFloat32, {depth_, columns_}});
    const Graph graph({{x}, {w, /*is_weight=*/true}}, {{build::MatMul(x, w)}});
    const auto runner =
        Compile(graph, {.level = CpuLevel::kV3, .schedule_level = std::get<0>(GetParam())}).value();
    const BufferRef weights[] = {Buffer::CopyOf(right_.data(), std::ssize(right_) * 4).value()};
    const auto prepared = runner->Prepare(weights).value();
    for (const int64_t count : counts) {
      std::vector<float> left = Draw(count * depth_);
      std::vector<float> result(count * columns_, 0.5);
      std::vector<Binding> symbols;
      if (!rows.is_constant()) symbols.push_back({rows.terms()[0].factors[0], count});
      void* const inputs[] = {left.data()};
      void* const outputs[] = {result.data()};
      ASSERT_EQ(runner->Run({inputs, outputs, symbols, weights, prepared.get()}).status,
                absl::OkStatus());
      EXPECT_TRUE(result == Multiplied(left, count)) << count << " rows";
    }
  }

  const int64_t depth_ = std::get<1>(GetParam());
  const int64_t columns_ = std::get<2>(GetParam());
  std::minstd_rand random_;
  const std::vector<float> right_ = Draw(depth_ * columns_);
};

TEST_P(Products, AreExactForSymbolicRows) {
  Check(Dim::Symbol("rows", 0, 200), {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 47, 48, 49, 53, 98, 151});
}

TEST_P(Products, AreExactForConstantRows) {
  for (const int64_t rows : {1, 50, 101}) Check(rows, {rows});
}

TEST_P(Products, AreExactWhenTheResultIsFetchedAhead) {
  const int64_t rows = 40'000 / columns_;
  Check(rows, {rows});
}

INSTANTIATE_TEST_SUITE_P(Thin, Products,
                         testing::Combine(testing::Values(CpuLevel::kV3, CpuLevel::kV4),
                                          testing::Values(3), testing::Values(1, 33'000)));

INSTANTIATE_TEST_SUITE_P(Sizes, Products,
                         testing::Combine(testing::Values(CpuLevel::kV3, CpuLevel::kV4),
                                          testing::Values(3, 64, 300, 1031),
                                          testing::Values(7, 72, 112, 128)));

}  // namespace
}  // namespace rondel::property
