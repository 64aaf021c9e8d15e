#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "jit/onnx/compile_model.h"
#include "runtime/program/program_family.h"

namespace rondel::onnx {

// Its outline and its members are TracedPrograms. It keeps those that were used last.
absl::StatusOr<std::shared_ptr<ProgramFamily>> MakeFamily(Source source, std::string reason);

}  // namespace rondel::onnx
