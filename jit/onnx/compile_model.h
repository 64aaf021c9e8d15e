#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "jit/onnx/file/model.h"
#include "jit/onnx/input_shapes.h"
#include "jit/onnx/specialization.h"
#include "jit/pipeline.h"
#include "jit/trace/program.h"

namespace rondel::onnx {

// All that a model is compiled from.
struct Source {
  Model model;
  InputShapes inputs;
  CompileOptions options;
  Program::Limits limits;
  // Empty if the model draws from the process's generator.
  std::vector<Tensor> generator;
};

struct Compiled {
  // Null if there was no sample, and the model needs one.
  std::shared_ptr<TracedProgram> program;
  // Then, this says what for.
  std::string reason;
  Guards guards;
};

// Traces the model, again while that teaches something about its sizes, and compiles the last
// trace.
absl::StatusOr<Compiled> CompileModel(const Source& source, const Sample* sample);

// As in the file, but a name that is repeated gets a suffix.
std::vector<std::string> OutputNames(const Model& model);
// A tuple of them.
ResultTree ResultOf(const Model& model);

}  // namespace rondel::onnx
