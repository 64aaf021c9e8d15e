// One trace of a model: it walks the graphs, and has each node's operator record its part.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "jit/onnx/file/model.h"
#include "jit/onnx/host/host_values.h"
#include "jit/onnx/host/size_facts.h"
#include "jit/onnx/import_recording.h"
#include "jit/onnx/item.h"
#include "jit/onnx/specialization.h"
#include "jit/trace/tracer.h"

namespace rondel::onnx {

// The names of one run of a graph.
struct Frame {
  // An attribute, and where the names in it are looked up.
  struct Closure {
    const Attribute* attribute = nullptr;
    const Frame* frame = nullptr;
  };

  const Item* Find(absl::string_view name) const;
  // Follows a reference to an attribute of the function. The closure is empty if it was not given.
  Closure Resolve(const Attribute& attribute) const;
  // The frame of the function that this is in, or the outermost one.
  const Frame& root() const { return outer != nullptr ? outer->root() : *this; }

  const Frame* outer = nullptr;
  absl::flat_hash_map<absl::string_view, Item> items = {};
  // For the root frame of a call.
  const FunctionDef* function = nullptr;
  absl::flat_hash_map<absl::string_view, Closure> attributes = {};
};

class Importer {
 public:
  // Why a trace had to stop, where another may get further. It is empty until then.
  struct Interruption {
    // These inputs, or these symbols, have to be those of one call.
    std::vector<int> inputs;
    std::vector<Dim> dims;
    std::string reason;
  };

  // Sizes that it fixes are added to the guards. With no sample, it is interrupted instead.
  Importer(const Model& model, const SizeFacts& facts, const CompileOptions& options,
           const Sample* sample, Guards& guards);

  const Model& model() const { return model_; }
  const SizeFacts& facts() const { return facts_; }
  Tracer& tracer() { return tracer_; }
  ImportRecording& recording() { return *recording_; }
  HostValues& host() { return host_; }

  // Declares the model's input of this index as the program's next.
  absl::StatusOr<Item> AddInput(int index, const Shape& declared, const Shape& current);
  absl::StatusOr<Items> RunGraph(const GraphDef& graph, Frame frame, const Items& arguments);
  absl::StatusOr<Items> RunNode(const NodeDef& node, const Frame& frame, Items inputs);
  absl::StatusOr<Item> ItemFor(const TensorDef& tensor, bool is_initializer);
  Value Read(const Tensor& tensor);

  // The elements, if they are known for good: neither from a call nor from a weight.
  std::optional<std::vector<Element>> Peek(const Value& value);
  std::optional<Dim> PeekDim(const Value& value);
  // The elements, whatever that takes. `what` names the value in an error.
  absl::StatusOr<std::vector<Element>> Demand(const Value& value, absl::string_view what);
  absl::StatusOr<int64_t> Fix(const Dim& dim);
  // The inputs that Demand would specialise on, unless it would refuse.
  std::optional<std::vector<int>> InputsDeciding(const Value& value);

  // After these, no other way of importing a node should be tried.
  bool must_stop() const { return interruption_.has_value() || IsOverBudget(); }
  const std::optional<Interruption>& interruption() const { return interruption_; }

 private:
  absl::StatusOr<Items> Dispatch(const NodeDef& node, const Frame& frame, Items inputs);
  absl::StatusOr<Items> Call(const FunctionDef& function, const NodeDef& node, const Frame& frame,
                             Items arguments);
  absl::Status Settle(Item& item);
  std::optional<std::vector<int>> InputsAmong(const HostValues::Needs& needs) const;
  absl::Status Interrupt(Interruption interruption);
  bool IsOverBudget() const;

  const Model& model_;
  const SizeFacts& facts_;
  const Sample* const sample_;
  Guards& guards_;
  Tracer tracer_;
  ImportRecording* recording_;
  HostValues host_;
  absl::flat_hash_map<const Node*, int> input_of_placeholder_;
  std::optional<Interruption> interruption_;
  int64_t work_ = 0;
  int depth_ = 0;
};

}  // namespace rondel::onnx
