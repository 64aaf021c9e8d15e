// The capture of a user's kernel. It is pushed on the tracer, and popped before it finishes.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "jit/graph/user_kernel.h"
#include "jit/trace/effects.h"
#include "jit/trace/region_recording.h"
#include "jit/trace/tracer.h"

namespace rondel {

// Some elements of a kernel's memory, as the operands of a kAddress.
template <typename Integers>
struct BasicSelection {
  static constexpr int kPartial = -1;

  int memory = 0;
  TensorType type;
  Shape block;
  std::vector<Integers> block_index;
  std::vector<Integers> indices;
  // For each of its own axes, the block's axis that it covers from end to end, or kPartial.
  std::vector<int> covered_axes;
  // It is all of the memory, as declared.
  bool is_whole = false;
};
using Selection = BasicSelection<Value>;

// 0, 1, 2, ... along one axis of a shape, to which it broadcasts.
Value IndicesAlong(const Shape& shape, int axis);

class KernelRecording final : public RegionRecording {
 public:
  static absl::StatusOr<std::unique_ptr<KernelRecording>> Begin(Tracer& tracer,
                                                                absl::string_view name,
                                                                std::optional<CheckOptions> check);

  // These declare the kernel, as rondel.h says. Those that give a tensor give a reference.
  absl::Status AddAxis(const Dim& size, const std::optional<Tensor>& given, bool is_parallel);
  absl::StatusOr<Tensor> AddInput(absl::string_view name, const Tensor& tensor, bool is_writable);
  absl::StatusOr<Tensor> AddOutput(Tracer& tracer, absl::string_view name, const TensorType& type,
                                   Device device, const std::optional<Tensor>& initial);
  Tensor AddScratch(absl::string_view name, const TensorType& type);
  Tensor AddSemaphores(absl::string_view name, const Shape& shape);
  absl::StatusOr<Effects> Finish();

  void Locate(std::string place) { place_ = std::move(place); }
  absl::StatusOr<Value> ProgramId(Tracer& tracer, int64_t axis) const;
  absl::StatusOr<Value> ProgramCount(Tracer& tracer, int64_t axis) const;

  bool IsReference(const Tensor& tensor) const;
  // What a reference stands for, or where a value that is fresh from Index came from.
  std::optional<Selection> SelectionOf(Tracer& tracer, const Tensor& tensor) const;
  Tensor Refer(const Selection& selection);
  // What indexing gives: a loaded value, or for semaphores a reference.
  Tensor Index(Tracer& tracer, const Selection& selection);
  const std::string& NameOf(const Selection& selection) const;

  // Masks may be null. They and the values broadcast to the selection.
  Value LoadFrom(Tracer& tracer, const Selection& source, const Value& mask = {});
  absl::Status StoreTo(Tracer& tracer, const Selection& destination, const Value& values,
                       const Value& mask = {});
  absl::Status StartCopy(Tracer& tracer, const Selection& source, const Selection& destination,
                         const Selection& semaphore);
  absl::Status Wait(Tracer& tracer, const Selection& semaphore);

  // The tracer tells it of every use of a tensor that is no reference.
  void NoteRead(const Tensor& tensor) { unread_writes_.erase(tensor.cell()->id()); }
  void NoteWrite(const Tensor& tensor);

  absl::Status Store(const std::shared_ptr<Cell>& cell, Value value) override;
  KernelRecording* kernel() override { return this; }

 private:
  enum class Role : uint8_t { kInput, kWritable, kOutput, kScratch, kSemaphores, kGridSize };

  struct Memory {
    std::string name;
    Role role;
    int slot;
    // The caller's, which stores reach. Only a writable input has one.
    Tensor tensor = {};
    bool is_written = false;
  };

  struct Axis {
    Dim size;
    // The memory that holds the size instead, or negative.
    int memory;
    bool is_parallel;
    Tensor id;
    Tensor count;
  };

  // Its integers are in cells, so that a branch or a loop takes them as inputs.
  struct Origin {
    BasicSelection<Tensor> selection;
    bool is_reference;
  };

  KernelRecording(Recording* enclosing, std::string name, std::optional<CheckOptions> check);

  // `given` is null for uninitialised memory.
  int AddMemory(absl::string_view name, Role role, const TensorType& type, Value given,
                Device device);
  Tensor ReferToWhole(int memory);
  Tensor Remember(const Selection& selection, Value value, bool is_reference);
  absl::StatusOr<Value> ReadArgument(const Tensor& tensor) const;
  void NoteDevice(Device device);

  Value AddressOf(const Selection& selection);
  absl::Status CheckHoldsData(const Selection& selection) const;
  absl::Status CheckIsSemaphore(const Selection& selection) const;
  absl::Status MarkWritten(const Selection& selection);
  absl::Status AddEffect(Tracer& tracer, Opcode opcode, std::vector<Value> operands);
  // For an error that its caller has no way to report. Finish does.
  absl::Status Fail(const absl::Status& error);

  absl::StatusOr<std::vector<Value>> MakeNode(absl::Span<const int> results);

  const std::string name_;
  const std::optional<CheckOptions> check_;
  const uint64_t last_outer_cell_ = Cell::LastId();
  const Tensor token_;
  Device device_ = Device::kCpu;
  std::vector<Memory> memories_;
  std::vector<Axis> axes_;
  // By the id of a cell.
  absl::flat_hash_map<uint64_t, Origin> origins_;
  // Of the loaded values that were written and not read since, what to say if they never are.
  std::map<uint64_t, std::string> unread_writes_;
  std::string place_;
  absl::Status failure_;
};

}  // namespace rondel
