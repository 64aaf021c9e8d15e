// Compiles a user's kernel into one step of a program.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "jit/schedule/schedule.h"

namespace rondel::user_kernel {

// For a kKernel without the checker's options. `schedule` lowers and schedules the ordinary graphs
// that its body is cut into.
absl::StatusOr<HostDraft> Compile(
    const Node& kernel, absl::FunctionRef<absl::StatusOr<Schedule>(const Graph&)> schedule);

}  // namespace rondel::user_kernel
