#include "runtime/cpu/cpu_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"

namespace rondel {
namespace {

int AffinityCount() {
  std::array<cpu_set_t, 8> mask{};  // Linux allows 8,192 CPUs.
  if (sched_getaffinity(getpid(), sizeof(mask), mask.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof(mask), mask.data());
}

// No limit reads "max" in version 2, and -1 in version 1.
std::optional<double> QuotaIn(const std::string& folder, bool is_version_2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (is_version_2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<double>(quota) / static_cast<double>(period);
}

}  // namespace

std::optional<double> CgroupCpuQuota(const std::string& membership, const std::string& mount) {
  std::optional<double> tightest;
  std::ifstream file(membership);
  for (std::string line; std::getline(file, line);) {
    // "hierarchy:controllers:path", with no controllers in version 2.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool is_version_2 = fields[1].empty();
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    if (!is_version_2 && !absl::c_linear_search(controllers, "cpu")) continue;

    // In a container the mount itself may be the process's group, so start there.
    std::string folder = is_version_2 ? mount : mount + "/cpu";
    for (absl::string_view name : absl::StrSplit(fields[2], '/')) {
      folder.append("/").append(name.data(), name.size());
      const std::optional<double> quota = QuotaIn(folder, is_version_2);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

int UsableCpuCount() {
  const double cpus = AffinityCount();
  const double quota = CgroupCpuQuota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cpus);
  // Rounding a quota up would get the whole process throttled.
  return std::max(1, static_cast<int>(std::min(cpus, quota)));
}

}  // namespace rondel
