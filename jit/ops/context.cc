#include "jit/ops/context.h"

#include <array>
#include <string>

#include "absl/strings/match.h"
#include "jit/graph/build.h"
#include "runtime/errors.h"

namespace rondel::ops {

void Context::AddOperand(const Argument& operand) {
  operands_.push_back(&operand);
  const auto* tensor = std::get_if<Tensor>(&operand.value);
  // Nothing in a kernel's body has a device.
  if (tensor == nullptr || tracer_.kernel() != nullptr) return;
  if (!operand_device_) operand_device_ = tensor->device();
  if (tensor->device() != operand_device_) stray_device_ = tensor->device();
}

absl::Status Context::CheckOneDevice() const {
  if (!stray_device_) return absl::OkStatus();
  return ValueError("the operands are on different devices, ", NameOf(*operand_device_), " and ",
                    NameOf(*stray_device_), "; copy one across with `to`");
}

Value Context::Read(const Tensor& tensor, DType dtype) const {
  return build::Cast(Read(tensor), dtype);
}

absl::StatusOr<int64_t> Context::FetchCount(const Value& count) const {
  RD_RETURN_IF_ERROR(CheckLimits(count));
  RD_ASSIGN_OR_RETURN(const BufferRef buffer, tracer_.Fetch(Tensor(count, device())));
  int64_t number = 0;
  RD_RETURN_IF_ERROR(
      CopyMemory(&number, Device::kCpu, buffer->data(), buffer->device(), sizeof(number)));
  return number;
}

absl::Status Context::RequireLessEqual(const Dim& a, const Dim& b,
                                       Tracer::ErrorBuilder error) const {
  if (a.is_constant() && b.is_constant()) {
    return a.constant() <= b.constant() ? absl::OkStatus() : error();
  }
  return tracer_.RequireLessEqual(a, b, [&] { return Annotate(error()); });
}

absl::Status Context::RequireEqual(const Dim& a, const Dim& b, Tracer::ErrorBuilder error) const {
  if (a == b) return absl::OkStatus();
  return tracer_.RequireEqual(a, b, [&] { return Annotate(error()); });
}

absl::Status Context::Annotate(const absl::Status& error) const {
  constexpr size_t kMaxShown = 8;
  std::string prefix = op_name_;
  for (size_t i = 0; i < operands_.size() && i <= kMaxShown; ++i) {
    absl::StrAppend(&prefix, i == 0 ? "(" : ", ", i < kMaxShown ? Describe(*operands_[i]) : "...");
  }
  absl::StrAppend(&prefix, operands_.empty() ? ": " : "): ");
  if (absl::StartsWith(error.message(), prefix)) return error;
  return absl::Status(error.code(), absl::StrCat(prefix, error.message()));
}

absl::Status CheckLimits(const Shape& shape) {
  if (shape.size() > kMaxRank) {
    return ValueError("rank ", shape.size(), " is over the limit of ", kMaxRank);
  }
  constexpr int64_t kMaxComplexity = 1024;
  for (const Dim& dim : shape) {
    if (dim.Complexity() <= kMaxComplexity) continue;
    return ValueError("the expression of a size has more than the limit of ", kMaxComplexity,
                      " parts");
  }
  if (IsOversized(shape)) {
    return ValueError("shape ", ToString(shape), " is too large: the limit is ", kMaxElements,
                      " elements");
  }
  return absl::OkStatus();
}

absl::Status CheckLimits(const Value& value) {
  RD_RETURN_IF_ERROR(CheckLimits(value.shape()));
  if (!value->oversized()) return absl::OkStatus();
  return ValueError("an intermediate result is too large: the limit is ", kMaxElements,
                    " elements");
}

std::string Describe(const Argument& argument) {
  if (const auto* tensor = std::get_if<Tensor>(&argument.value)) return tensor->type().ToString();
  static constexpr auto kKinds = std::to_array(
      {"None", "tensor", "bool", "int", "int", "float", "int", "list", "slice", "ellipsis"});
  static_assert(kKinds.size() == std::variant_size_v<decltype(argument.value)>);
  return kKinds[argument.value.index()];
}

}  // namespace rondel::ops
