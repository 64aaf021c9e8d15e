#pragma once

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "jit/graph/node.h"
#include "jit/interpret/array.h"

namespace rondel::interpret {

// The results of a cond, a while, a custom op or a kernel, all of whose dims are constants.
absl::StatusOr<std::vector<BufferRef>> RunRegions(const Operation& operation,
                                                  absl::Span<const Array* const> operands,
                                                  const std::function<absl::Status()>* stop);

}  // namespace rondel::interpret
