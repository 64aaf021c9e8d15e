#include "jit/onnx/load.h"

#include <algorithm>
#include <utility>

#include "jit/onnx/compile_model.h"
#include "jit/onnx/file/read_model.h"
#include "jit/onnx/model_family.h"
#include "runtime/errors.h"
#include "runtime/program/files.h"

namespace rondel::onnx {
namespace {

absl::StatusOr<CompileOptions> CompileOptionsFor(const LoadOptions& options) {
  RD_ASSIGN_OR_RETURN(const CpuLevel host, HostCpuLevel());
  CompileOptions chosen = {.level = std::min(host, options.max_level.value_or(host))};
  if (options.device == Device::kCpu) return chosen;
  if (!IsGpu(options.device)) {
    return ValueError("a program loads on 'cpu' or a GPU, not on '", NameOf(options.device), "'");
  }
  RD_RETURN_IF_ERROR(CheckAvailable(options.device));
  chosen.offload = options.device;
  return chosen;
}

absl::StatusOr<std::vector<Tensor>> NewGenerator() {
  std::vector<Tensor> generator;
  for (const char* name : {kSeedName, kDrawsName}) {
    const uint64_t word = 0;
    RD_ASSIGN_OR_RETURN(BufferRef buffer, Buffer::CopyOf(&word, sizeof(word)));
    const Value value(TensorType{DType::kUInt64, {}}, std::move(buffer));
    generator.emplace_back(value, Device::kCpu).cell()->set_name(name);
  }
  return generator;
}

// The file is let go before anything is compiled, so its weights are never in memory three times.
absl::StatusOr<Model> ReadModelAt(const std::string& path, bool copy, ReadOptions options) {
  RD_ASSIGN_OR_RETURN(const FileContents contents, ReadFile(path, copy));
  options.path = path;
  return ReadModel(contents.bytes, options);
}

absl::StatusOr<Loaded> Load(Model model, const LoadOptions& options,
                            absl::Span<const NamedBounds> bounds) {
  RD_ASSIGN_OR_RETURN(const std::vector<MissingOperator> missing, Survey(model));
  RD_RETURN_IF_ERROR(Refusal(missing));
  Source source = {.model = std::move(model), .limits = options.limits};
  RD_ASSIGN_OR_RETURN(source.inputs, InputShapes::Of(source.model, bounds));
  RD_RETURN_IF_ERROR(source.model.output_refusal);
  RD_ASSIGN_OR_RETURN(source.options, CompileOptionsFor(options));
  if (options.fresh_seed) {
    RD_ASSIGN_OR_RETURN(source.generator, NewGenerator());
  }
  RD_ASSIGN_OR_RETURN(Compiled compiled, CompileModel(source, /*sample=*/nullptr));
  if (compiled.program != nullptr) return Loaded(std::move(compiled.program));
  return MakeFamily(std::move(source), std::move(compiled.reason));
}

}  // namespace

absl::StatusOr<Loaded> LoadFile(const std::string& path, const LoadOptions& options,
                                absl::Span<const NamedBounds> bounds) {
  RD_ASSIGN_OR_RETURN(
      Model model, ReadModelAt(path, options.copy_weights, {.memory_limit = options.limits.bytes}));
  return Load(std::move(model), options, bounds);
}

absl::StatusOr<Loaded> LoadBytes(absl::string_view bytes, const LoadOptions& options,
                                 absl::Span<const NamedBounds> bounds) {
  RD_ASSIGN_OR_RETURN(Model model, ReadModel(bytes, {.memory_limit = options.limits.bytes}));
  return Load(std::move(model), options, bounds);
}

absl::StatusOr<std::vector<MissingOperator>> SurveyFile(const std::string& path) {
  RD_ASSIGN_OR_RETURN(const Model model,
                      ReadModelAt(path, /*copy=*/false, {.reads_tensors = false}));
  return Survey(model);
}

}  // namespace rondel::onnx
