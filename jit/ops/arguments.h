// The C++ types of the op table's parameters, and how arguments turn into them.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/types/span.h"
#include "jit/ops/context.h"

namespace rondel::ops {

// An integer is a Dim, unless it is too large for int64.
using Scalar = std::variant<bool, Dim, uint64_t, double>;
using Operand = std::variant<Tensor, Scalar>;
using Tensors = std::vector<Tensor>;
using Ints = std::vector<int64_t>;

struct Pairs {
  // One list after the other.
  std::vector<Dim> dims;
  // The length of each list, if they came nested.
  std::optional<size_t> list_length = std::nullopt;
};

struct Index {
  absl::Span<const Argument> items;
};

// Decodes an op's arguments from first to last. The first error sticks, and Finish returns it.
class Decoder {
 public:
  Decoder(Context& context, absl::Span<const Argument> arguments)
      : context_(context), arguments_(arguments) {}

  template <typename T>
  T Required(const char* name) {
    T value{};
    if (const Argument* argument = Next(name)) {
      Note(Decode(*argument, value));
    } else {
      NoteMissing();
    }
    return value;
  }

  template <typename T>
  T Defaulted(const char* name, T fallback) {
    return Nullable<T>(name).value_or(std::move(fallback));
  }

  template <typename T>
  std::optional<T> Nullable(const char* name, std::optional<T> if_left_out = std::nullopt) {
    const Argument* argument = Next(name);
    if (argument == nullptr) return if_left_out;
    if (std::holds_alternative<Argument::None>(argument->value)) return std::nullopt;
    T value{};
    Note(Decode(*argument, value));
    return value;
  }

  // The place of the argument among the choices.
  int64_t Choice(const char* name, std::initializer_list<const char*> choices, int64_t fallback);

  absl::Status Finish();

 private:
  const Argument* Next(const char* name);
  void Note(const absl::Status& status);
  void NoteMissing();

  absl::Status Decode(const Argument& argument, Tensor& out);
  absl::Status Decode(const Argument& argument, Operand& out);
  absl::Status Decode(const Argument& argument, Tensors& out);
  absl::Status Decode(const Argument& argument, Device& out);
  absl::Status Decode(const Argument& argument, Index& out);
  static absl::Status Decode(const Argument& argument, Scalar& out);
  static absl::Status Decode(const Argument& argument, int64_t& out);
  static absl::Status Decode(const Argument& argument, double& out);
  static absl::Status Decode(const Argument& argument, bool& out);
  static absl::Status Decode(const Argument& argument, Dim& out);
  static absl::Status Decode(const Argument& argument, Ints& out);
  static absl::Status Decode(const Argument& argument, Shape& out);
  static absl::Status Decode(const Argument& argument, Pairs& out);
  static absl::Status Decode(const Argument& argument, DType& out);

  template <typename T>
  static absl::Status DecodeList(const Argument& argument, size_t limit, std::vector<T>& out);

  Context& context_;
  absl::Span<const Argument> arguments_;
  size_t parameter_count_ = 0;
  const char* name_ = "";
  absl::Status status_;
};

// The argument's value if it is an integer or a dim. One too large for int64 saturates.
std::optional<Dim> AsSaturatedDim(const Argument& argument);

// An error if the scalar holds an unbound symbol.
absl::StatusOr<double> ToDouble(const Scalar& scalar);

}  // namespace rondel::ops
