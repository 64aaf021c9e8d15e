#include "c_api/object_table.h"

#include <array>
#include <atomic>
#include <limits>
#include <mutex>
#include <new>

#include "c_api/callee.h"
#include "runtime/counters.h"
#include "runtime/errors.h"

namespace rondel::c_api {

struct alignas(64) AnyPin::Slot {
  // The generation above kOpen, and below it the number of pins, one of which is the handle's own.
  // The other fields change only while there is no pin.
  std::atomic<uint64_t> state = 0;
  std::shared_ptr<void> object;
  const ObjectKind* kind = nullptr;
  uint32_t number = 0;
  Slot* next_free = nullptr;
};

namespace {

using Slot = AnyPin::Slot;

// A handle is the lowest int64, plus a generation above kObjectBit and a slot's number.
constexpr int kGenerationShift = 32;
constexpr uint64_t kLastGeneration = (uint64_t{1} << 30) - 1;
constexpr uint64_t kOpen = kObjectBit;
constexpr uint64_t kPins = kOpen - 1;
constexpr uint32_t kSlotsPerChunk = 256;
constexpr uint32_t kMaxChunks = 1 << 14;

// Slots are never moved or freed, so even a stale handle finds one that it can ask.
struct Table {
  std::array<std::atomic<Slot*>, kMaxChunks> chunks = {};
  std::mutex mutex;
  uint32_t count = 0;
  Slot* first_free = nullptr;
};

// It has no destructor to run, since finalizers release handles while the process exits.
static_assert(std::is_trivially_destructible_v<Table>);
constinit Table table;

Slot& TakeSlot() {
  const std::lock_guard lock(table.mutex);
  if (table.first_free != nullptr)
    return *std::exchange(table.first_free, table.first_free->next_free);
  if (table.count == kMaxChunks * kSlotsPerChunk) throw std::bad_alloc();
  std::atomic<Slot*>& chunk = table.chunks[table.count / kSlotsPerChunk];
  if (table.count % kSlotsPerChunk == 0) chunk = new Slot[kSlotsPerChunk];
  Slot& slot = chunk.load()[table.count % kSlotsPerChunk];
  slot.number = table.count++;
  return slot;
}

void Unpin(Slot& slot) {
  const uint64_t state = slot.state.fetch_sub(1, std::memory_order_acq_rel);
  if ((state & kPins) > 1) return;
  slot.object = nullptr;
  // A slot that has used up its generations is retired, so a stale handle never comes back to life.
  if (state >> kGenerationShift == kLastGeneration) return;
  const std::lock_guard lock(table.mutex);
  slot.next_free = std::exchange(table.first_free, &slot);
}

}  // namespace

rd_handle AddObject(std::shared_ptr<void> object, const ObjectKind& kind) {
  Slot& slot = TakeSlot();
  slot.object = std::move(object);
  slot.kind = &kind;
  const uint64_t generation = (slot.state.load(std::memory_order_relaxed) >> kGenerationShift) + 1;
  const uint64_t open = generation << kGenerationShift | kOpen;
  slot.state.store(open + 1, std::memory_order_release);
  if (!kind.is_permanent) Count(Counter::kHandlesLive);
  return std::numeric_limits<int64_t>::min() + static_cast<int64_t>(open + slot.number);
}

bool ReleaseObject(rd_handle handle) {
  const AnyPin pin(handle);
  if (pin.slot_ == nullptr) return false;
  if (pin.kind()->is_permanent) return true;
  if ((pin.slot_->state.fetch_and(~kOpen, std::memory_order_acq_rel) & kOpen) == 0) return false;
  Count(Counter::kHandlesLive, -1);
  Unpin(*pin.slot_);
  return true;
}

AnyPin::AnyPin(rd_handle handle) {
  const uint64_t number = handle & kPins;
  if (!IsObject(handle) || number / kSlotsPerChunk >= kMaxChunks) return;
  Slot* const chunk = table.chunks[number / kSlotsPerChunk].load(std::memory_order_acquire);
  if (chunk == nullptr) return;
  Slot& slot = chunk[number % kSlotsPerChunk];
  const uint64_t open = handle - std::numeric_limits<int64_t>::min() - number;
  for (uint64_t state = slot.state.load(std::memory_order_relaxed); (state & ~kPins) == open;) {
    if (slot.state.compare_exchange_weak(state, state + 1, std::memory_order_acquire)) {
      slot_ = &slot;
      return;
    }
  }
}

AnyPin::~AnyPin() {
  if (slot_ != nullptr) Unpin(*slot_);
}

const ObjectKind* AnyPin::kind() const { return slot_ != nullptr ? slot_->kind : nullptr; }
void* AnyPin::object() const { return slot_->object.get(); }

absl::Status WrongKind(rd_handle handle, const char* wanted) {
  const AnyPin pin(handle);
  if (pin.kind() == &kKindOf<ProgramFamily> && absl::string_view(wanted) == kKindOf<Program>.name) {
    return NeedsOneProgram(*static_cast<ProgramFamily*>(pin.object()));
  }
  const char* found = pin.kind() != nullptr ? pin.kind()->name : KindOfOtherHandle(handle);
  if (found != nullptr) return TypeError("expected a ", wanted, ", got a ", found);
  if (!IsHandle(handle)) return ClosedError(handle, " is not the handle of a ", wanted);
  return ClosedError("the ", wanted, " is closed: it was released");
}

}  // namespace rondel::c_api
