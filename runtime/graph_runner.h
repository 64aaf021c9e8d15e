#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "runtime/executable.h"
#include "runtime/host_runner.h"
#include "runtime/runner.h"

namespace rondel {

// Loads the executable's code, and runs its steps. Each concurrent call has an arena of its own,
// and a call allocates nothing once one at least as large has run.
absl::StatusOr<std::unique_ptr<Runner>> MakeGraphRunner(Executable executable,
                                                        HostRunner::MakeChecker make_checker);
// Gives an UnsupportedError if it has a checked kernel.
absl::StatusOr<std::unique_ptr<Runner>> MakeGraphRunner(Executable executable);

}  // namespace rondel
