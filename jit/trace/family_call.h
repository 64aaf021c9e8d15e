#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "jit/trace/program.h"
#include "runtime/program/program_family.h"

namespace rondel {

// As TracedProgram::Call, for a family of those. It reads the inputs that decide shapes, which
// breaks the graph of a jitted body and is an error under compile.
absl::StatusOr<std::vector<Tensor>> CallFamily(ProgramFamily& family, Tracer& tracer,
                                               absl::Span<const TracedProgram::Argument> arguments);

}  // namespace rondel
