#include "runtime/buffer.h"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "runtime/counters.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/lane.h"
#include "runtime/errors.h"
#include "runtime/host_memory.h"

namespace rondel {
namespace {

// A buffer up to this size shares one allocation with its elements.
constexpr int64_t kMostInlineBytes = 512;

absl::StatusOr<std::byte*> AllocateOnHost(int64_t bytes) {
  if (void* const data = AllocateAligned(bytes)) return static_cast<std::byte*>(data);
  return MemoryError("cannot allocate ", bytes, " bytes");
}

absl::StatusOr<std::byte*> AllocateOnGpu(int64_t bytes, Device device) {
  RD_ASSIGN_OR_RETURN(cuda::Gpu* const gpu, cuda::Gpu::Open(device));
  return gpu->memory().Allocate(bytes);
}

}  // namespace

absl::Status CheckAvailable(Device device) {
  return IsGpu(device) ? cuda::Gpu::Open(device).status() : absl::OkStatus();
}

absl::Status CopyMemory(void* to, Device to_device, const void* from, Device from_device,
                        int64_t bytes) {
  if (bytes <= 0) return absl::OkStatus();
  if (!IsGpu(to_device) && !IsGpu(from_device)) {
    std::memcpy(to, from, bytes);
    return absl::OkStatus();
  }
  RD_ASSIGN_OR_RETURN(cuda::Gpu* const gpu,
                      cuda::Gpu::Open(IsGpu(to_device) ? to_device : from_device));
  RD_ASSIGN_OR_RETURN(const cuda::LaneRef lane, gpu->BorrowLane());
  return lane->Copy(to, from, bytes);
}

absl::StatusOr<BufferRef> OnDevice(BufferRef buffer, Device device) {
  if (buffer->device() == device) return buffer;
  RD_ASSIGN_OR_RETURN(BufferRef copy, Buffer::Allocate(buffer->size(), device));
  RD_RETURN_IF_ERROR(
      CopyMemory(copy->data(), device, buffer->data(), buffer->device(), buffer->size()));
  return copy;
}

Buffer::Buffer() { MarkOverwritten(); }

Buffer::~Buffer() {
  if (IsGpu(device_)) {
    cuda::Gpu::Opened(device_).memory().Free(data_, size_);
  } else if (owner_ == nullptr) {
    std::free(data_);
  }
  Count(Counter::kBytesLive, -size_);
}

absl::StatusOr<BufferRef> Buffer::Allocate(int64_t bytes, Device device) {
  const auto make_inline = []<int64_t kBytes>() -> BufferRef {
    struct Inline : Buffer {
      Inline() {
        data_ = storage + (-reinterpret_cast<uintptr_t>(storage) % kAlignment);
        owner_ = {std::shared_ptr<void>(), this};  // It has nothing to free.
      }
      std::byte storage[kBytes + kAlignment];
    };
    return std::make_shared<Inline>();
  };
  BufferRef buffer;
  if (IsGpu(device) || bytes > kMostInlineBytes) {
    buffer.reset(new Buffer());
    RD_ASSIGN_OR_RETURN(buffer->data_,
                        IsGpu(device) ? AllocateOnGpu(bytes, device) : AllocateOnHost(bytes));
  } else {
    buffer = bytes <= kAlignment ? make_inline.operator()<kAlignment>()
                                 : make_inline.operator()<kMostInlineBytes>();
  }
  buffer->size_ = bytes;
  buffer->device_ = device;
  Count(Counter::kBytesLive, bytes);
  return buffer;
}

absl::StatusOr<BufferRef> Buffer::CopyOf(const void* data, int64_t bytes, Device device) {
  RD_ASSIGN_OR_RETURN(BufferRef buffer, Allocate(bytes, device));
  RD_RETURN_IF_ERROR(CopyMemory(buffer->data(), device, data, Device::kCpu, bytes));
  return buffer;
}

BufferRef Buffer::Borrow(std::byte* data, int64_t bytes, std::shared_ptr<const void> owner) {
  BufferRef buffer(new Buffer());
  buffer->data_ = data;
  buffer->size_ = bytes;
  buffer->owner_ = std::move(owner);
  Count(Counter::kBytesLive, bytes);
  return buffer;
}

void Buffer::MarkOverwritten() {
  static std::atomic<uint64_t> last_version;
  version_ = last_version.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace rondel
