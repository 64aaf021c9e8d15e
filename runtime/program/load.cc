#include "runtime/program/load.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "runtime/cuda/gpu.h"
#include "runtime/errors.h"
#include "runtime/executable_format.h"
#include "runtime/graph_runner.h"
#include "runtime/validate.h"

namespace rondel {
namespace {

// Decides where the program runs, and what code may need there.
absl::Status ChooseMachine(const SavedProgram& saved, const LoadOptions& options,
                           Unpacked& unpacked) {
  RD_ASSIGN_OR_RETURN(unpacked.level, HostCpuLevel());
  unpacked.level = std::min(unpacked.level, options.max_level.value_or(unpacked.level));
  if (options.device != Device::kCpu && !IsGpu(options.device)) {
    return ValueError("a program loads on 'cpu' or a GPU, not on '", NameOf(options.device), "'");
  }
  std::vector<Device> gpus = saved.gpus;
  if (IsGpu(options.device) && gpus.empty()) {
    unpacked.offload = options.device;
    gpus.push_back(options.device);
  } else if (IsGpu(options.device) && !absl::c_linear_search(gpus, options.device)) {
    return ValueError("the program's tensors are on '", NameOf(gpus.front()),
                      "', so it cannot move to '", NameOf(options.device), "'");
  }
  for (const Device gpu : gpus) {
    RD_ASSIGN_OR_RETURN(const cuda::Gpu* const opened, cuda::Gpu::Open(gpu));
    const int capability = opened->compute_capability();
    unpacked.gpu = unpacked.gpu == 0 ? capability : std::min(unpacked.gpu, capability);
  }
  return absl::OkStatus();
}

absl::Status CheckFits(const SavedCode& code, const Unpacked& unpacked) {
  if (code.is_offloaded != unpacked.offload.has_value()) {
    return UnsupportedError(code.Target(), code.is_offloaded ? " needs a GPU as the load's device"
                                                             : " does not run on a GPU");
  }
  if (code.gpu > unpacked.gpu) {
    return UnsupportedError(code.Target(), " is beyond this GPU, an sm_", unpacked.gpu);
  }
  if (code.level > CpuLevel::kV4) return UnsupportedError("some is for an unknown kind of CPU");
  RD_RETURN_IF_ERROR(CheckHostRuns(code.level));
  if (code.level <= unpacked.level) return absl::OkStatus();
  return UnsupportedError(NameOf(code.level), " needs avx512f, and the load's limit is ",
                          NameOf(unpacked.level));
}

PortCounts CountPorts(const Unpacked& unpacked) {
  const Signature& signature = unpacked.definition.signature;
  const auto writable =
      std::ranges::count(signature.inputs(), Signature::Kind::kWritable, &Signature::Port::kind);
  return {static_cast<int>(signature.inputs().size() + unpacked.state.size()),
          static_cast<int>(unpacked.weights.size()),
          static_cast<int>(signature.outputs().size() + writable + unpacked.state.size())};
}

absl::StatusOr<std::unique_ptr<Runner>> StartBestCode(std::vector<SavedCode> codes,
                                                      Unpacked& unpacked) {
  std::ranges::sort(codes, std::greater(),
                    [](const SavedCode& code) { return std::pair(code.gpu, code.level); });
  std::vector<std::string> reasons;
  for (const SavedCode& code : codes) {
    const absl::Status fits = CheckFits(code, unpacked);
    absl::StatusOr<Executable> executable =
        fits.ok() ? ParseExecutable(code.executable, unpacked.offload) : fits;
    if (executable.ok()) {
      RD_RETURN_IF_ERROR(Validate(*executable, CountPorts(unpacked)));
      unpacked.definition.target = code.Target();
      return MakeGraphRunner(*std::move(executable));
    }
    reasons.emplace_back(executable.status().message());
  }
  return UnsupportedError("none of the file's code fits: ", absl::StrJoin(reasons, "; "));
}

}  // namespace

absl::StatusOr<Unpacked> Unpack(SavedProgram saved, const LoadOptions& options) {
  Unpacked unpacked = {std::move(saved.definition)};
  unpacked.definition.origin =
      std::make_shared<const Origin>(Origin{saved.codes, saved.gpus, options});
  RD_RETURN_IF_ERROR(ChooseMachine(saved, options, unpacked));
  int64_t total = 0;
  for (const BufferRef& value : saved.values) total += value->size();
  if (options.limits.bytes > 0 && total > options.limits.bytes) {
    return MemoryError("the weights take ", total, " bytes, which is over the memory limit of ",
                       options.limits.bytes);
  }
  for (size_t i = 0; i < saved.values.size(); ++i) {
    const Signature::Port& port = unpacked.definition.captured[i];
    const BufferRef& value = saved.values[i];
    if (port.kind == Signature::Kind::kWritable) {
      RD_ASSIGN_OR_RETURN(unpacked.state.emplace_back(),
                          Buffer::CopyOf(value->data(), value->size(), port.device));
    } else {
      RD_ASSIGN_OR_RETURN(unpacked.weights.emplace_back(), OnDevice(value, port.device));
    }
  }
  unpacked.runner = StartBestCode(std::move(saved.codes), unpacked);
  return unpacked;
}

absl::StatusOr<std::shared_ptr<Program>> LoadProgram(SavedProgram saved,
                                                     const LoadOptions& options) {
  RD_ASSIGN_OR_RETURN(Unpacked unpacked, Unpack(std::move(saved), options));
  RD_RETURN_IF_ERROR(unpacked.runner.status());
  auto program = std::make_shared<Program>(
      std::move(unpacked.definition), *std::move(unpacked.runner),
      MakePrivateCaptured(std::move(unpacked.state), std::move(unpacked.weights)), options.limits);
  RD_RETURN_IF_ERROR(program->Prepare());
  return program;
}

}  // namespace rondel
