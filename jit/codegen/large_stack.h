#pragma once

#include "absl/functional/function_ref.h"

namespace rondel::codegen {

// As RunOnLargeStack, but on up to `threads` threads at once, and at least one.
void RunOnLargeStacks(int threads, absl::FunctionRef<void()> work);

}  // namespace rondel::codegen
