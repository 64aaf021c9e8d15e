#include "jit/ops/arguments.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_join.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

constexpr uint64_t kMaxInt64 = std::numeric_limits<int64_t>::max();

absl::Status Expected(const char* what, const Argument& argument) {
  return TypeError("expected ", what, ", got ", Describe(argument));
}

// The items of a list, or else the argument alone.
absl::Span<const Argument> ItemsOf(const Argument& argument) {
  if (const auto* list = std::get_if<Argument::List>(&argument.value)) return *list;
  return {&argument, 1};
}

const uint64_t* IfBeyondInt64(const Argument& argument) {
  const auto* number = std::get_if<uint64_t>(&argument.value);
  return number != nullptr && *number > kMaxInt64 ? number : nullptr;
}

}  // namespace

std::optional<Dim> AsSaturatedDim(const Argument& argument) {
  if (const auto* number = std::get_if<int64_t>(&argument.value)) return *number;
  if (const auto* dim = std::get_if<Dim>(&argument.value)) return *dim;
  if (const auto* number = std::get_if<uint64_t>(&argument.value)) {
    return static_cast<int64_t>(std::min(*number, kMaxInt64));
  }
  return std::nullopt;
}

absl::StatusOr<double> ToDouble(const Scalar& scalar) {
  if (const auto* real = std::get_if<double>(&scalar)) return *real;
  if (const auto* flag = std::get_if<bool>(&scalar)) return *flag ? 1.0 : 0.0;
  if (const auto* large = std::get_if<uint64_t>(&scalar)) return static_cast<double>(*large);
  RD_ASSIGN_OR_RETURN(const int64_t integer, Tracer::ValueOf(std::get<Dim>(scalar)));
  return static_cast<double>(integer);
}

int64_t Decoder::Choice(const char* name, std::initializer_list<const char*> choices,
                        int64_t fallback) {
  const int64_t choice = Defaulted(name, fallback);
  if (choice >= 0 && choice < std::ssize(choices)) return choice;
  Note(ValueError(choice, " is not the number of one of ", absl::StrJoin(choices, ", ")));
  return fallback;
}

absl::Status Decoder::Finish() {
  if (arguments_.size() > parameter_count_) {
    return TypeError("expected at most ", parameter_count_, " arguments, got ", arguments_.size());
  }
  return status_.ok() ? context_.CheckOneDevice() : status_;
}

const Argument* Decoder::Next(const char* name) {
  name_ = name;
  const size_t place = parameter_count_++;
  return place < arguments_.size() ? &arguments_[place] : nullptr;
}

void Decoder::Note(const absl::Status& status) {
  if (status.ok() || !status_.ok()) return;
  status_ = absl::Status(status.code(), absl::StrCat("argument ", name_, ": ", status.message()));
}

void Decoder::NoteMissing() { status_.Update(TypeError("argument ", name_, " is missing")); }

absl::Status Decoder::Decode(const Argument& argument, Tensor& out) {
  const auto* tensor = std::get_if<Tensor>(&argument.value);
  if (tensor == nullptr) return Expected("a tensor", argument);
  context_.AddOperand(argument);
  out = *tensor;
  return absl::OkStatus();
}

absl::Status Decoder::Decode(const Argument& argument, Operand& out) {
  if (std::holds_alternative<Tensor>(argument.value))
    return Decode(argument, out.emplace<Tensor>());
  if (!Decode(argument, out.emplace<Scalar>()).ok()) {
    return Expected("a tensor or a number", argument);
  }
  context_.AddOperand(argument);
  return absl::OkStatus();
}

absl::Status Decoder::Decode(const Argument& argument, Tensors& out) {
  const auto* list = std::get_if<Argument::List>(&argument.value);
  if (list == nullptr) return Expected("a list of tensors", argument);
  for (const Argument& item : *list) RD_RETURN_IF_ERROR(Decode(item, out.emplace_back()));
  return absl::OkStatus();
}

absl::Status Decoder::Decode(const Argument& argument, Device& out) {
  const auto* number = std::get_if<int64_t>(&argument.value);
  if (number == nullptr) return Expected("a device", argument);
  RD_ASSIGN_OR_RETURN(out, DeviceFromNumber(*number));
  context_.set_device(out);
  return absl::OkStatus();
}

absl::Status Decoder::Decode(const Argument& argument, Index& out) {
  out.items = ItemsOf(argument);
  for (const Argument& item : out.items) {
    if (std::holds_alternative<Tensor>(item.value)) context_.AddOperand(item);
  }
  return absl::OkStatus();
}

absl::Status Decoder::Decode(const Argument& argument, Scalar& out) {
  if (const auto* flag = std::get_if<bool>(&argument.value)) {
    out.emplace<bool>(*flag);
  } else if (const auto* real = std::get_if<double>(&argument.value)) {
    out.emplace<double>(*real);
  } else if (const uint64_t* large = IfBeyondInt64(argument)) {
    out.emplace<uint64_t>(*large);
  } else if (std::optional<Dim> dim = AsSaturatedDim(argument)) {
    out.emplace<Dim>(*std::move(dim));
  } else {
    return Expected("a number", argument);
  }
  return absl::OkStatus();
}

absl::Status Decoder::Decode(const Argument& argument, int64_t& out) {
  Dim dim;
  RD_RETURN_IF_ERROR(Decode(argument, dim));
  RD_ASSIGN_OR_RETURN(out, Tracer::ValueOf(dim));
  return absl::OkStatus();
}

absl::Status Decoder::Decode(const Argument& argument, double& out) {
  Scalar scalar;
  RD_RETURN_IF_ERROR(Decode(argument, scalar));
  RD_ASSIGN_OR_RETURN(out, ToDouble(scalar));
  return absl::OkStatus();
}

absl::Status Decoder::Decode(const Argument& argument, bool& out) {
  if (const auto* flag = std::get_if<bool>(&argument.value)) {
    out = *flag;
    return absl::OkStatus();
  }
  const auto* number = std::get_if<int64_t>(&argument.value);
  if (number == nullptr || (*number != 0 && *number != 1)) return Expected("a bool", argument);
  out = *number == 1;
  return absl::OkStatus();
}

absl::Status Decoder::Decode(const Argument& argument, Dim& out) {
  if (const uint64_t* large = IfBeyondInt64(argument)) return ValueError(*large, " is too large");
  std::optional<Dim> dim = AsSaturatedDim(argument);
  if (!dim) return Expected("an integer", argument);
  out = *std::move(dim);
  return absl::OkStatus();
}

template <typename T>
absl::Status Decoder::DecodeList(const Argument& argument, size_t limit, std::vector<T>& out) {
  const absl::Span<const Argument> items = ItemsOf(argument);
  if (out.size() + items.size() > limit) {
    return ValueError("too many items: the limit on rank is ", kMaxRank);
  }
  for (const Argument& item : items) RD_RETURN_IF_ERROR(Decode(item, out.emplace_back()));
  return absl::OkStatus();
}

absl::Status Decoder::Decode(const Argument& argument, Ints& out) {
  return DecodeList(argument, kMaxRank, out);
}

absl::Status Decoder::Decode(const Argument& argument, Shape& out) {
  return DecodeList(argument, kMaxRank, out);
}

absl::Status Decoder::Decode(const Argument& argument, Pairs& out) {
  const absl::Span<const Argument> items = ItemsOf(argument);
  const auto is_list = [](const Argument& item) {
    return std::holds_alternative<Argument::List>(item.value);
  };
  if (std::ranges::any_of(items, is_list)) out.list_length = ItemsOf(items[0]).size();
  for (const Argument& item : items) {
    if (ItemsOf(item).size() != out.list_length.value_or(1)) {
      return ValueError("its lists differ in length");
    }
    RD_RETURN_IF_ERROR(DecodeList(item, 2 * kMaxRank, out.dims));
  }
  return absl::OkStatus();
}

absl::Status Decoder::Decode(const Argument& argument, DType& out) {
  const auto* number = std::get_if<int64_t>(&argument.value);
  if (number == nullptr) return Expected("a dtype", argument);
  if (*number < 0 || *number >= kDTypeCount) return TypeError(*number, " is not a dtype");
  out = static_cast<DType>(*number);
  return absl::OkStatus();
}

}  // namespace rondel::ops
