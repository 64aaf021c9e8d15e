#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/program/captured.h"
#include "runtime/runner.h"
#include "runtime/signature.h"
#include "runtime/sync/waiting.h"

namespace rondel {

struct Origin;
struct Seat;

// The random generator's tensors, among those that a program captures.
inline constexpr char kSeedName[] = "random.seed";
inline constexpr char kDrawsName[] = "random.draws";

// Compiled code with its signature and its captured tensors. ProgramCall runs it. Thread-safe: each
// call sees one version of the weights, and calls that write the same tensor take turns.
//
// The runner takes the inputs and then the state. It gives the outputs, then the new values of the
// writable inputs, and then those of the state.
class Program {
 public:
  struct Definition {
    Signature signature;
    // The state, whose kind is kWritable, and then the weights.
    std::vector<Signature::Port> captured;
    // What the code was made for.
    std::string target;
    // The graph, for a program that has it in no other form.
    std::string text = {};
    // Null unless it was loaded.
    std::shared_ptr<const Origin> origin = nullptr;
  };

  // Zero means no limit.
  struct Limits {
    int threads = 0;
    int64_t concurrency = 0;
    int64_t bytes = 0;
  };

  struct Memory {
    int64_t weights = 0;
    int64_t arena = 0;
    int64_t outputs = 0;
  };

  // One version of the weights, and what is computed from it.
  struct Version {
    std::vector<BufferRef> weights;
    std::shared_ptr<const Prepared> prepared;
  };

  Program(Definition definition, std::unique_ptr<Runner> runner, std::unique_ptr<Captured> captured,
          Limits limits);
  virtual ~Program();

  const Definition& definition() const { return definition_; }
  const Signature& signature() const { return definition_.signature; }
  const Runner& runner() const { return *runner_; }
  Captured& captured() const { return *captured_; }
  const Limits& limits() const { return limits_; }
  // The indices of the writable inputs.
  const std::vector<int>& writable() const { return writable_; }
  int state_count() const { return state_count_; }
  virtual std::string Text() const { return definition_.text; }

  absl::StatusOr<Memory> MemoryFor(absl::Span<const Binding> symbols) const;
  void FreeIntermediates();

  // Does the work on the current weights now, and not in the next call.
  absl::Status Prepare();
  // The buffers have their tensors' sizes and devices. Calls go on with the old weights while the
  // new ones are prepared.
  absl::Status Replace(absl::Span<const Captured::Replacement> replacements);
  // Of the captured tensors, at one moment.
  absl::StatusOr<std::vector<BufferRef>> Values() const;

  // Restarts the generator that the program has captured, if it draws random numbers.
  absl::Status Seed(uint64_t seed);
  // The same, from the system's entropy: now, and again in the child of each fork.
  absl::Status SeedAfresh();
  bool has_fresh_seed() const { return freshly_seeded_in_ != 0; }

 private:
  friend class ProgramCall;

  // A free seat, or else a new one.
  Seat& TakeSeat();
  void LeaveSeat(Seat& seat);
  void ForEachFreeSeat(absl::FunctionRef<void(Seat&)> visit);

  // Gives the seat the current version of the weights.
  absl::Status Pin(Seat& seat, const std::function<absl::Status()>* stop);
  absl::StatusOr<std::shared_ptr<const Version>> MakeVersion(std::vector<BufferRef> weights) const;
  // From inside `versioning_`.
  void DropVersion();
  absl::Status RestartGenerator(uint64_t seed);

  const Definition definition_;
  const std::unique_ptr<Runner> runner_;
  const std::unique_ptr<Captured> captured_;
  const Limits limits_;
  std::vector<int> writable_;
  int state_count_ = 0;
  int64_t captured_bytes_ = 0;

  // A list that only grows, to the most calls that there have been at once.
  std::atomic<Seat*> seats_ = nullptr;

  Turnstile versioning_;
  std::shared_ptr<const Version> version_;
  uint64_t version_checked_at_ = 0;

  // Around each run, if the concurrency has a limit.
  Turnstile running_;
  // A ForkGeneration, or zero.
  std::atomic<uint32_t> freshly_seeded_in_ = 0;
};

}  // namespace rondel
