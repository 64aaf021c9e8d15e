#include "runtime/graph_runner.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "runtime/arena.h"
#include "runtime/batches.h"
#include "runtime/cuda/gpu.h"
#include "runtime/derive.h"
#include "runtime/errors.h"
#include "runtime/host_step.h"
#include "runtime/loaded_code.h"
#include "runtime/loan_pool.h"
#include "runtime/sequence.h"

namespace rondel {
namespace {

// Whether the run changes the memory of one of the call's inputs by writing that output.
bool IsInPlace(const Executable& executable, const Call& call, int output) {
  const int input = executable.outputs[output].in_place_of;
  if (input < 0 || call.outputs[output] != call.inputs[input]) return false;
  // A stand-in takes the writes, and is copied back only if all goes well.
  return output >= call.host_results || !IsGpu(executable.output_ports[output].device);
}

// What one call needs to itself.
class RunState {
 public:
  RunState(const Executable& executable, const LoadedCode& code, absl::Span<const Batch> batches)
      : executable_(executable),
        arenas_(executable.arena),
        sequence_(executable, executable.run, batches, code) {}

  // Works out all that depends on the symbols, unless they are those of the last call.
  absl::Status Fit(absl::Span<const Binding> symbols, bool is_tight) {
    const bool fits = is_sized_ && is_tight == is_tight_ &&
                      std::ranges::equal(symbol_values_, symbols, {}, {}, &Binding::value);
    return fits ? absl::OkStatus() : Size(symbols, is_tight);
  }

  RunResult Run(const Call& call) {
    Progress progress = {call, {call.inputs, call.outputs, call.weights, {}, arenas_.slots()}};
    if (call.prepared != nullptr) progress.frame.derived = call.prepared->derived;
    if (call.stop != nullptr) progress.first_change = FirstChange(call);
    RunResult result = {Run(progress)};
    if (!call.keep_memory) DropMemory();
    for (int i = 0; !result.status.ok() && i < std::ssize(executable_.outputs); ++i) {
      if (IsInPlace(executable_, call, i) &&
          executable_.outputs[i].first_write <= progress.last_step) {
        result.overwritten.push_back(i);
      }
    }
    return result;
  }

  void DropMemory() {
    sequence_.DropMemory();
    arenas_.Drop();
  }

  int64_t arena_bytes() const { return arena_bytes_; }
  Scratch& scratch() { return sequence_.scratch(); }

 private:
  [[gnu::noinline]] absl::Status Size(absl::Span<const Binding> symbols, bool is_tight) {
    is_sized_ = false;
    is_tight_ = is_tight;
    RD_ASSIGN_OR_RETURN(arena_bytes_, arenas_.LayOut(symbols, is_tight));
    RD_RETURN_IF_ERROR(sequence_.Size(symbols));
    symbol_values_.clear();
    for (const Binding& binding : symbols) symbol_values_.push_back(binding.value);
    is_sized_ = true;
    return absl::OkStatus();
  }

  absl::Status Run(Progress& progress) {
    const Call& call = progress.call;
    RD_RETURN_IF_ERROR(Fit(call.symbols, /*is_tight=*/!call.arenas.empty()));
    if (call.arenas.empty()) {
      RD_RETURN_IF_ERROR(arenas_.Reserve());
    } else {
      arenas_.PlaceIn(call.arenas);
    }
    return sequence_.Run(progress);
  }

  int FirstChange(const Call& call) const {
    int first = std::numeric_limits<int>::max();
    for (int i = 0; i < std::ssize(executable_.outputs); ++i) {
      if (IsInPlace(executable_, call, i))
        first = std::min(first, executable_.outputs[i].first_write);
    }
    return first;
  }

  const Executable& executable_;
  bool is_sized_ = false;
  bool is_tight_ = false;
  std::vector<int64_t> symbol_values_;
  int64_t arena_bytes_ = 0;
  Arenas arenas_;
  Sequence sequence_;
};

class GraphRunner final : public Runner {
 public:
  GraphRunner(Executable executable, LoadedCode code)
      : executable_(std::move(executable)),
        code_(std::move(code)),
        batches_(MakeBatches(executable_.run)) {}

  absl::StatusOr<std::shared_ptr<const Prepared>> Prepare(
      absl::Span<const BufferRef> weights) const override {
    RD_ASSIGN_OR_RETURN(std::vector<BufferRef> derived, Derive(executable_, code_, weights));
    return std::make_shared<const Prepared>(Prepared{std::move(derived)});
  }

  RunResult Run(const Call& call) const override {
    if (call.step_seconds.empty()) return states_.Borrow(executable_, code_, batches_)->Run(call);
    if (call.step_seconds.size() != executable_.run.size()) {
      return {InternalError("a time is needed for each of ", executable_.run.size(), " steps")};
    }
    return timed_states_.Borrow(executable_, code_, OneBatchForEach(executable_.run))->Run(call);
  }

  bool WritesInPlace(int output) const override {
    return executable_.outputs[output].in_place_of >= 0;
  }

  int KernelCount() const override {
    auto count = static_cast<int>(
        std::ranges::count_if(executable_.run, [](const Step& step) { return step.kernel >= 0; }));
    for (const Runner* region : code_.regions()) count += region->KernelCount();
    return count;
  }

  absl::StatusOr<int64_t> ArenaBytes(absl::Span<const Binding> symbols) const override {
    const auto state = states_.Borrow(executable_, code_, batches_);
    RD_RETURN_IF_ERROR(state->Fit(symbols, /*is_tight=*/false));
    return state->arena_bytes();
  }

  absl::StatusOr<int64_t> ScratchBytes(absl::Span<const Binding> symbols,
                                       int max_threads) const override {
    const auto state = states_.Borrow(executable_, code_, batches_);
    RD_RETURN_IF_ERROR(state->Fit(symbols, /*is_tight=*/false));
    Dim bytes = state->scratch().BytesFor(max_threads);
    for (const Runner* region : code_.regions()) {
      RD_ASSIGN_OR_RETURN(const int64_t more, region->ScratchBytes(symbols, max_threads));
      bytes = bytes + more;
    }
    return bytes.constant();
  }

  absl::Status ReserveScratch(absl::Span<const Binding> symbols, int max_threads) const override {
    for (const Runner* region : code_.regions()) {
      RD_RETURN_IF_ERROR(region->ReserveScratch(symbols, max_threads));
    }
    const auto state = states_.Borrow(executable_, code_, batches_);
    RD_RETURN_IF_ERROR(state->Fit(symbols, /*is_tight=*/true));
    return state->scratch().Reserve(max_threads);
  }

  int64_t DerivedBytes() const override {
    int64_t bytes = 0;
    for (const DerivedBuffer& buffer : executable_.derived) {
      if (buffer.dropped_after < 0) bytes += buffer.bytes;
    }
    return bytes;
  }

  const Executable* executable() const override { return &executable_; }

  std::vector<int> Batches() const override {
    std::vector<int> sizes;
    sizes.reserve(batches_.size());
    for (const Batch& batch : batches_) sizes.push_back(batch.size());
    return sizes;
  }

  void FreeIntermediates() const override {
    for (LoanPool<RunState>* pool : {&states_, &timed_states_}) {
      pool->ForEachFree([](RunState& state) { state.DropMemory(); });
    }
    if (std::ranges::count(batches_, Batch::Kind::kGpu, &Batch::kind) > 0) cuda::Gpu::TrimAll();
  }

 private:
  const Executable executable_;
  const LoadedCode code_;
  const std::vector<Batch> batches_;
  mutable LoanPool<RunState> states_;
  mutable LoanPool<RunState> timed_states_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Runner>> MakeGraphRunner(Executable executable,
                                                        HostRunner::MakeChecker make_checker) {
  const auto make_runner = [&](Executable region) {
    return MakeGraphRunner(std::move(region), make_checker);
  };
  RD_ASSIGN_OR_RETURN(LoadedCode code, LoadedCode::Load(executable, make_runner, make_checker));
  return std::make_unique<GraphRunner>(std::move(executable), std::move(code));
}

absl::StatusOr<std::unique_ptr<Runner>> MakeGraphRunner(Executable executable) {
  return MakeGraphRunner(std::move(executable), [](const HostStep&) {
    return UnsupportedError(
        "a kernel in the program runs under the checker, which needs the full library; save the "
        "program without the check");
  });
}

}  // namespace rondel
