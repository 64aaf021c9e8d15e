#include "jit/pipeline.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "jit/cache/disk_cache.h"
#include "jit/check/checked_runner.h"
#include "jit/codegen/codegen.h"
#include "jit/codegen/dump.h"
#include "jit/graph/devices.h"
#include "jit/graph/verify.h"
#include "jit/interpret/interpreted_runner.h"
#include "jit/passes/passes.h"
#include "jit/schedule/schedule.h"
#include "jit/user_kernel/compile.h"
#include "runtime/counters.h"
#include "runtime/errors.h"
#include "runtime/graph_runner.h"

namespace rondel {
namespace {

Machine MachineOf(CpuLevel level) {
  return level == CpuLevel::kV4 ? Machine{.vector_bytes = 64, .vector_registers = 32}
                                : Machine{.vector_bytes = 32, .vector_registers = 16};
}

absl::StatusOr<Graph> RunPasses(Graph graph, const Machine& machine, bool fuses) {
  RD_RETURN_IF_ERROR(Verify(graph));
  if (fuses) graph = RecognizeComposites(graph);
  graph = PlaceOnDevices(graph);
  graph = LowerAttention(graph);
  graph = LowerToWinograd(graph, machine);
  graph = LowerConvolutions(graph);
  graph = LowerMatMuls(graph, machine);
  graph = LowerGpuScatters(graph);
  graph = LowerGpuSorts(graph);

  graph = SplitLongReductions(graph);
  graph = Simplify(graph);
  graph = SinkPermutes(graph);
  graph = LowerLongConcats(graph);
  graph = Simplify(graph);
  if (!fuses) graph = SeparateOps(graph);
  // Equal nodes of two devices may have merged.
  graph = PlaceOnDevices(graph);
  RD_RETURN_IF_ERROR(codegen::DumpText("lowered", [&] { return graph.ToString(); }));
  RD_RETURN_IF_ERROR(Verify(graph));
  return graph;
}

// What to do with the kernels of the graph, and with those of each region.
using Emit = absl::FunctionRef<absl::Status(Schedule&)>;

absl::StatusOr<Executable> LowerAndEmit(const Graph& graph, const Machine& machine, bool fuses,
                                        Emit emit) {
  const auto build = [&](const Graph& region) {
    return LowerAndEmit(region, machine, fuses, emit);
  };
  const auto build_kernel = [&](const Node& kernel) {
    Machine streaming = machine;
    streaming.streams = true;
    return user_kernel::Compile(kernel, [&](const Graph& part) -> absl::StatusOr<Schedule> {
      RD_ASSIGN_OR_RETURN(const Graph lowered, RunPasses(part, streaming, /*fuses=*/true));
      return MakeSchedule(lowered, streaming);
    });
  };
  RD_ASSIGN_OR_RETURN(const Graph lowered, RunPasses(graph, machine, fuses));
  RD_ASSIGN_OR_RETURN(const HostDrafts hosts, DraftHostSteps(lowered, build, build_kernel));
  Schedule schedule = MakeSchedule(lowered, machine, hosts);
  RD_RETURN_IF_ERROR(emit(schedule));
  return std::move(schedule.executable);
}

// Inlining recurses, and the caller's stack may be small.
absl::StatusOr<Executable> RunStages(const Graph& graph, CpuLevel level,
                                     const CompileOptions& options, Emit emit) {
  absl::StatusOr<Executable> executable;
  RunOnLargeStack([&] {
    executable = LowerAndEmit(options.offload ? Offload(graph, *options.offload) : graph,
                              MachineOf(options.schedule_level.value_or(level)),
                              !options.switches.no_fusion, emit);
  });
  return executable;
}

absl::StatusOr<Executable> Build(const Graph& graph, CpuLevel level,
                                 const CompileOptions& options) {
  Count(Counter::kCompiles);
  return RunStages(graph, level, options, [&](Schedule& schedule) -> absl::Status {
    RD_ASSIGN_OR_RETURN(schedule.executable.code,
                        CompileKernels(schedule.kernels, {level, options.gpu}));
    for (const auto& image : schedule.executable.code) {
      const Digest digest = DigestOf(image->bytes);
      schedule.executable.digests.emplace_back(digest.begin(), digest.end());
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<CpuLevel> LevelOf(const CompileOptions& options) {
  return options.level ? *options.level : HostCpuLevel();
}

}  // namespace

absl::Status SetTarget(absl::string_view target, const Graph& graph, CompileOptions& options) {
  absl::string_view number = target;
  if (!absl::ConsumePrefix(&number, "sm_")) {
    RD_ASSIGN_OR_RETURN(options.level, ParseCpuLevel(target));
    options.offload = std::nullopt;
    return absl::OkStatus();
  }
  constexpr int kKnown[] = {80, 86, 87, 89, 90, 100, 103, 110, 120, 121};
  if (!absl::SimpleAtoi(number, &options.gpu) || !absl::c_linear_search(kKnown, options.gpu)) {
    return ValueError("unknown target '", target, "': the GPUs' are sm_",
                      absl::StrJoin(kKnown, ", sm_"));
  }
  if (!UsesGpu(graph) && !options.offload) options.offload = Device::kCuda;
  return absl::OkStatus();
}

absl::StatusOr<Executable> BuildExecutable(const Graph& graph, const CompileOptions& options) {
  RD_ASSIGN_OR_RETURN(const CpuLevel level, LevelOf(options));
  const std::string targets =
      absl::StrCat(NameOf(level), " ", NameOf(options.schedule_level.value_or(level)), " ",
                   options.gpu, " ", options.offload ? NameOf(*options.offload) : "",
                   options.switches.no_fusion ? " unfused" : "");
  RD_ASSIGN_OR_RETURN(Executable executable,
                      LoadOrBuild(graph, targets, [&] { return Build(graph, level, options); }));
  RD_RETURN_IF_ERROR(ApplySwitches(options.switches, executable, [&](const Graph& helper) {
    return BuildExecutable(helper, {.level = level, .gpu = options.gpu});
  }));
  return executable;
}

absl::StatusOr<std::unique_ptr<Runner>> Compile(const Graph& graph, const CompileOptions& options) {
  if (options.interpret) {
    RD_RETURN_IF_ERROR(Verify(graph));
    return MakeInterpretedRunner(graph);
  }
  RD_ASSIGN_OR_RETURN(const CpuLevel level, LevelOf(options));
  RD_RETURN_IF_ERROR(CheckHostRuns(level));
  RD_ASSIGN_OR_RETURN(Executable executable, BuildExecutable(graph, options));
  const auto compile_stretch = [&](const Graph& stretch) -> absl::StatusOr<check::Evaluator> {
    RD_ASSIGN_OR_RETURN(const std::shared_ptr<const Runner> runner,
                        Compile(stretch, {.level = level}));
    RD_ASSIGN_OR_RETURN(const auto prepared, runner->Prepare({}));
    return [runner, prepared](Call call) {
      call.prepared = prepared.get();
      return runner->Run(call).status;
    };
  };
  return MakeGraphRunner(std::move(executable), [&](const HostStep& step) {
    return check::MakeCheckedRunner(step, compile_stretch);
  });
}

absl::StatusOr<std::string> Disassemble(const Graph& graph, const CompileOptions& options) {
  RD_ASSIGN_OR_RETURN(const CpuLevel level, LevelOf(options));
  std::string text;
  int count = 0;
  const auto append = [&](Schedule& schedule) -> absl::Status {
    for (const loop::Kernel& kernel : schedule.kernels) {
      RD_ASSIGN_OR_RETURN(const std::string assembly, AssemblyOf(kernel, {level, options.gpu}));
      absl::StrAppend(&text, kernel.is_for_gpu() ? "//" : "#", " kernel ", count++, "\n", assembly,
                      "\n");
    }
    return absl::OkStatus();
  };
  RD_RETURN_IF_ERROR(RunStages(graph, level, options, append).status());
  return text;
}

}  // namespace rondel
