// How many CPUs this process can keep busy.
#pragma once

#include <sched.h>

#include <array>
#include <optional>
#include <string>

namespace rondel {

// Linux allows 8,192 CPUs.
using CpuMask = std::array<cpu_set_t, 8>;

// That of the main thread, whichever thread asks.
std::optional<CpuMask> ProcessAffinity();

// The size of the process's affinity mask, or its CPU quota if that is less. At least 1.
int UsableCpuCount();
int CpusWithin(int affinity, std::optional<double> quota);

// The tightest quota of the process's cgroup (version 1 or 2) and its ancestors, in CPUs.
// `membership` is the path of a file like /proc/self/cgroup, and `mount_table` of
// /proc/self/mountinfo.
std::optional<double> CgroupCpuQuota(const std::string& membership, const std::string& mount_table);

}  // namespace rondel
