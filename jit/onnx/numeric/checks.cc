#include "jit/onnx/numeric/checks.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "jit/graph/build.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {

absl::Status ExpectRank(const char* name, const Value& x, int rank) {
  if (x.rank() == rank) return absl::OkStatus();
  return ValueError(name, " must have rank ", rank, ", not ", x.rank());
}

absl::Status ExpectMinRank(const char* name, const Value& x, int rank) {
  if (x.rank() >= rank) return absl::OkStatus();
  return ValueError(name, " must have rank ", rank, " or more, not ", x.rank());
}

absl::Status ExpectShape(NodeContext& n, const char* name, const Value& x, const Shape& shape) {
  return ops::RequireShape(n.context(), name, x.shape(), shape);
}

absl::Status ExpectFloat(const char* name, const Value& x) {
  if (IsFloat(x.dtype())) return absl::OkStatus();
  return TypeError(name, " must hold floats, not ", NameOf(x.dtype()));
}

absl::Status ExpectNumber(const char* name, const Value& x) {
  if (x.dtype() != DType::kBool) return absl::OkStatus();
  return TypeError(name, " must hold numbers, not bool");
}

absl::Status ExpectInteger(const char* name, const Value& x) {
  if (IsInteger(x.dtype())) return absl::OkStatus();
  return TypeError(name, " must hold integers, not ", NameOf(x.dtype()));
}

absl::Status ExpectOneType(NodeContext& n, std::initializer_list<int> inputs) {
  const int first = *inputs.begin();
  const DType dtype = n.input(first).dtype();
  for (const int index : inputs) {
    if (!n.has_input(index) || n.input(index).dtype() == dtype) continue;
    return TypeError("inputs ", first, " and ", index, " must have one dtype, not ", NameOf(dtype),
                     " and ", NameOf(n.input(index).dtype()));
  }
  return absl::OkStatus();
}

absl::Status ExpectImages(NodeContext& n, int spatial_rank) {
  RD_RETURN_IF_ERROR(ExpectFloat("X", n.input(0)));
  return ExpectMinRank("X", n.input(0), 2 + spatial_rank);
}

absl::Status ExpectExtent(const char* name, int64_t value, int64_t least) {
  if (value >= least && value <= kMaxExtent) return absl::OkStatus();
  return ValueError(name, " must be from ", least, " to ", kMaxExtent, ", not ", value);
}

absl::StatusOr<Dim> EqualParts(NodeContext& n, const char* name, const Dim& whole, int64_t parts) {
  RD_RETURN_IF_ERROR(n.context().RequireEqual(Mod(whole, parts), 0, [&] {
    return ValueError(name, ", ", whole.ToString(), ", must be a multiple of ", parts);
  }));
  return FloorDiv(whole, parts);
}

absl::StatusOr<Value> ScalarInput(NodeContext& n, const char* name, int index) {
  const Value& x = n.input(index);
  RD_RETURN_IF_ERROR(n.context().RequireEqual(ElementCount(x.shape()), 1, [&] {
    return ValueError(name, " must have one element, not shape ", ToString(x.shape()));
  }));
  return build::Reshape(x, {});
}

absl::StatusOr<int64_t> CountAttribute(NodeContext& n, const char* name,
                                       std::optional<int64_t> fallback) {
  RD_ASSIGN_OR_RETURN(const int64_t count, fallback ? n.Int(name, *fallback) : n.RequiredInt(name));
  RD_RETURN_IF_ERROR(ExpectExtent(name, count, 1));
  return count;
}

absl::StatusOr<int> AxisAttribute(NodeContext& n, int64_t fallback, int rank) {
  return ops::NormalizeAxis(n.Int("axis", fallback), rank);
}

absl::StatusOr<DType> TypeAttribute(NodeContext& n, const char* name, DType fallback) {
  const int64_t data_type = n.Int(name, 0);
  return data_type == 0 ? fallback : DTypeFromOnnx(data_type);
}

absl::StatusOr<int> ChoiceIndex(NodeContext& n, const char* name,
                                std::initializer_list<const char*> choices) {
  const std::string given = n.String(name, "");
  if (given.empty()) return 0;
  const auto* found = std::find(choices.begin(), choices.end(), given);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  return ValueError(name, " must be one of ", absl::StrJoin(choices, ", "), "; not '",
                    absl::CHexEscape(given), "'");
}

}  // namespace rondel::onnx
