// Computes pending values: the step that plain code and jit share.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "jit/graph/node.h"
#include "jit/trace/program_cache.h"

namespace rondel {

struct EvaluateOptions {
  // Where to look for the program. Null means the cache of plain code, whose programs hold no
  // memory between calls.
  ProgramCache* cache = nullptr;
  // Buffers with serials up to this are weights, unless they are written or among the `arguments`.
  uint64_t weights_until = 0;
  absl::Span<const uint64_t> arguments = {};
  // Buffers that are newer, and no arguments, must come through unchanged, as a replay's constants.
  bool keeps_new_buffers = false;
  // What else tells programs apart, though the graph does not show it.
  absl::string_view variant = {};
  // One entry for each reference that the caller holds only to undo writes. Their values may be
  // overwritten.
  absl::Span<const Node* const> held_for_undo = {};
  // As in Call.
  const std::function<absl::Status()>* stop = nullptr;
};

struct Evaluation {
  struct Leaf {
    uint64_t serial;
    bool is_weight;
    bool was_pending;
    BufferRef buffer;
  };

  absl::Status status;
  bool compiled = false;
  // If that was because a number had changed, which one and how.
  std::string changed_number = {};
  // The programs dropped to make room.
  int evictions = 0;
  // After a failure, those held for undo that have been overwritten.
  std::vector<const Node*> overwritten = {};

  // What ran, if the options named a cache: the program's inputs, and the serials of its outputs.
  std::shared_ptr<CachedProgram> program = nullptr;
  std::vector<Binding> symbols = {};
  std::vector<Leaf> leaves = {};
  std::vector<uint64_t> outputs = {};
};

// Turns each root into a buffer, and with them the values on the way that will be needed again.
Evaluation Evaluate(absl::Span<const Value> roots, const EvaluateOptions& options);
absl::Status Evaluate(absl::Span<const Value> roots);

// For tests of the tracer alone, which are far quicker with no compiler. Call it before any
// evaluation.
void EvaluateOnInterpreterForTesting();

// Evaluates, as plain code, whatever the roots need that was pending at the serial `boundary`.
absl::Status EvaluateOlderThan(uint64_t boundary, absl::Span<const Value> roots,
                               const std::function<absl::Status()>* stop);

}  // namespace rondel
