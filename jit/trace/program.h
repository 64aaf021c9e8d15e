#pragma once

#include <memory>
#include <vector>

#include "jit/graph/graph.h"
#include "jit/pipeline.h"
#include "jit/trace/cell.h"
#include "jit/trace/tracer.h"
#include "runtime/runner.h"
#include "runtime/signature.h"

namespace rondel {

// What `compile` gives: compiled code, and the tensors that it captured. Each call sees one version
// of their current values. Thread-safe; calls that write the same tensor take turns.
class Program {
 public:
  struct Captured {
    std::vector<std::shared_ptr<Cell>> state;
    std::vector<std::shared_ptr<Cell>> weights;
  };

  struct Definition {
    Signature signature;
    // Takes the arguments, the state and the weights; gives the results and the new state.
    Graph graph;
    Captured captured;
  };

  struct Memory {
    int64_t weights = 0;
    int64_t arena = 0;
    int64_t outputs = 0;
  };

  Program(Definition definition, std::unique_ptr<Runner> runner, CompileOptions options);

  const Signature& signature() const { return definition_.signature; }
  const Graph& graph() const { return definition_.graph; }
  const CompileOptions& options() const { return options_; }
  int KernelCount() const { return runner_->KernelCount(); }
  absl::StatusOr<Memory> MemoryFor(absl::Span<const Binding> symbols) const;

  // Runs on memory that the signature has accepted, giving these symbols.
  absl::Status Run(absl::Span<void* const> arguments, absl::Span<void* const> results,
                   absl::Span<const Binding> symbols);

  // Runs on tensors; or, inside a capture, records the program's graph there.
  absl::StatusOr<std::vector<Tensor>> Call(Tracer& tracer, absl::Span<const Tensor> arguments);

 private:
  class Turn;

  // One version of the weights.
  struct Pinned {
    std::vector<BufferRef> weights;
    std::shared_ptr<const Prepared> prepared;
  };

  absl::StatusOr<std::vector<Tensor>> Inline(Tracer& tracer,
                                             absl::Span<const Tensor> arguments) const;

  const Definition definition_;
  const std::unique_ptr<Runner> runner_;
  const CompileOptions options_;
  // Guarded by the trace lock.
  std::shared_ptr<const Pinned> pinned_;
};

}  // namespace rondel
