#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "jit/onnx/importer.h"
#include "jit/onnx/operator.h"
#include "jit/onnx/table.h"

namespace rondel::onnx {

// The import of one node, as the operators of structure/ see it.
class NodeImport final : public NodeContext {
 public:
  // A graph, and the frame that it is written in.
  struct Subgraph {
    const GraphDef& graph;
    const Frame& frame;
  };

  NodeImport(Importer& importer, const NodeDef& node, const Frame& frame, int opset, Items inputs);

  absl::StatusOr<Items> Run(const Row& row);

  Importer& importer() const { return importer_; }
  // Whatever an input is, where `input` has only tensors.
  const Item& item(int index) const;
  Items ItemsFrom(int first) const;
  absl::StatusOr<Subgraph> GraphAttribute(absl::string_view name);
  absl::StatusOr<Items> RunGraph(const Subgraph& subgraph, const Items& arguments) {
    return importer_.RunGraph(subgraph.graph, {.outer = &subgraph.frame}, arguments);
  }
  // The dims of the input if it is present, or else of the attribute that older opsets had for it.
  absl::StatusOr<std::optional<std::vector<Dim>>> DimsOr(int index, absl::string_view attribute);
  absl::StatusOr<std::optional<Ints>> IntsOr(int index, absl::string_view attribute);

  // A slice such as x[:, :1] has size 0 if x is empty, and so would not broadcast. Where such an
  // axis meets another size, this requires it to be 1, and gives the shape with that.
  absl::StatusOr<Shape> WithOnes(Shape shape, const Shape& other);

  absl::string_view op_type() const override;
  int opset() const override { return opset_; }
  int input_count() const override { return static_cast<int>(items_.size()); }
  const Value& input(int index) const override;
  int PackedBits(int index) override;
  int output_count() const override { return static_cast<int>(node_.outputs.size()); }
  bool wants_output(int index) const override;

  absl::StatusOr<std::vector<Dim>> InputDims(int index) override;
  absl::StatusOr<Ints> InputInts(int index) override;
  absl::StatusOr<std::vector<double>> InputFloats(int index) override;
  absl::StatusOr<int64_t> Fix(const Dim& dim) override { return importer_.Fix(dim); }
  std::optional<std::vector<double>> Peek(const Value& value) override;

  using NodeContext::Float;
  using NodeContext::Int;
  using NodeContext::String;
  bool has_attribute(absl::string_view name) const override;
  std::optional<int64_t> Int(absl::string_view name) override;
  std::optional<double> Float(absl::string_view name) override;
  std::optional<std::string> String(absl::string_view name) override;
  std::optional<Ints> IntList(absl::string_view name) override;
  std::optional<std::vector<double>> FloatList(absl::string_view name) override;
  std::optional<std::vector<std::string>> StringList(absl::string_view name) override;
  absl::StatusOr<Value> TensorAttribute(absl::string_view name) override;

  ops::Context& context() override { return context_; }

 private:
  absl::StatusOr<Items> RunNumeric(const Row& row);
  absl::Status LetInputsStretch();
  absl::Status RefuseWhatWasIgnored(const Row& row) const;
  absl::StatusOr<std::vector<Element>> Demand(int index);
  Frame::Closure Find(absl::string_view name) const;
  template <typename T>
  const T* Get(absl::string_view name, const char* kind);
  template <typename T>
  std::optional<T> Copy(absl::string_view name, const char* kind);

  Importer& importer_;
  const NodeDef& node_;
  const Frame& frame_;
  const int opset_;
  const Items items_;
  std::vector<Value> values_;
  ops::Context context_;
  absl::Status attribute_error_;
  // What the operator has asked for.
  absl::flat_hash_set<std::string> read_attributes_;
  absl::flat_hash_set<int> unpacked_inputs_;
};

}  // namespace rondel::onnx
