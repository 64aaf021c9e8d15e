// Saving a program, and loading one where there is a compiler.
#include <set>
#include <utility>

#include "jit/codegen/codegen.h"
#include "jit/graph/devices.h"
#include "jit/text/program_text.h"
#include "jit/trace/program.h"
#include "runtime/errors.h"
#include "runtime/executable_format.h"
#include "runtime/program/load.h"
#include "runtime/program/saved_file.h"

namespace rondel {
namespace {

void AddDevices(const Graph& graph, std::set<Device>& devices) {
  for (const Graph::Input& input : graph.inputs()) devices.insert(input.device);
  for (const Graph::Output& output : graph.outputs()) devices.insert(output.device);
  for (const Value& node : graph.nodes()) {
    devices.insert(DeviceOfOperands(*node.node(), Device::kCpu));
    for (const Region& region : node->operation().regions) AddDevices(*region, devices);
  }
}

std::vector<Device> GpusOf(const Graph& graph) {
  std::set<Device> devices;
  AddDevices(graph, devices);
  return {devices.lower_bound(Device::kCuda), devices.end()};
}

// The code that a file is to hold, with no executables yet.
absl::StatusOr<std::vector<SavedCode>> CodesFor(absl::Span<const std::string> targets,
                                                const Graph& graph, const CompileOptions& own) {
  std::set<CpuLevel> levels;
  std::set<int> gpus;
  for (const std::string& target : targets) {
    CompileOptions options;
    RD_RETURN_IF_ERROR(SetTarget(target, graph, options));
    if (options.level) {
      levels.insert(*options.level);
    } else {
      gpus.insert(options.gpu);
    }
  }
  const bool uses_gpu = UsesGpu(graph);
  if (targets.empty()) levels = {CpuLevel::kV3, CpuLevel::kV4};
  if (gpus.empty() && (uses_gpu || (targets.empty() && own.offload))) gpus = {own.gpu};

  std::vector<SavedCode> codes;
  if (uses_gpu) {
    if (levels.empty()) levels = {CpuLevel::kV3};
    for (const int gpu : gpus) {
      for (const CpuLevel level : levels) codes.push_back({level, gpu});
    }
    return codes;
  }
  for (const CpuLevel level : levels) codes.push_back({level});
  for (const int gpu : gpus) codes.push_back({CpuLevel::kV3, gpu, /*is_offloaded=*/true});
  return codes;
}

}  // namespace

absl::Status TracedProgram::Save(const std::string& path,
                                 absl::Span<const std::string> targets) const {
  RD_ASSIGN_OR_RETURN(const SavedProgram saved, Pack(targets));
  absl::Status status;
  // That thread blocks signals, so a limit on the size of files fails the write, not the host.
  RunOnLargeStack([&] { status = WriteSavedFile(path, saved); });
  return status;
}

absl::StatusOr<SavedProgram> TracedProgram::Pack(absl::Span<const std::string> targets) const {
  RD_ASSIGN_OR_RETURN(const Graph* const source, graph());
  SavedProgram saved = {.definition = definition(), .gpus = GpusOf(*source)};
  saved.definition.text = PrintProgram(*source, signature(), definition().captured);
  RD_ASSIGN_OR_RETURN(saved.codes, CodesFor(targets, *source, options_));
  for (SavedCode& code : saved.codes) {
    CompileOptions options = options_;
    options.level = code.level;
    if (code.gpu != 0) options.gpu = code.gpu;
    options.offload = code.is_offloaded ? std::optional(Device::kCuda) : std::nullopt;
    if (code.gpu == 0 && code.Target() == definition().target) {
      code.executable = Serialize(*runner().executable());
      continue;
    }
    RD_ASSIGN_OR_RETURN(const Executable executable, BuildExecutable(*source, options));
    code.executable = Serialize(executable);
  }
  RD_ASSIGN_OR_RETURN(saved.values, Values());
  return saved;
}

absl::StatusOr<std::shared_ptr<TracedProgram>> TracedProgram::Load(SavedProgram saved,
                                                                   const LoadOptions& options) {
  RD_ASSIGN_OR_RETURN(Unpacked unpacked, Unpack(std::move(saved), options));
  CompileOptions compile_options = {.level = unpacked.level, .offload = unpacked.offload};
  std::optional<Graph> graph;
  if (unpacked.runner.status().code() == UnsupportedError.code) {
    RD_ASSIGN_OR_RETURN(graph, ParseGraphOfProgram(unpacked.definition.text));
    RD_ASSIGN_OR_RETURN(unpacked.definition.target, TargetOf(*graph, compile_options));
    unpacked.runner = Compile(*graph, compile_options);
  }
  RD_RETURN_IF_ERROR(unpacked.runner.status());

  CapturedCells::Cells cells;
  for (std::vector<BufferRef>* buffers : {&unpacked.state, &unpacked.weights}) {
    for (BufferRef& buffer : *buffers) {
      const Signature::Port& port = unpacked.definition.captured[cells.size()];
      cells.push_back(std::make_shared<Cell>(Value(port.type, std::move(buffer)), port.device));
      cells.back()->set_name(port.name);
    }
  }
  auto program = std::make_shared<TracedProgram>(unpacked.definition, std::move(graph),
                                                 *std::move(unpacked.runner), std::move(cells),
                                                 compile_options, options.limits);
  RD_RETURN_IF_ERROR(program->Prepare());
  return program;
}

}  // namespace rondel
