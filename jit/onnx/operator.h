// What an ONNX operator is written against.
//
// An operator turns the values of a node's inputs into those of its outputs, with the tracer's ops
// (NodeContext::Apply) or the graph's own (jit/graph/build.h). It never computes anything itself:
// when a later node needs numbers on the host, the importer works them out from that graph.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "jit/graph/node.h"
#include "jit/ops/context.h"

namespace rondel::onnx {

// The newest version of the default domain whose operators the table follows.
inline constexpr int kNewestOpset = 26;

using Ints = std::vector<int64_t>;

// A node's outputs, in order. Those that the node does not ask for may be null or left out.
struct Values : std::vector<Value> {
  using std::vector<Value>::vector;
  Values(Value value) { push_back(std::move(value)); }  // NOLINT(google-explicit-constructor)
  // NOLINTNEXTLINE(google-explicit-constructor)
  Values(std::vector<Value> values) : std::vector<Value>(std::move(values)) {}
};

// An UnsupportedError says that the node is valid but beyond Rondel, and any other error that it
// is malformed. The importer adds which node it was.
using Outputs = absl::StatusOr<Values>;

// One argument of an op of jit/ops/table.pyi. A null value stands for None.
struct Arg {
  // NOLINTBEGIN(google-explicit-constructor)
  Arg(std::nullopt_t /*none*/) {}
  Arg(const Value& value);
  Arg(const std::vector<Value>& values);
  Arg(bool flag) : argument{flag} {}
  template <std::signed_integral T>
  Arg(T number) : argument{static_cast<int64_t>(number)} {}
  Arg(double number) : argument{number} {}
  Arg(const Dim& dim) : argument{dim} {}
  Arg(DType dtype) : Arg(static_cast<int64_t>(dtype)) {}
  Arg(const Ints& numbers);
  Arg(const Shape& dims);
  Arg(Argument given) : argument(std::move(given)) {}
  // NOLINTEND(google-explicit-constructor)
  // A choice goes as its place in the list.
  Arg(const char*) = delete;

  Argument argument;
};

// One node, as its operator sees it.
class NodeContext {
 public:
  virtual ~NodeContext() = default;

  virtual absl::string_view op_type() const = 0;
  // The version of the operator's domain that the model imports.
  virtual int opset() const = 0;

  // Inputs that are left out, or past the last, are null. The required ones never are.
  virtual int input_count() const = 0;
  virtual const Value& input(int index) const = 0;
  bool has_input(int index) const { return static_cast<bool>(input(index)); }
  // For a variadic operator. An error if one is left out.
  absl::StatusOr<std::vector<Value>> AllInputs() const;

  // ElementType::packed_bits, for an initializer. A packed input that the operator does not ask
  // this of fails the node.
  virtual int PackedBits(int index) = 0;

  virtual int output_count() const = 0;
  virtual bool wants_output(int index) const = 0;

  // The elements of an input that is present, in row-major order, for what must be known while
  // compiling. If they come from an input of the model, the program is specialised on its values;
  // if from other data, this is an error that says so. Always pass the error on.
  //
  // Prefer Dims, whose elements may be symbolic: the others specialise on each size that they meet.
  virtual absl::StatusOr<std::vector<Dim>> InputDims(int index) = 0;
  virtual absl::StatusOr<Ints> InputInts(int index) = 0;
  virtual absl::StatusOr<std::vector<double>> InputFloats(int index) = 0;
  // The same, for an input of exactly one element.
  absl::StatusOr<Dim> InputDim(int index);
  absl::StatusOr<int64_t> InputInt(int index);
  absl::StatusOr<double> InputFloat(int index);
  // The number that a size stands for. The program is specialised on it if it is symbolic.
  virtual absl::StatusOr<int64_t> Fix(const Dim& dim) = 0;
  // A value's elements if they are constants, for a shortcut. It never specialises.
  virtual std::optional<std::vector<double>> Peek(const Value& value) = 0;

  // Attributes. One of another type counts as absent, and fails the node once its operator returns.
  // So does one that a numeric operator never asks for.
  virtual bool has_attribute(absl::string_view name) const = 0;
  virtual std::optional<int64_t> Int(absl::string_view name) = 0;
  virtual std::optional<double> Float(absl::string_view name) = 0;
  virtual std::optional<std::string> String(absl::string_view name) = 0;
  virtual std::optional<Ints> IntList(absl::string_view name) = 0;
  virtual std::optional<std::vector<double>> FloatList(absl::string_view name) = 0;
  virtual std::optional<std::vector<std::string>> StringList(absl::string_view name) = 0;
  // Null if it is absent.
  virtual absl::StatusOr<Value> TensorAttribute(absl::string_view name) = 0;
  int64_t Int(absl::string_view name, int64_t fallback) { return Int(name).value_or(fallback); }
  double Float(absl::string_view name, double fallback) { return Float(name).value_or(fallback); }
  std::string String(absl::string_view name, const char* fallback) {
    return String(name).value_or(fallback);
  }
  bool Flag(absl::string_view name, bool fallback = false) { return Int(name, fallback) != 0; }
  absl::StatusOr<int64_t> RequiredInt(absl::string_view name);
  absl::StatusOr<Ints> RequiredIntList(absl::string_view name);

  // An op of jit/ops/table.pyi, which checks its arguments: `n.Apply("matmul", {a, b})`. Those of
  // build.h check nothing, and a file may hold anything, so check ranks, sizes and dtypes first.
  absl::StatusOr<Value> Apply(absl::string_view op, std::initializer_list<Arg> arguments);
  Outputs ApplyForAll(absl::string_view op, std::initializer_list<Arg> arguments);

  // For what an operator needs of its dims, and the helpers of jit/ops/{shapes,indices}.h.
  virtual ops::Context& context() = 0;
};

struct ElementType {
  friend bool operator==(const ElementType&, const ElementType&) = default;

  DType dtype;
  // 4 or 2 for integers that a file packs into bytes, and that take a byte each here. Else 0.
  int packed_bits = 0;
};

// For one of TensorProto's data types, or an UnsupportedError that names it.
absl::StatusOr<ElementType> ElementTypeFromOnnx(int64_t data_type);
// The same, but it refuses those that are packed.
absl::StatusOr<DType> DTypeFromOnnx(int64_t data_type);

// A row of the table: how an operator is imported, for a range of opsets.
struct Operator {
  // With its domain in front unless that is the default one: "com.microsoft.Gelu".
  const char* name;
  // The first opset in which the operator has the meaning that `function` gives it.
  int since;
  // How many inputs, from the first, cannot be left out.
  int required_inputs;
  Outputs (*function)(NodeContext&);
  // Its limits, for the coverage page.
  const char* note = "";
  // The last opset, included.
  int until = std::numeric_limits<int>::max();
};

}  // namespace rondel::onnx
