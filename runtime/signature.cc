#include "runtime/signature.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

absl::Status CheckNamesDiffer(const std::vector<Signature::Port>& ports, const char* kind) {
  absl::flat_hash_set<absl::string_view> names;
  for (const Signature::Port& port : ports) {
    if (!names.insert(port.name).second) {
      return ValueError("compile: two ", kind, " are named '", port.name, "'");
    }
  }
  return absl::OkStatus();
}

// Adds the values of the symbols to an error.
absl::Status With(absl::Span<const Binding> symbols, const absl::Status& error) {
  if (symbols.empty()) return error;
  const auto append = [](std::string* out, const Binding& binding) {
    absl::StrAppend(out, binding.symbol->name, " = ", binding.value);
  };
  return ErrorKind{error.code()}(error.message(), ", with ", absl::StrJoin(symbols, ", ", append));
}

}  // namespace

absl::StatusOr<Signature> Signature::Create(std::vector<Port> inputs, std::vector<Port> outputs,
                                            std::vector<Assertion> assertions) {
  RD_RETURN_IF_ERROR(CheckNamesDiffer(inputs, "inputs"));
  RD_RETURN_IF_ERROR(CheckNamesDiffer(outputs, "outputs"));
  Signature signature;
  signature.inputs_ = std::move(inputs);
  signature.outputs_ = std::move(outputs);
  signature.assertions_ = std::move(assertions);
  while (signature.SolveOneMore()) {
  }
  for (const Port& input : signature.inputs_) {
    for (const Dim& dim : input.type.shape) RD_RETURN_IF_ERROR(signature.CheckDetermined(dim));
  }
  for (const Assertion& assertion : signature.assertions_) {
    RD_RETURN_IF_ERROR(signature.CheckDetermined(assertion.non_negative));
  }
  return signature;
}

bool Signature::Determines(const Atom& symbol) const {
  return std::ranges::any_of(solutions_,
                             [&](const Solution& solution) { return *solution.symbol == symbol; });
}

bool Signature::SolveOneMore() {
  for (int input = 0; input < std::ssize(inputs_); ++input) {
    const Shape& shape = inputs_[input].type.shape;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      for (const Term& term : shape[axis].terms()) {
        const AtomRef& atom = term.factors.front();
        if (term.factors.size() > 1 || !atom->is_symbol() || Determines(*atom)) continue;
        Dim offset = shape[axis] - Dim(atom) * term.coefficient;
        if (!CheckDetermined(offset).ok()) continue;
        solutions_.push_back({atom, input, axis, term.coefficient, std::move(offset)});
        return true;
      }
    }
  }
  return false;
}

absl::Status Signature::CheckDetermined(const Dim& dim) const {
  absl::Status status;
  dim.ForEachSymbol([&](const AtomRef& symbol) {
    if (Determines(*symbol)) return;
    status = JitError("compile: no input's shape gives the value of the dim '", symbol->name,
                      "' (from ", symbol->bounds.min, " to ", symbol->bounds.max, ")");
  });
  return status;
}

absl::Status Signature::CheckCount(int64_t count) const {
  if (count == std::ssize(inputs_)) return absl::OkStatus();
  const auto append = [](std::string* out, const Port& port) { out->append(port.name); };
  return TypeError("the program takes ", inputs_.size(), " arguments (",
                   absl::StrJoin(inputs_, ", ", append), ") but got ", count);
}

absl::Status Signature::Mismatch(int input, DType dtype, Device device,
                                 absl::Span<const Dim> given) const {
  const Port& port = inputs_[input];
  const auto place = [&](Device which) {
    return device == port.device ? "" : absl::StrCat(" on ", NameOf(which));
  };
  return (dtype != port.type.dtype ? TypeError : ValueError)(
      "argument '", port.name, "': expected ", port.type.ToString(), place(port.device), ", got ",
      NameOf(dtype), ToString(given), place(device));
}

absl::Status Signature::Bind(absl::Span<const ArgumentType> arguments, Bindings& symbols) const {
  RD_RETURN_IF_ERROR(CheckCount(std::ssize(arguments)));
  const auto mismatch = [&](int input) {
    const ArgumentType& given = arguments[input];
    return Mismatch(input, given.dtype, given.device,
                    Shape(given.sizes.begin(), given.sizes.end()));
  };
  for (int input = 0; input < std::ssize(inputs_); ++input) {
    const Port& port = inputs_[input];
    const ArgumentType& given = arguments[input];
    if (given.dtype != port.type.dtype || given.device != port.device ||
        given.sizes.size() != port.type.shape.size()) {
      return mismatch(input);
    }
  }
  for (const auto& [symbol, input, axis, factor, offset] : solutions_) {
    const Dim difference = arguments[input].sizes[axis] - Dim(Evaluate(offset, symbols));
    const int64_t value = FloorDiv(difference, factor).constant();
    if (value < symbol->bounds.min || value > symbol->bounds.max) {
      return ValueError(mismatch(input).message(), ": ", symbol->name, " would be ", value,
                        ", outside its bounds of ", symbol->bounds.min, " to ", symbol->bounds.max);
    }
    symbols.push_back({symbol, value});
  }
  for (int input = 0; input < std::ssize(inputs_); ++input) {
    const Shape& shape = inputs_[input].type.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (Evaluate(shape[axis], symbols) != arguments[input].sizes[axis]) {
        return With(symbols, mismatch(input));
      }
    }
  }
  for (const Assertion& assertion : assertions_) {
    if (Evaluate(assertion.non_negative, symbols) < 0) return With(symbols, assertion.failure);
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> BytesOf(const TensorType& type, absl::Span<const Binding> symbols) {
  Dim count = 1;
  for (const Dim& dim : type.shape) count = count * Evaluate(dim, symbols);
  if (count.constant() < 0 || count.constant() > kMaxElements) {
    return With(symbols, MemoryError("a tensor of ", type.ToString(), " is too large"));
  }
  return count.constant() * SizeOf(type.dtype);
}

}  // namespace rondel
