#include "runtime/graph_runner.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "runtime/arena.h"
#include "runtime/derive.h"
#include "runtime/dispatch.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

// After a burst of more concurrent calls than this, the extra arenas are freed.
constexpr size_t kMaxIdleStates = 64;

// What one call needs to itself.
class RunState {
 public:
  RunState(const Executable& executable, const MappedCode& code)
      : executable_(executable),
        dispatch_(executable.run, code),
        ranges_(executable.arena.size()) {}

  Dispatch::Failure Run(const Call& call) {
    if (absl::Status status = Fit(call.symbols); !status.ok()) return {std::move(status)};
    return dispatch_.Run([&](Location location) -> void* {
      switch (location.kind) {
        case Location::Kind::kInput:
          return call.inputs[location.index];
        case Location::Kind::kWeight:
          return call.weights[location.index]->data();
        case Location::Kind::kOutput:
          return call.outputs[location.index];
        case Location::Kind::kDerived:
          return call.prepared->derived[location.index]->data();
        case Location::Kind::kArena:
          return arena_->data() + ranges_[location.index].begin;
      }
      return nullptr;
    });
  }

  void DropMemory() {
    arena_ = nullptr;
    dispatch_.DropScratch();
  }

 private:
  absl::Status Fit(absl::Span<const Binding> symbols) {
    if (!sized_ || !std::ranges::equal(symbol_values_, symbols, {}, {}, &Binding::value)) {
      sized_ = false;
      RD_ASSIGN_OR_RETURN(arena_bytes_,
                          LayOutArena(executable_.arena, symbols, absl::MakeSpan(ranges_)));
      RD_RETURN_IF_ERROR(dispatch_.Size(symbols));
      symbol_values_.clear();
      for (const Binding& binding : symbols) symbol_values_.push_back(binding.value);
      sized_ = true;
    }
    if (!ranges_.empty() && (arena_ == nullptr || arena_->size() < arena_bytes_)) {
      arena_ = nullptr;
      RD_ASSIGN_OR_RETURN(arena_, Buffer::Allocate(arena_bytes_));
    }
    return absl::OkStatus();
  }

  const Executable& executable_;
  Dispatch dispatch_;
  bool sized_ = false;
  std::vector<int64_t> symbol_values_;
  std::vector<ByteRange> ranges_;
  int64_t arena_bytes_ = 0;
  BufferRef arena_;
};

class GraphRunner final : public Runner {
 public:
  GraphRunner(Executable executable, std::unique_ptr<MappedCode> code)
      : executable_(std::move(executable)), code_(std::move(code)) {
    // Giving a state back must not fail, since the call has had its effects by then.
    idle_.reserve(kMaxIdleStates);
  }

  absl::StatusOr<std::shared_ptr<const Prepared>> Prepare(
      absl::Span<const BufferRef> weights) const override {
    RD_ASSIGN_OR_RETURN(std::vector<BufferRef> derived, Derive(executable_, *code_, weights));
    return std::make_shared<const Prepared>(Prepared{std::move(derived)});
  }

  RunResult Run(const Call& call) const override {
    std::unique_ptr<RunState> state = Borrow();
    Dispatch::Failure failure = state->Run(call);
    if (!call.keep_memory) state->DropMemory();
    GiveBack(std::move(state));

    RunResult result = {std::move(failure.status)};
    for (int i = 0; !result.status.ok() && i < std::ssize(executable_.outputs); ++i) {
      const OutputUse& use = executable_.outputs[i];
      if (WritesInPlace(i) && call.outputs[i] == call.inputs[use.in_place_of] &&
          use.first_write <= failure.step) {
        result.overwritten.push_back(i);
      }
    }
    return result;
  }

  bool WritesInPlace(int output) const override {
    return executable_.outputs[output].in_place_of >= 0;
  }

  int KernelCount() const override {
    return static_cast<int>(std::ranges::count_if(
        executable_.run, [](const Step& step) { return step.kernel != Step::kCopy; }));
  }

  absl::StatusOr<int64_t> ArenaBytes(absl::Span<const Binding> symbols) const override {
    std::vector<ByteRange> ranges(executable_.arena.size());
    return LayOutArena(executable_.arena, symbols, absl::MakeSpan(ranges));
  }

  int64_t DerivedBytes() const override {
    int64_t bytes = 0;
    for (const DerivedBuffer& buffer : executable_.derived) {
      if (buffer.dropped_after < 0) bytes += buffer.bytes;
    }
    return bytes;
  }

 private:
  std::unique_ptr<RunState> Borrow() const {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return std::make_unique<RunState>(executable_, *code_);
    std::unique_ptr<RunState> state = std::move(idle_.back());
    idle_.pop_back();
    return state;
  }

  void GiveBack(std::unique_ptr<RunState> state) const {
    const std::lock_guard lock(mutex_);
    if (idle_.size() < kMaxIdleStates) idle_.push_back(std::move(state));
  }

  const Executable executable_;
  const std::unique_ptr<MappedCode> code_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<RunState>> idle_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Runner>> MakeGraphRunner(Executable executable) {
  RD_ASSIGN_OR_RETURN(std::unique_ptr<MappedCode> code, MappedCode::Map(executable.code));
  return std::make_unique<GraphRunner>(std::move(executable), std::move(code));
}

}  // namespace rondel
