#include "jit/pipeline.h"

#include <utility>

#include "jit/cache/disk_cache.h"
#include "jit/codegen/codegen.h"
#include "jit/graph/verify.h"
#include "jit/interpret/interpreted_runner.h"
#include "jit/passes/passes.h"
#include "jit/schedule/schedule.h"
#include "runtime/counters.h"
#include "runtime/errors.h"
#include "runtime/graph_runner.h"

namespace rondel {
namespace {

Machine MachineOf(CpuLevel level) {
  return level == CpuLevel::kV4 ? Machine{.vector_bytes = 64, .vector_registers = 32}
                                : Machine{.vector_bytes = 32, .vector_registers = 16};
}

absl::StatusOr<Schedule> LowerAndSchedule(Graph graph, const Machine& machine) {
  RD_RETURN_IF_ERROR(Verify(graph));
  graph = LowerAttention(graph);
  graph = LowerConvolutions(graph);
  graph = LowerMatMuls(graph, machine);
  graph = LowerLongConcats(graph);
  graph = SplitLongReductions(graph);
  graph = Simplify(graph);
  graph = SinkPermutes(graph);
  graph = Simplify(graph);
  RD_RETURN_IF_ERROR(Verify(graph));
  return MakeSchedule(graph, machine);
}

// Inlining recurses, and the caller's stack may be small.
absl::StatusOr<Schedule> ScheduleFor(const Graph& graph, CpuLevel level,
                                     const CompileOptions& options) {
  absl::StatusOr<Schedule> schedule;
  RunOnLargeStack([&] {
    schedule = LowerAndSchedule(graph, MachineOf(options.schedule_level.value_or(level)));
  });
  return schedule;
}

absl::StatusOr<Executable> Build(const Graph& graph, CpuLevel level,
                                 const CompileOptions& options) {
  Count(Counter::kCompiles);
  RD_ASSIGN_OR_RETURN(Schedule schedule, ScheduleFor(graph, level, options));
  RD_ASSIGN_OR_RETURN(schedule.executable.code, CompileKernels(schedule.kernels, level));
  for (const auto& image : schedule.executable.code) {
    const Digest digest = DigestOf(image->bytes);
    schedule.executable.digests.emplace_back(digest.begin(), digest.end());
  }
  return std::move(schedule.executable);
}

absl::StatusOr<CpuLevel> LevelOf(const CompileOptions& options) {
  return options.level ? *options.level : HostCpuLevel();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Runner>> Compile(const Graph& graph, const CompileOptions& options) {
  if (options.interpret) {
    RD_RETURN_IF_ERROR(Verify(graph));
    return MakeInterpretedRunner(graph);
  }
  RD_ASSIGN_OR_RETURN(const CpuLevel level, LevelOf(options));
  RD_RETURN_IF_ERROR(CheckHostRuns(level));
  RD_ASSIGN_OR_RETURN(Executable executable,
                      LoadOrBuild(graph, level, options.schedule_level.value_or(level),
                                  [&] { return Build(graph, level, options); }));
  return MakeGraphRunner(std::move(executable));
}

absl::StatusOr<std::string> Disassemble(const Graph& graph, const CompileOptions& options) {
  RD_ASSIGN_OR_RETURN(const CpuLevel level, LevelOf(options));
  RD_ASSIGN_OR_RETURN(const Schedule schedule, ScheduleFor(graph, level, options));
  std::string text;
  for (size_t i = 0; i < schedule.kernels.size(); ++i) {
    RD_ASSIGN_OR_RETURN(const std::string assembly, AssemblyOf(schedule.kernels[i], level));
    absl::StrAppend(&text, "# kernel ", i, "\n", assembly, "\n");
  }
  return text;
}

}  // namespace rondel
