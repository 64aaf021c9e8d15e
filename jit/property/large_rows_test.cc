// Results so large that they are stored past the cache, which random programs never reach.
#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "jit/graph/build.h"
#include "jit/pipeline.h"

namespace rondel::property {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr int64_t kElements = 1 << 22;
constexpr int64_t kLineElements = 16;
constexpr float kUntouched = 0.5;

Graph LessFirstColumn(int64_t rows, int64_t length) {
  const Value x = build::Parameter({DType::kFloat32, {rows, length}});
  return Graph({{x}}, {{x - build::SliceAxis(x, 1, 0, 1)}});
}

Graph LessLeastOfRow(int64_t rows, int64_t length) {
  const Value x = build::Parameter({DType::kFloat32, {rows, length}});
  return Graph({{x}}, {{x - build::Reduce(ScalarOp::kMin, x, {1}, /*keep_axes=*/true)}});
}

class LargeRows : public testing::TestWithParam<CpuLevel> {
 protected:
  std::string AssemblyOf(const Graph& graph) {
    return Disassemble(graph, {.level = GetParam()}).value();
  }

  // Each row rises from its first element, so both graphs give the number of each column.
  void CheckAtEachAlignment(const Graph& graph, int64_t rows, int64_t length) {
    std::vector<float> x(rows * length);
    for (int64_t i = 0; i < rows * length; ++i) x[i] = static_cast<float>(i);
    const CpuLevel level = std::min(GetParam(), HostCpuLevel().value());
    const auto runner = Compile(graph, {.level = level, .schedule_level = GetParam()}).value();
    const auto prepared = runner->Prepare({}).value();
    for (const int64_t offset : {0, 1, 4, 8}) {
      std::vector<float> memory(x.size() + 4 * kLineElements, kUntouched);
      const auto to_line = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(memory.data()) % 64);
      const int64_t first = to_line / 4 + kLineElements + offset;
      std::vector<float> expected = memory;
      for (int64_t i = 0; i < rows * length; ++i)
        expected[first + i] = static_cast<float>(i % length);
      void* const inputs[] = {x.data()};
      void* const outputs[] = {&memory[first]};
      ASSERT_EQ(runner->Run({inputs, outputs, {}, {}, prepared.get()}).status, absl::OkStatus());
      EXPECT_TRUE(memory == expected) << "rows of " << length << " at " << offset;
    }
  }
};

TEST_P(LargeRows, AreStoredPastTheCacheAtAnyAlignment) {
  for (const int64_t length : {64, 1031}) {
    const int64_t rows = kElements / length;
    for (const Graph& graph : {LessFirstColumn(rows, length), LessLeastOfRow(rows, length)}) {
      EXPECT_THAT(AssemblyOf(graph), testing::AllOf(HasSubstr("vmovnt"), HasSubstr("sfence")));
      CheckAtEachAlignment(graph, rows, length);
    }
  }
}

TEST_P(LargeRows, StayInTheCacheIfTheyFitOrWouldLeaveManyPartsOfLines) {
  for (const Graph& graph : {LessLeastOfRow(256, 1024), LessLeastOfRow(kElements / 70, 70)}) {
    EXPECT_THAT(AssemblyOf(graph), Not(testing::AnyOf(HasSubstr("vmovnt"), HasSubstr("sfence"))));
  }
}

INSTANTIATE_TEST_SUITE_P(EachLevel, LargeRows, testing::Values(CpuLevel::kV3, CpuLevel::kV4));

}  // namespace
}  // namespace rondel::property
