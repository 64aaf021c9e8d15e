#include "runtime/recycler.h"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "runtime/errors.h"
#include "runtime/host_memory.h"

namespace rondel {
namespace {

// Blocks, the oldest first. It is never destroyed, as outputs are freed while the process exits.
class Shelf {
 public:
  // The newest that fits and wastes little, since that one is the likeliest to be in a cache.
  void* Take(int64_t bytes) {
    // Aligning to a huge page may leave that much of a block's end, which is never touched.
    const int64_t most = bytes + bytes / 4 + (bytes + bytes / 8 >= kHugePage ? kHugePage : 0);
    for (int i = count_ - 1; i >= 0; --i) {
      if (blocks_[i].bytes >= bytes && blocks_[i].bytes <= most) return Remove(i);
    }
    return nullptr;
  }

  void Put(void* memory, int64_t bytes) {
    while (count_ == std::ssize(blocks_) || bytes_ + bytes > kMostRecycledBytes) {
      std::free(Remove(0));
    }
    blocks_[count_++] = {memory, bytes};
    bytes_ += bytes;
  }

  void Clear() {
    while (count_ > 0) std::free(Remove(count_ - 1));
  }

  // Whoever finds it taken goes to the system's allocator, so not even a fork can hang anyone.
  std::unique_lock<std::mutex> TryLock() { return {mutex_, std::try_to_lock}; }

 private:
  struct Block {
    void* memory;
    int64_t bytes;
  };

  void* Remove(int index) {
    const Block block = blocks_[index];
    std::shift_left(blocks_.begin() + index, blocks_.begin() + count_--, 1);
    bytes_ -= block.bytes;
    return block.memory;
  }

  std::mutex mutex_;
  std::array<Block, 256> blocks_ = {};
  int count_ = 0;
  int64_t bytes_ = 0;
};

constinit Shelf shelf;

bool IsWorthKeeping(int64_t bytes) {
  return bytes >= kLeastRecycledBytes && bytes <= kMostRecycledBytes;
}

// By up to an eighth, so that an output which grows with each call, as past keys do, still fits.
int64_t RoundedUp(int64_t bytes) {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  return (bytes + step - 1) / step * step;
}

}  // namespace

void* AllocateRecycled(int64_t bytes) {
  if (IsWorthKeeping(bytes)) {
    const auto lock = shelf.TryLock();
    if (void* const memory = lock ? shelf.Take(bytes) : nullptr) return memory;
  }
  void* const memory = AllocateAligned(IsWorthKeeping(bytes) ? RoundedUp(bytes) : bytes);
  if (memory != nullptr) return memory;
  FreeRecycled();
  return AllocateAligned(bytes);
}

void Recycle(void* memory) {
  const auto bytes = static_cast<int64_t>(malloc_usable_size(memory));
  if (IsWorthKeeping(bytes) && reinterpret_cast<uintptr_t>(memory) % Buffer::kAlignment == 0) {
    if (const auto lock = shelf.TryLock()) {
      shelf.Put(memory, bytes);
      return;
    }
  }
  std::free(memory);
}

void FreeRecycled() {
  if (const auto lock = shelf.TryLock()) shelf.Clear();
}

absl::StatusOr<BufferRef> AllocateOutput(int64_t bytes, Device device) {
  if (device != Device::kCpu || !IsWorthKeeping(bytes)) return Buffer::Allocate(bytes, device);
  void* const memory = AllocateRecycled(bytes);
  if (memory == nullptr) return MemoryError("cannot allocate ", bytes, " bytes");
  return Buffer::Borrow(static_cast<std::byte*>(memory), bytes,
                        std::shared_ptr<void>(memory, Recycle));
}

}  // namespace rondel
