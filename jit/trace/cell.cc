#include "jit/trace/cell.h"

#include <atomic>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "runtime/sync/waiting.h"

namespace rondel {
namespace {

std::atomic<uint64_t> last_id;
std::atomic<uint64_t> epoch;

struct Shared {
  std::mutex mutex;
  Beacon landed;
};

// Never destroyed, since other threads may still trace while the process exits.
Shared& TheShared() {
  static auto* const shared = new Shared;
  return *shared;
}

}  // namespace

TraceLock::TraceLock() : lock_(TheShared().mutex) {}

absl::Status TraceLock::AwaitLanding(const std::function<absl::Status()>* stop) {
  const uint32_t seen = TheShared().landed.signals();
  lock_.unlock();
  const absl::Cleanup lock_again = [&] { lock_.lock(); };
  return TheShared().landed.Await(seen, stop);
}

void TraceLock::AnnounceLanding() { TheShared().landed.Signal(); }

Cell::Cell(Value value, Device device)
    : id_(last_id.fetch_add(1, std::memory_order_relaxed) + 1),
      type_(value.type()),
      device_(device),
      value_(std::move(value)) {
  value_->home.store(device_, std::memory_order_relaxed);
}

uint64_t Cell::LastId() { return last_id.load(std::memory_order_relaxed); }

Value Cell::Exchange(Value value, const TraceLock& /*lock*/) {
  epoch.fetch_add(1, std::memory_order_release);
  ++exchange_count_;
  for (std::atomic<uint64_t>* watcher : watchers_) watcher->fetch_add(1, std::memory_order_release);
  value->home.store(device_, std::memory_order_relaxed);
  value_->marks.keepers -= keepers_;
  value->marks.keepers += keepers_;
  return std::exchange(value_, std::move(value));
}

uint64_t Cell::Retype(const TensorType& type) {
  const TraceLock lock;
  if (value_.type() != type && value_->opcode() == Opcode::kBuffer && !value_->marks.in_flight) {
    Exchange(Value(type, value_->buffer()), lock);
  }
  return value_->serial();
}

uint64_t Cell::Epoch() { return epoch.load(std::memory_order_acquire); }

void Cell::AddKeepers(int change) {
  const TraceLock lock;
  keepers_ += change;
  value_->marks.keepers += change;
}

}  // namespace rondel
