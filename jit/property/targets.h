#pragma once

#include <cstdint>
#include <cstdlib>

#include "jit/pipeline.h"

namespace rondel::property {

// Takes turns at the host's best code, AVX2 code, and AVX-512's schedules as AVX2 code. With
// RONDEL_OFFLOAD=cuda, that GPU does all the work instead.
inline CompileOptions OptionsFor(uint64_t seed) {
  if (const char* device = std::getenv("RONDEL_OFFLOAD")) {
    return {.offload = ParseDevice(device).value()};
  }
  if (seed % 4 == 1) return {.level = CpuLevel::kV3, .schedule_level = {}};
  if (seed % 8 == 3) return {.level = CpuLevel::kV3, .schedule_level = CpuLevel::kV4};
  return {};
}

}  // namespace rondel::property
