// How many CPUs this process can keep busy.
#pragma once

#include <optional>
#include <string>

namespace rondel {

// The size of the process's affinity mask, or its CPU quota if that is less. At least 1.
int UsableCpuCount();

// The tightest quota of the process's cgroup (version 1 or 2) and its ancestors, in CPUs.
// `membership` is the path of a file like /proc/self/cgroup, and `mount` of /sys/fs/cgroup.
std::optional<double> CgroupCpuQuota(const std::string& membership, const std::string& mount);

}  // namespace rondel
