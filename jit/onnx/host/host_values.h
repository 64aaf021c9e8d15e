// Works out elements of a traced graph while it is being traced, as numbers or dim expressions.
//
// This is how a chain of Shape, Gather, Concat and arithmetic becomes a shape. It follows the graph
// IR rather than ONNX's operators, so it serves all of those alike; and it asks for one element at
// a time, so it sees through a tensor whose size is symbolic or vast.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "jit/graph/node.h"
#include "jit/onnx/host/element.h"
#include "jit/onnx/host/size_facts.h"

namespace rondel::onnx {

class HostValues {
 public:
  // What a value would need in order to be known.
  struct Needs {
    // Unless this is set, nothing would do.
    bool is_within_reach = true;
    // The placeholders that stand for nothing known.
    std::vector<const Node*> parameters;
    std::vector<Dim> symbols;
  };

  explicit HostValues(const SizeFacts& facts) : facts_(facts) {}

  // Says what a placeholder stands for.
  void Bind(const Value& placeholder, const Value& value, bool is_weight);

  // All of them, in row-major order. It gives up after about `effort` steps.
  std::optional<std::vector<Element>> Elements(const Value& value, int64_t effort);
  // `end - start` for integers of one shape, which may be known even when neither of them is.
  std::optional<std::vector<Dim>> Differences(const Value& start, const Value& end);
  Needs NeedsOf(const Value& value);

  // How much work all of the above has taken.
  int64_t steps() const { return steps_; }

 private:
  using Index = std::vector<Dim>;
  struct Binding {
    Value placeholder;
    Value value;
    bool is_weight;
  };
  // Each value is held so that no other node takes its address.
  using Memo = absl::flat_hash_map<std::pair<const Node*, Index>, std::pair<Value, Element>>;

  std::optional<Element> At(const Value& value, const Index& index);
  std::optional<Element> Compute(const Value& value, const Index& index);
  std::optional<Element> Bound(const Value& placeholder, const Index& index);
  std::optional<Element> Map(const Node& node, const Index& index);
  std::optional<Element> Pad(const Node& node, Index index);
  std::optional<Element> Concat(const Node& node, Index index);
  std::optional<Element> Gather(const Node& node, const Index& index);
  std::optional<Element> Scatter(const Node& node, const Index& index);
  std::optional<Element> Reduce(const Node& node, const Index& index);
  std::optional<Element> Scan(const Node& node, Index index);
  std::optional<Element> Combine(ScalarOp op, const Element& total, const Value& x,
                                 const Index& index);

  const SizeFacts& facts_;
  absl::flat_hash_map<const Node*, Binding> bindings_;
  Memo memo_;
  // While this is set, an integer that is unknown gets a symbol of its own, and results go here.
  std::optional<Memo> supposed_;
  int64_t steps_ = 0;
  int64_t last_step_ = 0;
  int depth_ = 0;
};

}  // namespace rondel::onnx
