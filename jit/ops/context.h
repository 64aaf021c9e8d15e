#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "jit/ops/apply.h"

namespace rondel::ops {

// What an op returns: a value, which becomes a new tensor, or a view of an operand.
using Output = std::variant<Value, Tensor>;
using Result = absl::StatusOr<Output>;
using Results = absl::StatusOr<std::vector<Output>>;

// One application of an op.
class Context {
 public:
  Context(Tracer& tracer, const char* op_name) : tracer_(tracer), op_name_(op_name) {}

  Tracer& tracer() const { return tracer_; }
  const char* op_name() const { return op_name_; }

  // Where results go: the device that the caller named, else the operands', else the CPU.
  Device device() const { return named_device_.value_or(operand_device_.value_or(Device::kCpu)); }
  void set_device(Device device) { named_device_ = device; }

  // Notes a tensor or a number for error messages. It must outlive the context.
  void AddOperand(const Argument& operand);
  absl::Status CheckOneDevice() const;

  Value Read(const Tensor& tensor) const { return tracer_.Read(tensor); }
  Value Read(const Tensor& tensor, DType dtype) const;

  // Computes an int64 scalar now, for a shape that depends on data.
  absl::StatusOr<int64_t> FetchCount(const Value& count) const;

  // As the tracer's, but a failure names the op even when it comes from a later call of a program.
  absl::Status RequireLessEqual(const Dim& a, const Dim& b, Tracer::ErrorBuilder error) const;
  absl::Status RequireEqual(const Dim& a, const Dim& b, Tracer::ErrorBuilder error) const;

  // Starts the message with the op and its operands, unless it does already.
  absl::Status Annotate(const absl::Status& error) const;

 private:
  Tracer& tracer_;
  const char* op_name_;
  absl::InlinedVector<const Argument*, 4> operands_;
  std::optional<Device> named_device_;
  std::optional<Device> operand_device_;
  std::optional<Device> stray_device_;
};

// Refuses a tensor of too high a rank or too many elements, or a value that needs one on its way.
absl::Status CheckLimits(const Shape& shape);
absl::Status CheckLimits(const Value& value);

// Such as "float32[2, 3]", "int" or "slice".
std::string Describe(const Argument& argument);

}  // namespace rondel::ops
