#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "jit/pipeline.h"
#include "jit/trace/program.h"
#include "jit/trace/recording.h"
#include "jit/trace/tensor.h"

namespace rondel {

// The capture of `compile`. Its body sees a placeholder for each argument and each tensor from
// outside, and writes to a private copy, so recording changes nothing and reads no value.
class ProgramRecording final : public Recording {
 public:
  explicit ProgramRecording(CompileOptions options) : options_(options) {}

  // The port's own name is not used.
  absl::StatusOr<Tensor> AddInput(std::optional<std::string> name, Signature::Port port);
  void AddOutput(std::optional<std::string> name, const Tensor& tensor);
  void AddNode(ResultNode node) { result_.push_back(std::move(node)); }
  // A hint yields to any other name, and is never an error.
  absl::Status NameWeight(const Tensor& tensor, const std::string& name, bool is_hint);
  absl::StatusOr<std::shared_ptr<TracedProgram>> Finish(Program::Limits limits = {});

  Value Load(const std::shared_ptr<Cell>& cell) override;
  absl::Status Store(const std::shared_ptr<Cell>& cell, Value value) override;
  bool IsGiven(const Value& value) const override;
  absl::Status AllowRead(const TensorType& type, absl::string_view place) override;
  absl::Status Compute(const Value& value) override { return AllowRead(value.type(), ""); }
  absl::Status Assert(Assertion assertion) override;

 private:
  // A cell from outside.
  struct Slot {
    std::shared_ptr<Cell> cell;
    Value placeholder;
    Value current;
  };

  Slot* SlotOf(const std::shared_ptr<Cell>& cell);
  // Also lists the state and the weights.
  Graph MakeGraph(CapturedCells::Cells& cells);
  std::vector<std::string> NamesOf(const CapturedCells::Cells& cells) const;

  const CompileOptions options_;
  const uint64_t last_outer_cell_ = Cell::LastId();
  std::vector<Signature::Port> inputs_;
  std::vector<Value> placeholders_;
  std::vector<Tensor> arguments_;
  absl::flat_hash_map<uint64_t, int> input_of_cell_;
  std::vector<Signature::Port> outputs_;
  std::vector<Tensor> results_;
  ResultTree result_;
  std::vector<Slot> slots_;
  absl::flat_hash_map<uint64_t, int> slot_of_cell_;
  std::vector<Assertion> assertions_;
  absl::flat_hash_set<Dim> asserted_;
  // By the id of the cell.
  absl::flat_hash_map<uint64_t, std::string> names_;
  absl::flat_hash_map<uint64_t, std::string> hints_;
  absl::flat_hash_map<std::string, uint64_t> cell_of_name_;
};

}  // namespace rondel
