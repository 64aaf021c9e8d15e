#include "runtime/cpu/cpu_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace rondel {
namespace {

// Where a group, and those below it, can be seen.
struct Mount {
  std::string group;
  std::string folder;
  bool is_version_2 = false;
};

bool ListsCpu(absl::string_view controllers) {
  return absl::c_linear_search(std::vector<absl::string_view>(absl::StrSplit(controllers, ',')),
                               "cpu");
}

std::vector<Mount> MountsWithQuotas(const std::string& table) {
  std::vector<Mount> mounts;
  std::ifstream file(table);
  for (std::string line; std::getline(file, line);) {
    // "id parent device root folder options... - type source options"
    const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ');
    if (fields.size() < 10) continue;
    const absl::string_view type = fields[fields.size() - 3];
    Mount mount = {.is_version_2 = type == "cgroup2"};
    if ((mount.is_version_2 || (type == "cgroup" && ListsCpu(fields.back()))) &&
        absl::CUnescape(absl::StripSuffix(fields[3], "/"), &mount.group) &&
        absl::CUnescape(fields[4], &mount.folder)) {
      mounts.push_back(mount);
    }
  }
  return mounts;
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

// Those from the mount's own group down to this one, if it is below.
std::vector<std::string> FoldersOnTheWay(const Mount& mount, absl::string_view group) {
  if (!absl::ConsumePrefix(&group, mount.group) || (!group.empty() && group[0] != '/')) return {};
  std::vector<std::string> folders = {mount.folder};
  for (const absl::string_view name : absl::StrSplit(group, '/', absl::SkipEmpty())) {
    if (name == "..") return {};
    folders.push_back(absl::StrCat(folders.back(), "/", name));
  }
  return folders;
}

}  // namespace

std::optional<CpuMask> ProcessAffinity() {
  CpuMask mask = {};
  if (sched_getaffinity(getpid(), sizeof(mask), mask.data()) != 0) return std::nullopt;
  return mask;
}

std::optional<double> CgroupCpuQuota(const std::string& membership,
                                     const std::string& mount_table) {
  const std::vector<Mount> mounts = MountsWithQuotas(mount_table);
  std::optional<double> tightest;
  std::ifstream file(membership);
  for (std::string line; std::getline(file, line);) {
    // "hierarchy:controllers:group", with no controllers in version 2.
    const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || (!fields[1].empty() && !ListsCpu(fields[1]))) continue;
    for (const Mount& mount : mounts) {
      if (mount.is_version_2 != fields[1].empty()) continue;
      for (const std::string& folder : FoldersOnTheWay(mount, fields[2])) {
        const std::optional<double> quota = QuotaIn(folder, mount.is_version_2);
        if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      }
    }
  }
  return tightest;
}

int CpusWithin(int affinity, std::optional<double> quota) {
  // Rounding a quota up would get the whole process throttled.
  return std::max(1, static_cast<int>(std::min<double>(affinity, quota.value_or(affinity))));
}

int UsableCpuCount() {
  const std::optional<CpuMask> mask = ProcessAffinity();
  return CpusWithin(mask ? CPU_COUNT_S(sizeof(*mask), mask->data()) : 1,
                    CgroupCpuQuota("/proc/self/cgroup", "/proc/self/mountinfo"));
}

}  // namespace rondel
