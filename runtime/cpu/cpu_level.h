// The instruction sets that code is compiled for.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace rondel {

// Levels of the x86-64 psABI. Each includes the one before.
enum class CpuLevel : uint8_t {
  kV3,  // AVX2, FMA and F16C.
  kV4,  // AVX-512.
};

// "x86-64-v3" or "x86-64-v4".
const char* NameOf(CpuLevel level);
absl::StatusOr<CpuLevel> ParseCpuLevel(absl::string_view name);

// The highest level that this CPU and operating system run.
absl::StatusOr<CpuLevel> HostCpuLevel();
// An UnsupportedError that names the first missing feature, if there is one.
absl::Status CheckHostRuns(CpuLevel level);

}  // namespace rondel
