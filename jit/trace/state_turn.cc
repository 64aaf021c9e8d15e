#include "jit/trace/state_turn.h"

#include <algorithm>
#include <utility>

#include "runtime/sync/claims.h"

namespace rondel {

bool IsReady(const Cell& cell, const TraceLock& lock) {
  const Value& value = cell.value(lock);
  return value->opcode() == Opcode::kBuffer && !value->marks.in_flight;
}

void StateTurn::End() {
  if (states_.empty()) return;
  DropClaim(this);
  const TraceLock lock;
  for (State& state : states_) {
    if (succeeded_) state.next->Finish(std::move(state.after));
    state.next->marks.in_flight = false;
  }
  states_.clear();
  succeeded_ = false;
  TraceLock::AnnounceLanding();
}

void StateTurn::Take(Cell& cell, const TensorType& type, const TraceLock& lock) {
  const Value& old = cell.value(lock);
  const bool is_unshared = old.use_count() == 1 && old->buffer().use_count() == 1;
  // A node that nothing else holds serves again, which spares the run an allocation.
  const bool is_reused = old.use_count() == 1 && old.type() == type;
  states_.push_back({is_reused ? old : Value(type, old->buffer()), is_unshared});
  if (states_.size() == 1) {
    NoteClaim(this, [](const void* self, const void* node) {
      return std::ranges::any_of(static_cast<const StateTurn*>(self)->states_,
                                 [&](const State& state) { return state.next.node() == node; });
    });
  }
  if (is_reused) old->Renew();
  states_.back().next->marks.in_flight = true;
  cell.Exchange(states_.back().next, lock);
}

}  // namespace rondel
