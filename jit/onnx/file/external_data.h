#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "absl/status/statusor.h"
#include "runtime/buffer.h"

namespace rondel::onnx {

// Reads tensors from the files beside a model, and from no others.
class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  // Straight into a buffer, which tensors that name the same bytes share.
  absl::StatusOr<BufferRef> Read(const std::string& location, int64_t offset, int64_t bytes);

 private:
  absl::StatusOr<std::string> Resolve(const std::string& location) const;

  const std::string model_path_;
  // By the file's real path.
  std::map<std::string, int64_t> bytes_read_;
  // Bytes that a tensor has made a copy of and let go are read, and counted, again.
  std::map<std::tuple<std::string, int64_t, int64_t>, std::weak_ptr<Buffer>> buffers_;
};

}  // namespace rondel::onnx
