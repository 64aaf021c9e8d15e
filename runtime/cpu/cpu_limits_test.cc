#include "runtime/cpu/cpu_limits.h"

#include <filesystem>
#include <fstream>

#include "gtest/gtest.h"

namespace rondel {
namespace {

class CgroupQuota : public ::testing::Test {
 protected:
  ~CgroupQuota() override { std::filesystem::remove_all(root_); }

  void Write(const char* path, const char* text) const {
    std::filesystem::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text;
  }

  std::optional<double> Quota() const { return CgroupCpuQuota(root_ / "membership", root_); }

  const std::filesystem::path root_ = std::filesystem::path(::testing::TempDir()) / "cgroup";
};

TEST_F(CgroupQuota, IsTheTightestAmongAncestors) {
  Write("membership", "0::/pod/box\n");
  Write("cpu.max", "max 100000\n");
  Write("pod/cpu.max", "250000 100000\n");
  Write("pod/box/cpu.max", "400000 100000\n");
  Write("other/cpu.max", "100000 100000\n");
  EXPECT_EQ(Quota(), 2.5);
}

TEST_F(CgroupQuota, ReadsVersion1InAContainer) {
  Write("membership", "5:cpuset:/a\n4:cpu,cpuacct:/docker/abc\n");
  Write("cpu/cpu.cfs_quota_us", "150000\n");
  Write("cpu/cpu.cfs_period_us", "50000\n");
  EXPECT_EQ(Quota(), 3.0);
  Write("cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(Quota(), std::nullopt);
}

TEST_F(CgroupQuota, IsAbsentWithoutALimit) {
  EXPECT_EQ(Quota(), std::nullopt);
  Write("membership", "nonsense\n0::/\n");
  Write("cpu.max", "max 100000\n");
  EXPECT_EQ(Quota(), std::nullopt);
}

}  // namespace
}  // namespace rondel
