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

  // Adds a line to the table of mounts. The folder's name is as the table escapes it.
  void Mount(const char* group, const char* folder, const char* type_and_options) const {
    std::ofstream(root_ / "mounts", std::ios::app)
        << "37 36 0:33 " << group << " " << (root_ / folder).string() << " rw shared:9 - "
        << type_and_options << "\n";
  }

  std::optional<double> Quota() const {
    return CgroupCpuQuota(root_ / "membership", root_ / "mounts");
  }

  const std::filesystem::path root_ = std::filesystem::path(::testing::TempDir()) / "cgroup";
};

TEST_F(CgroupQuota, IsTheTightestAmongAncestors) {
  Write("membership", "0::/pod/box\n");
  Mount("/", "all\\040groups", "cgroup2 cgroup2 rw");
  Write("all groups/cpu.max", "max 100000\n");
  Write("all groups/pod/cpu.max", "250000 100000\n");
  Write("all groups/pod/box/cpu.max", "400000 100000\n");
  Write("all groups/other/cpu.max", "100000 100000\n");
  EXPECT_EQ(Quota(), 2.5);
}

TEST_F(CgroupQuota, ReadsVersion1InAContainer) {
  Write("membership", "5:cpuset:/a\n4:cpu,cpuacct:/docker/abc\n0::/\n");
  Mount("/a", "cpuset", "cgroup cgroup rw,cpuset");
  Mount("/docker/abc", "cpu,cpuacct", "cgroup cgroup rw,cpu,cpuacct");
  Write("cpu,cpuacct/cpu.cfs_quota_us", "150000\n");
  Write("cpu,cpuacct/cpu.cfs_period_us", "50000\n");
  EXPECT_EQ(Quota(), 3.0);
  Write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(Quota(), std::nullopt);
}

TEST_F(CgroupQuota, FindsAGroupBelowAContainersOwn) {
  Write("membership", "0::/docker/abc/web\n");
  Mount("/docker/abc", "own", "cgroup2 cgroup2 rw");
  Mount("/docker/ab", "neighbour", "cgroup2 cgroup2 rw");
  Write("own/cpu.max", "400000 100000\n");
  Write("own/web/cpu.max", "50000 100000\n");
  Write("neighbour/cpu.max", "1000 100000\n");
  EXPECT_EQ(Quota(), 0.5);
}

TEST_F(CgroupQuota, IsAbsentWithoutALimit) {
  EXPECT_EQ(Quota(), std::nullopt);
  Write("membership", "nonsense\n0::/\n");
  Write("mounts", "nonsense\n");
  Mount("/", "all", "cgroup2 cgroup2 rw");
  Write("all/cpu.max", "max 100000\n");
  EXPECT_EQ(Quota(), std::nullopt);
}

TEST(CpuLimits, AQuotaRoundsDownToAtLeastOneCpu) {
  EXPECT_EQ(CpusWithin(8, 2.5), 2);
  EXPECT_EQ(CpusWithin(8, 0.2), 1);
  EXPECT_EQ(CpusWithin(3, 64.0), 3);
  EXPECT_EQ(CpusWithin(3, std::nullopt), 3);
}

}  // namespace
}  // namespace rondel
