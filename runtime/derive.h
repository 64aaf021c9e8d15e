#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/buffer.h"
#include "runtime/cpu/mapped_code.h"
#include "runtime/executable.h"

namespace rondel {

// Runs the prepare steps, but for those whose results another program holds already. The buffers
// that no run step needs come back null.
absl::StatusOr<std::vector<BufferRef>> Derive(const Executable& executable, const MappedCode& code,
                                              absl::Span<const BufferRef> weights);

}  // namespace rondel
