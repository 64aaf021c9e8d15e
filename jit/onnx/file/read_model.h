#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "jit/onnx/file/model.h"

namespace rondel::onnx {

struct ReadOptions {
  // Where the bytes came from, which is where any external data is.
  std::optional<std::string> path = std::nullopt;
  // If not, no tensor has a value.
  bool reads_tensors = true;
  // For all the tensors together. Zero means no limit.
  int64_t memory_limit = 0;
};

// The model holds no pointer into the bytes.
absl::StatusOr<Model> ReadModel(absl::string_view bytes, const ReadOptions& options);

}  // namespace rondel::onnx
