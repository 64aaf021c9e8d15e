#include "runtime/cpu/cpu_level.h"

#include "runtime/errors.h"

namespace rondel {
namespace {

// The builtin takes only literals. It also checks that the system saves the vector registers.
const char* MissingFeature(CpuLevel level) {
#define RD_REQUIRE(feature) \
  if (!__builtin_cpu_supports(feature)) return feature
  __builtin_cpu_init();
  RD_REQUIRE("sse4.2");
  RD_REQUIRE("popcnt");
  RD_REQUIRE("avx");
  RD_REQUIRE("avx2");
  RD_REQUIRE("fma");
  RD_REQUIRE("f16c");
  RD_REQUIRE("bmi");
  RD_REQUIRE("bmi2");
  RD_REQUIRE("lzcnt");
  RD_REQUIRE("movbe");
  if (level == CpuLevel::kV3) return nullptr;
  RD_REQUIRE("avx512f");
  RD_REQUIRE("avx512bw");
  RD_REQUIRE("avx512cd");
  RD_REQUIRE("avx512dq");
  RD_REQUIRE("avx512vl");
  return nullptr;
#undef RD_REQUIRE
}

}  // namespace

const char* NameOf(CpuLevel level) { return level == CpuLevel::kV3 ? "x86-64-v3" : "x86-64-v4"; }

absl::StatusOr<CpuLevel> ParseCpuLevel(absl::string_view name) {
  for (CpuLevel level : {CpuLevel::kV3, CpuLevel::kV4}) {
    if (name == NameOf(level)) return level;
  }
  return ValueError("unknown CPU level '", name, "': expected ", NameOf(CpuLevel::kV3), " or ",
                    NameOf(CpuLevel::kV4));
}

absl::StatusOr<CpuLevel> HostCpuLevel() {
  if (MissingFeature(CpuLevel::kV4) == nullptr) return CpuLevel::kV4;
  RD_RETURN_IF_ERROR(CheckHostRuns(CpuLevel::kV3));
  return CpuLevel::kV3;
}

absl::Status CheckHostRuns(CpuLevel level) {
  const char* feature = MissingFeature(level);
  if (feature == nullptr) return absl::OkStatus();
  return UnsupportedError("this CPU cannot run ", NameOf(level), " code: it lacks ", feature);
}

}  // namespace rondel
