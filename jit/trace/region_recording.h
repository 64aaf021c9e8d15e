#pragma once

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "jit/graph/graph.h"
#include "jit/trace/recording.h"
#include "jit/trace/tensor.h"

namespace rondel {

// A capture that becomes a region. Its body sees a placeholder for each tensor from outside, and
// writes to a private copy, so nothing that it does has an effect until the region runs.
class RegionRecording : public Recording {
 public:
  ~RegionRecording() override;

  Value Load(const std::shared_ptr<Cell>& cell) override;
  absl::Status Store(const std::shared_ptr<Cell>& cell, Value value) override;
  bool IsGiven(const Value& value) const override;
  absl::Status AllowRead(const TensorType& type, absl::string_view place) override;
  absl::Status Compute(const Value& value) override { return AllowRead(value.type(), ""); }
  absl::Status Assert(Assertion assertion) override;
  KernelRecording* kernel() override {
    return enclosing_ != nullptr ? enclosing_->kernel() : nullptr;
  }

 protected:
  // A value from outside.
  struct Slot {
    bool is_written() const { return current.node() != placeholder.node(); }

    // Null for an argument.
    std::shared_ptr<Cell> cell;
    Device device;
    Value given;
    Value placeholder;
    Value current;
  };

  // A graph for each list of outputs. They have the same inputs.
  struct Closed {
    std::vector<Graph> graphs;
    std::vector<Value> operands;
    // For each input, or -1 for a tensor that the body made from the host's memory.
    std::vector<int> slots;
  };

  // `name` is such as "cond". `enclosing` is null in plain code.
  RegionRecording(const char* name, Recording* enclosing) : name_(name), enclosing_(enclosing) {}

  // A tensor of the body's own, which stands for `given`. It gets the next slot.
  Tensor AddArgument(Value given, TensorType type, Device device);
  Value Read(const Tensor& tensor);
  // As the body would see it, from outside.
  Value ReadOutside(const Tensor& tensor) const;

  // What each output replaces is given as a slot.
  absl::StatusOr<Closed> Close(absl::Span<const std::vector<Graph::Output>> outputs);

  std::vector<Slot>& slots() { return slots_; }
  const char* name() const { return name_; }

 private:
  Value Placeholder(TensorType type) const;
  Value LoadOutside(const std::shared_ptr<Cell>& cell) const;
  Slot& AddSlot(std::shared_ptr<Cell> cell, Value given, TensorType type, Device device);
  Slot* SlotOf(const std::shared_ptr<Cell>& cell);

  const char* const name_;
  Recording* const enclosing_;
  const uint64_t last_outer_cell_ = Cell::LastId();
  std::vector<Slot> slots_;
  absl::flat_hash_map<uint64_t, int> slot_of_cell_;
  // Those that the body both made and wrote, and what each will hold afterwards.
  std::vector<std::pair<std::weak_ptr<Cell>, Value>> written_inner_cells_;
};

}  // namespace rondel
