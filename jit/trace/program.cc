#include "jit/trace/program.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "jit/graph/devices.h"
#include "jit/text/program_text.h"
#include "runtime/errors.h"
#include "runtime/program/program_call.h"
#include "runtime/recycler.h"

namespace rondel {
namespace {

using Argument = TracedProgram::Argument;
using Port = Signature::Port;

bool IsState(const Port& port) { return port.kind == Signature::Kind::kWritable; }

std::vector<Port> CapturedPorts(absl::Span<const Graph::Input> inputs,
                                std::vector<std::string> names) {
  names.resize(inputs.size());
  const absl::flat_hash_set<std::string> taken(names.begin(), names.end());
  std::vector<Port> ports;
  int weight_number = 0;
  int state_number = 0;
  for (const Graph::Input& input : inputs) {
    std::string name = names[ports.size()];
    for (bool is_free = !name.empty(); !is_free; is_free = !taken.contains(name)) {
      name = input.is_weight ? absl::StrCat("weight", weight_number++)
                             : absl::StrCat("state", state_number++);
    }
    ports.push_back({std::move(name), input.parameter.type(), input.device,
                     input.is_weight ? Signature::Kind::kTensor : Signature::Kind::kWritable});
  }
  return ports;
}

std::unique_ptr<Captured> Capture(CapturedCells::Cells cells,
                                  const Program::Definition& definition) {
  return std::make_unique<CapturedCells>(std::move(cells),
                                         absl::c_count_if(definition.captured, IsState));
}

}  // namespace

absl::Status TracedProgram::Describe(ProgramCall& call, int input, const Argument& argument) {
  if (const auto* tensor = std::get_if<Tensor>(&argument)) {
    absl::InlinedVector<int64_t, kMaxRank> sizes;
    for (const Dim& dim : tensor->shape()) {
      RD_ASSIGN_OR_RETURN(sizes.emplace_back(), Tracer::ValueOf(dim));
    }
    return call.DescribeTensor(input, {tensor->dtype(), tensor->device(), sizes});
  }
  if (const auto* dim = std::get_if<Dim>(&argument)) {
    RD_ASSIGN_OR_RETURN(const int64_t value, Tracer::ValueOf(*dim));
    return call.DescribeNumber(input, Number::Integer(value));
  }
  const auto* number = std::get_if<Number>(&argument);
  return call.DescribeNumber(input, number != nullptr ? std::optional(*number) : std::nullopt);
}

absl::StatusOr<std::string> TargetOf(const Graph& graph, const CompileOptions& options) {
  if (options.interpret) return "interpreter";
  if (options.offload || UsesGpu(graph)) return absl::StrCat("sm_", options.gpu);
  RD_ASSIGN_OR_RETURN(const CpuLevel level, options.level ? *options.level : HostCpuLevel());
  return NameOf(level);
}

absl::StatusOr<std::shared_ptr<TracedProgram>> TracedProgram::Create(
    Signature signature, Graph graph, CapturedCells::Cells cells, std::vector<std::string> names,
    const CompileOptions& options, std::string text, Limits limits) {
  RD_ASSIGN_OR_RETURN(std::unique_ptr<Runner> runner, Compile(graph, options));
  RD_ASSIGN_OR_RETURN(std::string target, TargetOf(graph, options));
  std::vector<Port> captured = CapturedPorts(
      absl::MakeSpan(graph.inputs()).subspan(signature.inputs().size()), std::move(names));
  return std::make_shared<TracedProgram>(
      Definition{std::move(signature), std::move(captured), std::move(target), std::move(text)},
      std::move(graph), std::move(runner), std::move(cells), options, limits);
}

TracedProgram::TracedProgram(const Definition& definition, std::optional<Graph> graph,
                             std::unique_ptr<Runner> runner, CapturedCells::Cells cells,
                             const CompileOptions& options, Limits limits)
    : Program(definition, std::move(runner), Capture(std::move(cells), definition), limits),
      options_(options),
      graph_(std::move(graph)) {}

absl::StatusOr<const Graph*> TracedProgram::graph() const {
  const std::lock_guard lock(graph_mutex_);
  if (!graph_) {
    RD_ASSIGN_OR_RETURN(graph_, ParseGraphOfProgram(definition().text));
  }
  return &*graph_;
}

std::string TracedProgram::Text() const {
  if (!definition().text.empty()) return definition().text;
  return PrintProgram(*graph_, signature(), definition().captured);
}

absl::StatusOr<std::vector<Tensor>> TracedProgram::Call(Tracer& tracer,
                                                        absl::Span<const Argument> arguments) {
  RD_RETURN_IF_ERROR(signature().CheckCount(std::ssize(arguments)));
  std::vector<Argument> padded;
  if (arguments.size() < signature().inputs().size()) {
    padded.assign(arguments.begin(), arguments.end());
    padded.resize(signature().inputs().size());
    arguments = padded;
  }
  RD_RETURN_IF_ERROR(CheckWritable(arguments));
  if (tracer.recording() == nullptr) return Run(tracer, arguments);
  RD_RETURN_IF_ERROR(ProgramCall::RenewSeedAfterFork(*this));
  return Inline(tracer, arguments);
}

// The code was compiled as if no other tensor could see a write to an argument.
absl::Status TracedProgram::CheckWritable(absl::Span<const Argument> arguments) const {
  for (const int input : writable()) {
    const auto* tensor = std::get_if<Tensor>(&arguments[input]);
    if (tensor == nullptr) continue;
    const auto refuse = [&](const auto&... why) {
      return ValueError("argument '", signature().inputs()[input].name, "' is written, but ",
                        why...);
    };
    if (tensor->cell()->is_read_only()) return refuse("it is a read-only copy of an array");
    if (tensor->is_broadcast()) return refuse("it is a broadcast view");
    if (cells().Holds(*tensor->cell())) return refuse("the program has also captured it");
    for (int other = 0; other < std::ssize(arguments); ++other) {
      const auto* rival = std::get_if<Tensor>(&arguments[other]);
      if (other == input || rival == nullptr || rival->cell() != tensor->cell()) continue;
      return refuse("it overlaps argument '", signature().inputs()[other].name,
                    "': both are views of one tensor");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> TracedProgram::PlaceNewOutputs(ProgramCall& call) const {
  std::vector<Tensor> results;
  results.reserve(signature().outputs().size());
  for (const Port& port : signature().outputs()) {
    const int output = static_cast<int>(results.size());
    const auto& [sizes, bytes] = call.output(output);
    RD_ASSIGN_OR_RETURN(BufferRef buffer, AllocateOutput(bytes, port.device));
    call.PlaceOutput(output, buffer->data());
    TensorType type = {port.type.dtype, Shape(sizes.begin(), sizes.begin() + port.type.rank())};
    results.emplace_back(Value(std::move(type), std::move(buffer)), port.device);
  }
  return results;
}

absl::StatusOr<std::vector<Tensor>> TracedProgram::Run(Tracer& tracer,
                                                       absl::Span<const Argument> arguments) {
  ProgramCall call(*this);
  call.stop = tracer.stop();
  for (int input = 0; input < std::ssize(arguments); ++input) {
    RD_RETURN_IF_ERROR(Describe(call, input, arguments[input]));
  }
  RD_RETURN_IF_ERROR(call.Bind());
  RD_RETURN_IF_ERROR(call.within_limit());

  absl::InlinedVector<BufferRef, 8> read;
  std::vector<Cell*> written;
  // A view's elements are not a buffer, so the program works on a copy.
  std::vector<std::pair<const Tensor*, Tensor>> views_and_copies;
  for (int input = 0; input < std::ssize(arguments); ++input) {
    const auto* tensor = std::get_if<Tensor>(&arguments[input]);
    if (tensor == nullptr) continue;
    if (signature().inputs()[input].kind != Signature::Kind::kWritable) {
      RD_ASSIGN_OR_RETURN(read.emplace_back(), tracer.Fetch(*tensor));
      call.PlaceInput(input, read.back()->data());
    } else if (tensor->is_reshape_of_cell()) {
      written.push_back(tensor->cell().get());
    } else {
      views_and_copies.emplace_back(tensor, Tensor(tracer.Read(*tensor), tensor->device()));
      written.push_back(views_and_copies.back().second.cell().get());
    }
  }
  RD_ASSIGN_OR_RETURN(std::vector<Tensor> results, PlaceNewOutputs(call));
  RD_RETURN_IF_ERROR(
      call.RunOnDevices(written.empty() ? nullptr : cells().NewTurn(std::move(written)).get()));
  for (const auto& [view, copy] : views_and_copies) {
    RD_RETURN_IF_ERROR(tracer.Write(*view, tracer.Read(copy)));
  }
  return results;
}

}  // namespace rondel
