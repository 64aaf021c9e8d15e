#include "runtime/cpu/cpu_level.h"

#include "gtest/gtest.h"

namespace rondel {
namespace {

TEST(CpuLevel, ParsesItsNamesAndNoOthers) {
  EXPECT_EQ(ParseCpuLevel("x86-64-v3").value(), CpuLevel::kV3);
  EXPECT_EQ(ParseCpuLevel("x86-64-v4").value(), CpuLevel::kV4);
  EXPECT_EQ(ParseCpuLevel("avx").status().message(),
            "unknown CPU level 'avx': expected x86-64-v3 or x86-64-v4");
}

TEST(CpuLevel, TheHostRunsItsLevelAndNoHigher) {
  const bool has_v4 = __builtin_cpu_supports("x86-64-v4");
  EXPECT_EQ(HostCpuLevel().value(), has_v4 ? CpuLevel::kV4 : CpuLevel::kV3);
  EXPECT_TRUE(CheckHostRuns(CpuLevel::kV3).ok());
  EXPECT_EQ(CheckHostRuns(CpuLevel::kV4).ok(), has_v4);
}

}  // namespace
}  // namespace rondel
