#include "jit/trace/captured_cells.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "jit/trace/evaluate.h"
#include "jit/trace/state_turn.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

// Computes or awaits the cells' values, until it finds them all ready under one lock.
template <typename Cells, typename Use>
absl::Status WhenReady(const Cells& cells, const std::function<absl::Status()>* stop,
                       const Use& use) {
  for (;;) {
    std::vector<Value> unready;
    {
      const TraceLock lock;
      for (const auto& cell : cells) {
        if (!IsReady(*cell, lock)) unready.push_back(cell->value(lock));
      }
      if (unready.empty()) {
        use(lock);
        return absl::OkStatus();
      }
    }
    RD_RETURN_IF_ERROR(Evaluate(unready, {.stop = stop}).status);
  }
}

class CellTurn final : public Captured::Turn {
 public:
  CellTurn(const Captured& owner, std::vector<Cell*> cells)
      : owner_(owner), cells_(std::move(cells)) {
    held.resize(cells_.size());
    turn_.Reserve(cells_.size());
  }

  absl::StatusOr<bool> Begin(uint64_t weight_changes,
                             const std::function<absl::Status()>* stop) override {
    absl::Cleanup on_failure = [&] { turn_.End(); };
    bool is_current = false;
    RD_RETURN_IF_ERROR(WhenReady(cells_, stop, [&](const TraceLock& lock) {
      is_current = owner_.weight_changes() == weight_changes;
      for (size_t i = 0; is_current && i < cells_.size(); ++i) {
        turn_.Take(*cells_[i], cells_[i]->value(lock).type(), lock);
        const StateTurn::State& state = turn_.states().back();
        held[i] = {state.before().get(), state.is_unshared};
      }
    }));
    std::move(on_failure).Cancel();
    return is_current;
  }

  void End(bool succeeded) override {
    for (size_t i = 0; succeeded && i < held.size(); ++i) {
      StateTurn::State& state = turn_.states()[i];
      state.after = state.before();
      if (held[i].after != nullptr) state.after.swap(held[i].after);
    }
    if (succeeded) turn_.Succeed();
    turn_.End();
  }

 private:
  const Captured& owner_;
  const std::vector<Cell*> cells_;
  StateTurn turn_;
};

}  // namespace

CapturedCells::CapturedCells(Cells cells, int state_count)
    : cells_(std::move(cells)), state_count_(state_count) {
  for (const auto& cell : cells_) sorted_ids_.push_back(cell->id());
  std::ranges::sort(sorted_ids_);
  const auto weights = absl::MakeSpan(cells_).subspan(state_count_);
  const TraceLock lock;
  // Nothing may fail once a cell points here, since no destructor would undo that.
  for (const auto& cell : weights) cell->watchers(lock).reserve(cell->watchers(lock).size() + 1);
  for (const auto& cell : weights) cell->watchers(lock).push_back(&weight_changes_);
}

CapturedCells::~CapturedCells() {
  const TraceLock lock;
  for (const auto& cell : cells_) std::erase(cell->watchers(lock), &weight_changes_);
}

bool CapturedCells::Holds(const Cell& cell) const {
  return std::ranges::binary_search(sorted_ids_, cell.id());
}

absl::StatusOr<Captured::Snapshot> CapturedCells::Read(bool with_state) {
  const int first = with_state ? 0 : state_count_;
  Snapshot snapshot;
  RD_RETURN_IF_ERROR(WhenReady(absl::MakeSpan(cells_).subspan(first), /*stop=*/nullptr,
                               [&](const TraceLock& lock) {
                                 snapshot.weight_changes = weight_changes();
                                 for (int i = first; i < std::ssize(cells_); ++i) {
                                   (i < state_count_ ? snapshot.state : snapshot.weights)
                                       .push_back(cells_[i]->value(lock)->buffer());
                                 }
                               }));
  return snapshot;
}

void CapturedCells::Replace(absl::Span<const Replacement> replacements) {
  std::vector<Value> values;
  for (const auto& [index, buffer] : replacements)
    values.emplace_back(cells_[index]->type(), buffer);
  const TraceLock lock;
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = cells_[replacements[i].first]->Exchange(std::move(values[i]), lock);
  }
}

std::unique_ptr<Captured::Turn> CapturedCells::NewTurn(std::vector<Cell*> writable) {
  for (int i = 0; i < state_count_; ++i) writable.push_back(cells_[i].get());
  return std::make_unique<CellTurn>(*this, std::move(writable));
}

}  // namespace rondel
