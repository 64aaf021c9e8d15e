#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "jit/trace/program_cache.h"
#include "jit/trace/tracer.h"

namespace rondel {

// The cache and the figures of one jitted function. Each call records the body again, on its real
// arguments and as plain code would; the recording then selects a program. Thread-safe.
class Jit : public std::enable_shared_from_this<Jit> {
 public:
  struct Options {
    int64_t max_captures = 64;
    bool fullgraph = false;
  };

  struct Stats {
    std::atomic<int64_t> captures;
    std::atomic<int64_t> replays;
    std::atomic<int64_t> body_runs;
  };

  explicit Jit(Options options) : options_(options), cache_(options.max_captures) {}

  const Stats& stats() const { return stats_; }

  void Begin(Tracer& tracer, absl::Span<const Tensor> arguments);
  // Ends the tracer's innermost capture, which Begin started, computing the tensors that outlive
  // it.
  static absl::Status End(Tracer& tracer, absl::Span<const Tensor> survivors);
  static void Abort(Tracer& tracer);

 private:
  class Call;

  const Options options_;
  ProgramCache cache_;
  Stats stats_;
};

}  // namespace rondel
