#include "runtime/sync/waiting.h"

#include <algorithm>
#include <ctime>
#include <limits>

#include "runtime/errors.h"
#include "runtime/sync/claims.h"
#include "runtime/sync/fork_gate.h"
#include "runtime/sync/futex.h"

namespace rondel {
namespace {

// How long a thread sleeps before it asks `stop` again.
constexpr timespec kNap = {.tv_nsec = 2'000'000};

absl::Status SleepWhile(const std::atomic<uint32_t>& word, uint32_t value,
                        std::atomic<int>& sleepers, const std::function<absl::Status()>* stop) {
  if (stop != nullptr) RD_RETURN_IF_ERROR((*stop)());
  const IfLostToFork forget([&] { sleepers = 0; });
  const ForkWindow window;
  ++sleepers;
  FutexWait(word, value, stop != nullptr ? &kNap : nullptr);
  --sleepers;
  return absl::OkStatus();
}

}  // namespace

absl::Status Beacon::Await(uint32_t seen, const std::function<absl::Status()>* stop) {
  while (signals_ == seen) RD_RETURN_IF_ERROR(SleepWhile(signals_, seen, sleepers_, stop));
  return absl::OkStatus();
}

void Beacon::Signal() {
  ++signals_;
  if (sleepers_ > 0) FutexWake(signals_);
}

Turnstile::Turnstile(int64_t places)
    : free_places_(std::min<int64_t>(places, std::numeric_limits<int32_t>::max())) {}

absl::Status Turnstile::Enter(const std::function<absl::Status()>* stop) {
  for (;;) {
    for (uint32_t places = free_places_; places > 0;) {
      if (free_places_.compare_exchange_weak(places, places - 1)) return absl::OkStatus();
    }
    RD_RETURN_IF_ERROR(CheckMayAwait(this));
    RD_RETURN_IF_ERROR(SleepWhile(free_places_, 0, sleepers_, stop));
  }
}

void Turnstile::Leave() {
  ++free_places_;
  if (sleepers_ > 0) FutexWake(free_places_, 1);
}

absl::Status Passage::Enter(const std::function<absl::Status()>* stop) {
  RD_RETURN_IF_ERROR(turnstile_.Enter(stop));
  is_inside_ = true;
  NoteClaim(this, [](const void* self, const void* thing) {
    return &static_cast<const Passage*>(self)->turnstile_ == thing;
  });
  return absl::OkStatus();
}

void Passage::Leave(const Bequest& self) {
  const auto& passage = static_cast<const Passage&>(self);
  if (!passage.is_inside_) return;
  DropClaim(&passage);
  passage.turnstile_.Leave();
}

}  // namespace rondel
