// What operators check of a node before they build on it. `name` is the specification's.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "absl/status/statusor.h"
#include "jit/onnx/operator.h"

namespace rondel::onnx {

// Of a count in an attribute. Low enough that no product of two overflows.
inline constexpr int64_t kMaxExtent = INT32_MAX;

absl::Status ExpectRank(const char* name, const Value& x, int rank);
absl::Status ExpectMinRank(const char* name, const Value& x, int rank);
absl::Status ExpectShape(NodeContext& n, const char* name, const Value& x, const Shape& shape);
absl::Status ExpectFloat(const char* name, const Value& x);
absl::Status ExpectNumber(const char* name, const Value& x);
absl::Status ExpectInteger(const char* name, const Value& x);
// The inputs that are present among these have the dtype of the first, which must be present.
absl::Status ExpectOneType(NodeContext& n, std::initializer_list<int> inputs);
// Input 0 holds floats, as [batch, channels, ...] with at least `spatial_rank` more axes.
absl::Status ExpectImages(NodeContext& n, int spatial_rank);

absl::Status ExpectExtent(const char* name, int64_t value, int64_t least);
// The size of each of `parts` equal parts of `whole`, which `name` describes.
absl::StatusOr<Dim> EqualParts(NodeContext& n, const char* name, const Dim& whole, int64_t parts);

// An input of one element, as a scalar.
absl::StatusOr<Value> ScalarInput(NodeContext& n, const char* name, int index);
// Attributes. A count is from 1 to kMaxExtent, and is required if it has no fallback.
absl::StatusOr<int64_t> CountAttribute(NodeContext& n, const char* name,
                                       std::optional<int64_t> fallback = std::nullopt);
absl::StatusOr<int> AxisAttribute(NodeContext& n, int64_t fallback, int rank);
absl::StatusOr<DType> TypeAttribute(NodeContext& n, const char* name, DType fallback);

// The place of a string attribute among its choices, of which the first is the default.
absl::StatusOr<int> ChoiceIndex(NodeContext& n, const char* name,
                                std::initializer_list<const char*> choices);

// The same as an enum, whose values are in the order of the choices.
template <typename Enum>
absl::StatusOr<Enum> Choice(NodeContext& n, const char* name,
                            std::initializer_list<const char*> choices) {
  const absl::StatusOr<int> index = ChoiceIndex(n, name, choices);
  if (!index.ok()) return index.status();
  return static_cast<Enum>(*index);
}

}  // namespace rondel::onnx
