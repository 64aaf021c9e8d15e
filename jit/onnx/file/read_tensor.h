#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "jit/onnx/file/external_data.h"
#include "jit/onnx/file/model.h"
#include "jit/onnx/file/read_model.h"
#include "jit/onnx/operator.h"

struct onnx_SparseTensorProto;
struct onnx_TensorProto;

namespace rondel::onnx {

// Decodes tensors, in every form that the schema has.
class TensorReader {
 public:
  // An initializer stays a weight, which users may replace, unless it is a lone number.
  enum class Role { kInitializer, kAttribute };

  explicit TensorReader(const ReadOptions& options);

  absl::StatusOr<TensorDef> Read(const onnx_TensorProto* proto, std::string name, Role role);
  absl::StatusOr<TensorDef> Read(const onnx_SparseTensorProto* proto, std::string name, Role role);

  std::vector<Tensor> TakeWeights() { return std::move(weights_); }

 private:
  absl::StatusOr<TensorDef> Define(absl::StatusOr<Value> value, std::string name, Role role);
  absl::StatusOr<Value> Decode(const onnx_TensorProto* proto);
  absl::StatusOr<Value> Decode(const onnx_SparseTensorProto* proto);
  absl::StatusOr<Value> DecodePacked(const onnx_TensorProto* proto, const ElementType& element);
  absl::StatusOr<BufferRef> ReadData(const onnx_TensorProto* proto, const TensorType& type);
  absl::StatusOr<BufferRef> ReadExternal(const onnx_TensorProto* proto, int64_t bytes);
  absl::Status Reserve(int64_t bytes);

  const ReadOptions options_;
  std::optional<ExternalData> external_;
  int64_t total_bytes_ = 0;
  int64_t sparse_bytes_ = 0;
  std::vector<Tensor> weights_;
};

}  // namespace rondel::onnx
