// Memory for one version of a weight, or of what is prepared from it.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/buffer.h"

namespace rondel {

// As Buffer::Allocate, but a large buffer's pages go back to the system with it. malloc would keep
// them for the thread that asked, so a service would hold an old version for each of its threads.
absl::StatusOr<BufferRef> AllocateWeight(int64_t bytes, Device device);

}  // namespace rondel
