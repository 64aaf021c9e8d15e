#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "jit/trace/tensor.h"

namespace rondel {

class KernelRecording;
class Recording;

// Reads and writes tensors on behalf of one scope, as plain code or inside a capture. One thread
// uses a tracer at a time; tensors may be shared between tracers.
class Tracer {
 public:
  Tracer();
  ~Tracer();

  // The tensor's value as of now. Later writes do not change it.
  Value Read(const Tensor& tensor);

  // `value` has the destination's dtype, and a shape that broadcasts to the destination's.
  absl::Status Write(const Tensor& destination, const Value& value);

  static absl::Status CheckWritable(const Tensor& destination);

  // For each element of the tensor, its position in the cell. Index these as one would index the
  // tensor, and pass them to WriteAt. The last of equal positions wins.
  static Value Positions(const Tensor& tensor);
  absl::Status WriteAt(const Tensor& destination, const Value& positions, const Value& values);

  // Computes the tensor now. Inside a capture, only marks a kernel boundary.
  absl::Status Realize(const Tensor& tensor);

  // Computes the tensor's elements in row-major order, on its device. The buffer must not be
  // written to. Inside a jitted body this is a graph break, and under compile an error.
  absl::StatusOr<BufferRef> Fetch(const Tensor& tensor);

  // Where in the user's code the next Fetch is.
  void LocateRead(std::string place) { place_of_read_ = std::move(place); }

  // The number that a dim stands for in this call. An error if it holds an unbound symbol.
  static absl::StatusOr<int64_t> ValueOf(const Dim& dim);

  // What an op needs of its dims. It is proved, or tested on the bound values, or else becomes an
  // assertion that each call of the program checks. `error` builds the failure to report.
  using ErrorBuilder = absl::FunctionRef<absl::Status()>;
  absl::Status RequireLessEqual(const Dim& a, const Dim& b, ErrorBuilder error);
  absl::Status RequireEqual(const Dim& a, const Dim& b, ErrorBuilder error);

  // A uint64 scalar for kThreefry that depends on the seed and the number of draws so far.
  Value NextRandomKey();
  void Seed(uint64_t seed);
  static bool IsGenerator(const Cell& cell);

  // What its runs ask, as Call::stop. Null if nothing can stop them.
  const std::function<absl::Status()>* stop() const { return stop_ ? &stop_ : nullptr; }
  void set_stop(std::function<absl::Status()> stop) { stop_ = std::move(stop); }

  // Captures nest. The innermost one, or null in plain code.
  Recording* recording() const { return recordings_.empty() ? nullptr : recordings_.back().get(); }
  Recording* outermost() const { return recordings_.empty() ? nullptr : recordings_.front().get(); }
  void Push(std::unique_ptr<Recording> recording);
  std::unique_ptr<Recording> Pop();
  // The kernel whose body is being recorded, or null.
  KernelRecording* kernel() const { return kernel_; }

 private:
  Value Load(const std::shared_ptr<Cell>& cell);
  absl::Status Store(const std::shared_ptr<Cell>& cell, Value value);

  std::vector<std::unique_ptr<Recording>> recordings_;
  KernelRecording* kernel_ = nullptr;
  std::string place_of_read_;
  std::function<absl::Status()> stop_;
};

}  // namespace rondel
