// Runs a user's kernel one access at a time, sharing nothing with its compiled form. With the
// checker's options, a fault is a KernelCheckError that holds a Finding. Without them it is the
// reference for the kernel's meaning, and a bad access is an IndexError.
#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "jit/check/plan.h"
#include "runtime/runner.h"

namespace rondel::check {

// `buffers` are the operands, and then the results that are no operands. Of `call` it takes the
// symbols, the limit on threads, and `stop`, which it asks before each step and each trip of a
// loop. Any number of threads may run one plan at once.
absl::Status RunKernel(const Plan& plan, absl::Span<void* const> buffers, const Call& call);

}  // namespace rondel::check
