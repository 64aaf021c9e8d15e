#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "jit/trace/call_summary.h"
#include "jit/trace/evaluate.h"
#include "jit/trace/program_cache.h"

namespace rondel {

// The programs of one jitted function, and the account of its calls. Thread-safe.
class Jit {
 public:
  struct Options {
    int64_t max_captures = 64;
    bool fullgraph = false;
  };

  struct Stats {
    std::atomic<int64_t> captures;
    std::atomic<int64_t> replays;
    std::atomic<int64_t> body_runs;
    std::atomic<int64_t> graph_breaks;
    std::atomic<int64_t> evictions;
  };

  explicit Jit(Options options)
      : options_(options), cache_(options.max_captures), break_cache_(options.max_captures) {}

  const Options& options() const { return options_; }
  Stats& stats() { return stats_; }
  ProgramCache& cache() { return cache_; }
  // For what a body computes in order to read it.
  ProgramCache& break_cache() { return break_cache_; }

  void NoteCall(std::shared_ptr<const CallSummary> call, const Evaluation& evaluation);
  void NoteReplay(const std::shared_ptr<const CallSummary>& call);
  void NoteBreak(std::string description);
  // Empty if the body need not run.
  void SetBodyReason(std::string reason);

  std::string Explain();
  std::optional<std::string> TakeWarning();
  // Null before the first.
  std::shared_ptr<const CallSummary> LastCall();

 private:
  const Options options_;
  ProgramCache cache_;
  ProgramCache break_cache_;
  Stats stats_;

  std::mutex mutex_;
  std::shared_ptr<const CallSummary> last_call_;
  std::deque<std::string> recaptures_;
  std::vector<std::string> breaks_;
  std::string body_reason_ = "the library cannot see what else it reads or does";
  std::optional<std::string> warning_;
};

}  // namespace rondel
