#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "jit/graph/graph.h"
#include "runtime/cpu/cpu_level.h"
#include "runtime/runner.h"

namespace rondel {

struct CompileOptions {
  // The best that this machine runs, if unset.
  std::optional<CpuLevel> level;
  // Whose vector width and register count the schedules use, if not the level's own. With this,
  // tests run the schedules of one level on a machine of another.
  std::optional<CpuLevel> schedule_level;
  bool interpret = false;
};

absl::StatusOr<std::unique_ptr<Runner>> Compile(const Graph& graph, const CompileOptions& options);

// The assembly of the graph's kernels, for a level that this machine need not run.
absl::StatusOr<std::string> Disassemble(const Graph& graph, const CompileOptions& options);

}  // namespace rondel
