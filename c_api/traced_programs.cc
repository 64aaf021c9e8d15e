// rondel.h: what a program does only with the tracer and the compiler.
#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "c_api/boundary.h"
#include "c_api/callee.h"
#include "c_api/convert.h"
#include "c_api/program_arrays.h"
#include "jit/inspect/graph_picture.h"
#include "jit/trace/family_call.h"
#include "jit/trace/program.h"

namespace rondel::c_api {
namespace {

using Argument = TracedProgram::Argument;

absl::StatusOr<Argument> ArgumentFrom(const rd_value& word) {
  if (word.kind == RD_VALUE_NONE) return Argument();
  if (word.kind == RD_VALUE_TENSOR) return TensorFrom(word.as.integer);
  if (word.kind == RD_VALUE_DIM) return DimFrom(word.as.integer);
  return NumberFrom(word);
}

absl::Status CallInScope(Scope& scope, const Callee& callee, absl::Span<const Argument> arguments) {
  RD_ASSIGN_OR_RETURN(std::vector<Tensor> results,
                      callee.family() != nullptr
                          ? CallFamily(*callee.family(), scope.tracer, arguments)
                          : static_cast<TracedProgram&>(*callee).Call(scope.tracer, arguments));
  scope.AdoptResults(std::move(results));
  return absl::OkStatus();
}

// A tensor's booleans are 0 or 1, and its elements are on its own device.
bool ServesAsTensor(const rd_array& array, const Signature::Port& port) {
  if (!IsTensor(array)) return true;
  if (IsGpu(port.device)) return false;
  if (array.spec.dtype != RD_BOOL || array.data == nullptr || array.bytes <= 0) return true;
  uint8_t bits = 0;
  for (const uint8_t flag : std::span(static_cast<const uint8_t*>(array.data), array.bytes)) {
    bits |= flag;
  }
  return bits <= 1;
}

absl::StatusOr<Argument> ArgumentFrom(rd_array array, const Signature::Port& port) {
  if (IsTensor(array)) {
    if (array.spec.device == 0) array.spec.device = static_cast<rd_device>(port.device);
    return CopyToTensor(array);
  }
  RD_ASSIGN_OR_RETURN(const std::optional<Number> number, NumberFrom(array));
  return number ? Argument(*number) : Argument();
}

absl::Status CallOnCopies(Scope& scope, const Callee& callee, absl::Span<const rd_array> arrays) {
  std::vector<Argument> arguments;
  arguments.reserve(arrays.size());
  for (const rd_array& array : arrays) {
    const Signature::Port& port = callee->signature().inputs()[arguments.size()];
    absl::StatusOr<Argument> argument = ArgumentFrom(array, port);
    RD_RETURN_IF_ERROR(Blame("argument", port, argument.status()));
    arguments.push_back(*std::move(argument));
  }
  return CallInScope(scope, callee, arguments);
}

absl::Status CallInPlace(Scope& scope, const Callee& callee, absl::Span<const rd_array> arrays) {
  auto& program = static_cast<TracedProgram&>(*callee);
  ProgramCall call(program);
  call.stop = scope.tracer.stop();
  RD_RETURN_IF_ERROR(BindArrays(program, call, arrays.data(), std::ssize(arrays)));
  RD_RETURN_IF_ERROR(call.within_limit());
  RD_RETURN_IF_ERROR(PlaceInputs(program, call, arrays.data(), std::ssize(arrays)));
  RD_ASSIGN_OR_RETURN(std::vector<Tensor> results, program.PlaceNewOutputs(call));
  RD_RETURN_IF_ERROR(call.RunOnDevices(nullptr));
  scope.AdoptResults(std::move(results));
  return absl::OkStatus();
}

}  // namespace

extern "C" {

RD_API rd_code rd_program_call(rd_scope scope, rd_program program, const rd_tensor* inputs,
                               int64_t count) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto callee, Callee::Pin(program));
    RD_ASSIGN_OR_RETURN(const auto tensors, TensorsFrom(inputs, count, "inputs"));
    return CallInScope(opened, callee, std::vector<Argument>(tensors.begin(), tensors.end()));
  });
}

RD_API rd_code rd_program_call_words(rd_scope scope, rd_program program, const rd_value* words,
                                     int64_t word_count) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto callee, Callee::Pin(program));
    RD_ASSIGN_OR_RETURN(const auto given, SpanOf(words, word_count, "words"));
    RD_RETURN_IF_ERROR(callee->signature().CheckCount(word_count));
    std::vector<Argument> arguments;
    arguments.reserve(given.size());
    for (const rd_value& word : given) {
      absl::StatusOr<Argument> argument = ArgumentFrom(word);
      RD_RETURN_IF_ERROR(
          Blame("argument", callee->signature().inputs()[arguments.size()], argument.status()));
      arguments.push_back(*std::move(argument));
    }
    return CallInScope(opened, callee, arguments);
  });
}

RD_API rd_code rd_program_call_arrays(rd_scope scope, rd_program program, const rd_array* inputs,
                                      int64_t input_count, rd_tensor* outputs,
                                      int64_t output_count) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto callee, Callee::Pin(program));
    const Signature& signature = callee->signature();
    RD_ASSIGN_OR_RETURN(const auto arrays, SpanOf(inputs, input_count, "inputs"));
    RD_RETURN_IF_ERROR(signature.CheckCount(input_count));
    RD_RETURN_IF_ERROR(CheckOutputCount(*callee, outputs, output_count));
    if (!callee->writable().empty()) {
      return TypeError("argument '", signature.inputs()[callee->writable().front()].name,
                       "' is written, so it must be a tensor");
    }
    bool reads_in_place = opened.tracer.recording() == nullptr && callee.family() == nullptr;
    for (size_t i = 0; reads_in_place && i < arrays.size(); ++i) {
      reads_in_place = ServesAsTensor(arrays[i], signature.inputs()[i]);
    }
    RD_RETURN_IF_ERROR((reads_in_place ? CallInPlace : CallOnCopies)(opened, callee, arrays));
    std::ranges::transform(opened.results, outputs, &Scope::Result::tensor);
    return absl::OkStatus();
  });
}

RD_API rd_code rd_program_weights(rd_scope scope, rd_program program) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto owner, Callee::Pin(program));
    const CapturedCells::Cells& cells = static_cast<TracedProgram&>(*owner).cells().cells();
    opened.AdoptResults(std::vector<Tensor>(cells.begin(), cells.end()));
    for (size_t i = 0; i < cells.size(); ++i) {
      opened.results[i].name = owner->definition().captured[i].name;
    }
    return absl::OkStatus();
  });
}

RD_API const char* rd_program_code(rd_scope scope, rd_program program, const char* target) {
  return ValueInScope<const char*>(scope, [&](Scope& opened) -> absl::StatusOr<const char*> {
    RD_ASSIGN_OR_RETURN(const auto shown, PinTraced(program));
    RD_ASSIGN_OR_RETURN(const Graph* const graph, shown->graph());
    CompileOptions options = shown->options();
    if (target != nullptr) RD_RETURN_IF_ERROR(SetTarget(target, *graph, options));
    RD_ASSIGN_OR_RETURN(std::string assembly, Disassemble(*graph, options));
    return opened.Lend(std::move(assembly));
  });
}

RD_API const char* rd_program_draw_graph(rd_scope scope, rd_program program) {
  return ValueInScope<const char*>(scope, [&](Scope& opened) -> absl::StatusOr<const char*> {
    RD_ASSIGN_OR_RETURN(const auto shown, PinTraced(program));
    RD_ASSIGN_OR_RETURN(const Graph* const graph, shown->graph());
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    for (const auto& port : shown->signature().inputs()) inputs.push_back(port.name);
    for (const auto& port : shown->definition().captured) inputs.push_back(port.name);
    for (const auto& port : shown->signature().outputs()) outputs.push_back(port.name);
    return opened.Lend(DrawGraph(*graph, inputs, outputs));
  });
}

RD_API rd_code rd_program_save(rd_scope scope, rd_program program, const char* path,
                               const char* targets) {
  return InScope(scope, [&](Scope&) -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(path, "path"));
    RD_ASSIGN_OR_RETURN(const auto saved, PinTraced(program));
    std::vector<std::string> names;
    if (targets != nullptr) names = absl::StrSplit(targets, ',');
    for (std::string& name : names) absl::StripAsciiWhitespace(&name);
    const absl::Status status = saved->Save(path, names);
    return status.ok() ? status : ErrorKind{status.code()}("save(", path, "): ", status.message());
  });
}

}  // extern "C"
}  // namespace rondel::c_api
