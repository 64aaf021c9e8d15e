#include "runtime/program/captured.h"

#include <algorithm>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "runtime/errors.h"
#include "runtime/sync/waiting.h"

namespace rondel {
namespace {

class PrivateCaptured final : public Captured {
 public:
  PrivateCaptured(std::vector<BufferRef> state, std::vector<BufferRef> weights)
      : state_(std::move(state)), weights_(std::move(weights)) {}

  absl::StatusOr<Snapshot> Read(bool with_state) override {
    if (with_state) turns_.Enter(/*stop=*/nullptr).IgnoreError();
    const absl::Cleanup leave = [&] {
      if (with_state) turns_.Leave();
    };
    const std::lock_guard lock(weights_mutex_);
    return Snapshot{weight_changes(), with_state ? state_ : std::vector<BufferRef>(), weights_};
  }

  void Replace(absl::Span<const Replacement> replacements) override {
    const int first_weight = static_cast<int>(state_.size());
    const bool with_state = std::ranges::any_of(
        replacements, [&](const Replacement& one) { return one.first < first_weight; });
    if (with_state) turns_.Enter(/*stop=*/nullptr).IgnoreError();
    const std::lock_guard lock(weights_mutex_);
    for (const auto& [index, buffer] : replacements) {
      (index < first_weight ? state_[index] : weights_[index - first_weight]) = buffer;
    }
    weight_changes_.fetch_add(1, std::memory_order_release);
    if (with_state) turns_.Leave();
  }

  std::unique_ptr<Turn> NewTurn() override { return std::make_unique<LockedTurn>(*this); }

 private:
  class LockedTurn final : public Turn {
   public:
    explicit LockedTurn(PrivateCaptured& owner) : owner_(owner) {
      held.resize(owner.state_.size());
    }

    absl::StatusOr<bool> Begin(uint64_t weight_changes,
                               const std::function<absl::Status()>* stop) override {
      RD_RETURN_IF_ERROR(owner_.turns_.Enter(stop));
      if (owner_.weight_changes() != weight_changes) {
        owner_.turns_.Leave();
        return false;
      }
      for (size_t i = 0; i < held.size(); ++i) {
        held[i] = {owner_.state_[i].get(), owner_.state_[i].use_count() == 1};
      }
      return true;
    }

    void End(bool succeeded) override {
      for (size_t i = 0; succeeded && i < held.size(); ++i) {
        if (held[i].after != nullptr) owner_.state_[i].swap(held[i].after);
      }
      owner_.turns_.Leave();
    }

   private:
    PrivateCaptured& owner_;
  };

  // Held for the whole of a run that has state.
  Turnstile turns_;
  std::vector<BufferRef> state_;
  std::mutex weights_mutex_;
  std::vector<BufferRef> weights_;
};

}  // namespace

std::unique_ptr<Captured> MakePrivateCaptured(std::vector<BufferRef> state,
                                              std::vector<BufferRef> weights) {
  return std::make_unique<PrivateCaptured>(std::move(state), std::move(weights));
}

}  // namespace rondel
