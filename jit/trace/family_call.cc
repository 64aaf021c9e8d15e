#include "jit/trace/family_call.h"

#include <utility>

#include "runtime/errors.h"
#include "runtime/program/program_call.h"

namespace rondel {

absl::StatusOr<std::vector<Tensor>> CallFamily(
    ProgramFamily& family, Tracer& tracer, absl::Span<const TracedProgram::Argument> arguments) {
  RD_RETURN_IF_ERROR(family.outline().signature().CheckCount(std::ssize(arguments)));
  ProgramCall call(family.outline());
  for (int input = 0; input < std::ssize(arguments); ++input) {
    RD_RETURN_IF_ERROR(TracedProgram::Describe(call, input, arguments[input]));
  }
  RD_RETURN_IF_ERROR(call.Bind());
  std::vector<BufferRef> read;
  const auto data = [&](int input) -> absl::StatusOr<const void*> {
    const auto* tensor = std::get_if<Tensor>(&arguments[input]);
    if (tensor == nullptr) return call.input_memory(input);
    RD_ASSIGN_OR_RETURN(read.emplace_back(), tracer.Fetch(*tensor));
    return read.back()->data();
  };
  RD_ASSIGN_OR_RETURN(const auto member, family.Select(call.symbols(), data));
  std::vector<TracedProgram::Argument> taken;
  taken.reserve(member->inputs.size());
  for (const int input : member->inputs) taken.push_back(arguments[input]);
  return static_cast<TracedProgram&>(*member->program).Call(tracer, taken);
}

}  // namespace rondel
