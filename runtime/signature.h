// What a program takes and gives, and how a call's sizes decide its symbols.
#pragma once

#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/device.h"
#include "runtime/shape.h"

namespace rondel {

using Bindings = absl::InlinedVector<Binding, 4>;

// An argument of one call.
struct ArgumentType {
  DType dtype;
  Device device;
  absl::Span<const int64_t> sizes;
};

// Something that an op needs of the symbols, and that could not be proved when it was traced.
struct Assertion {
  Dim non_negative;
  absl::Status failure;
};

class Signature {
 public:
  struct Port {
    std::string name;
    TensorType type;
    Device device;
  };

  // A symbol is (size - offset) / factor, where `size` is that of an input's axis and `offset`
  // holds only earlier symbols.
  struct Solution {
    AtomRef symbol;
    int input;
    int axis;
    int64_t factor;
    Dim offset;
  };

  // Fails if the inputs' sizes do not determine their symbols, or a name is used twice.
  static absl::StatusOr<Signature> Create(std::vector<Port> inputs, std::vector<Port> outputs,
                                          std::vector<Assertion> assertions);

  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  const std::vector<Solution>& solutions() const { return solutions_; }
  const std::vector<Assertion>& assertions() const { return assertions_; }

  // Fails if the dim holds a symbol that no input determines.
  absl::Status CheckDetermined(const Dim& dim) const;

  absl::Status CheckCount(int64_t count) const;
  // The error for an argument, described by `given`, that does not fit.
  absl::Status Mismatch(int input, DType dtype, Device device, absl::Span<const Dim> given) const;

  // Checks a call's arguments and works out its symbols. Allocates nothing unless it fails.
  absl::Status Bind(absl::Span<const ArgumentType> arguments, Bindings& symbols) const;

 private:
  Signature() = default;
  bool Determines(const Atom& symbol) const;
  bool SolveOneMore();

  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Assertion> assertions_;
  std::vector<Solution> solutions_;
};

// The bytes that a tensor of this type takes in one call, or an error if no memory could hold it.
absl::StatusOr<int64_t> BytesOf(const TensorType& type, absl::Span<const Binding> symbols);

}  // namespace rondel
