// An ONNX file, read and put in order. Its names are valid UTF-8, with no control characters.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "jit/graph/node.h"
#include "jit/trace/tensor.h"

namespace rondel::onnx {

// An initializer, or the tensor of an attribute.
struct TensorDef {
  std::string name;
  // Why it has no value. That is an error only for a node that reads it.
  absl::Status refusal;
  // A kConstant, or a kBuffer that `weight` starts out with.
  Value value;
  Tensor weight;
  // As ElementType's.
  int packed_bits = 0;
};

struct GraphDef;

struct Attribute {
  std::string name;
  // The attribute of the enclosing function that it stands for, if any.
  std::string reference;
  // Nothing, if it is of a kind that no operator reads.
  std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>,
               std::vector<double>, std::vector<std::string>, TensorDef,
               std::shared_ptr<const GraphDef>>
      value;
};

struct NodeDef {
  std::string name;
  // Empty for the default one.
  std::string domain;
  // With the domain in front and any overload behind: "Add", or "my.domain.Block:2".
  std::string op;
  // An empty name is an input that is left out, or an output that nothing needs.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
};

struct GraphDef {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // Only what the outputs need. Each node comes after those that it reads.
  std::vector<TensorDef> initializers;
  std::vector<NodeDef> nodes;
  // The names that it reads from the graphs around it.
  std::vector<std::string> captures;
};

// The version of each domain.
using Opsets = absl::flat_hash_map<std::string, int>;

struct FunctionDef {
  GraphDef body;
  std::vector<Attribute> defaults;
  Opsets opsets;
};

struct InputDef {
  struct Axis {
    // Negative if it is dynamic.
    int64_t size;
    std::string name;
  };

  std::string name;
  // Why no program can take it.
  absl::Status refusal;
  DType dtype = DType::kFloat32;
  std::vector<Axis> axes;
};

struct Model {
  GraphDef graph;
  // One for each of the graph's inputs. An initializer is not an input, even if it is listed so.
  std::vector<InputDef> inputs;
  // One for each of its outputs, which has nothing if the file does not say.
  std::vector<std::optional<DType>> output_dtypes;
  // Why no program can give one of the outputs.
  absl::Status output_refusal;
  Opsets opsets;
  // By the `op` of the nodes that call them.
  absl::flat_hash_map<std::string, FunctionDef> functions;
  // The weight of every TensorDef that has one.
  std::vector<Tensor> weights;
};

}  // namespace rondel::onnx
