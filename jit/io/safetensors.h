#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "jit/trace/tensor.h"

namespace rondel {

// The format's own limit.
inline constexpr int64_t kMaxSafetensorsHeaderBytes = 100'000'000;

// Reads every tensor of a file onto the CPU, in the order of their data. The file needs no trust:
// its tensors must cover its data exactly, so they take no more memory than the file is long.
absl::StatusOr<std::vector<std::pair<std::string, Tensor>>> LoadSafetensors(
    const std::string& path);

}  // namespace rondel
