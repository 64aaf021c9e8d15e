// rondel.h: what a program does only with the tracer and the compiler.
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "c_api/boundary.h"
#include "c_api/callee.h"
#include "c_api/convert.h"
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
