#pragma once

#include <memory>

#include "absl/status/status.h"
#include "jit/graph/node.h"
#include "jit/trace/cell.h"
#include "runtime/signature.h"

namespace rondel {

class KernelRecording;

// What a capture does with the reads and writes of its body.
class Recording {
 public:
  virtual ~Recording() = default;

  virtual Value Load(const std::shared_ptr<Cell>& cell) = 0;
  virtual absl::Status Store(const std::shared_ptr<Cell>& cell, Value value) = 0;
  // Whether the capture has the value from outside, rather than computing it.
  virtual bool IsGiven(const Value& value) const = 0;
  // Whether the body may read a value of this type, which breaks the graph.
  virtual absl::Status AllowRead(const TensorType& type, absl::string_view place) = 0;
  // Computes a value that every enclosing capture has allowed the body to read.
  virtual absl::Status Compute(const Value& value) = 0;
  // Says that one run gives all of these, so that a read of one should not leave the others out.
  virtual void ComputeTogether(absl::Span<const Value> /*values*/) {}
  // The dim with numbers in place of the capture's dynamic axes.
  virtual Dim WithoutDynamicAxes(const Dim& dim) const { return dim; }
  virtual bool has_dynamic_axes() const { return false; }
  // Has each call check what tracing could not.
  virtual absl::Status Assert(Assertion assertion) = 0;
  // The kernel that this capture is or lies in, or null.
  virtual KernelRecording* kernel() { return nullptr; }
};

// A write as plain code makes it. Returns the value that the cell held.
Value StoreNow(Cell& cell, Value value);

}  // namespace rondel
