// The way into the ONNX importer.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "jit/onnx/input_shapes.h"
#include "jit/onnx/survey.h"
#include "runtime/program/load.h"
#include "runtime/program/program_family.h"

namespace rondel::onnx {

// A family, if the values of inputs decide shapes.
using Loaded = std::variant<std::shared_ptr<Program>, std::shared_ptr<ProgramFamily>>;

absl::StatusOr<Loaded> LoadFile(const std::string& path, const LoadOptions& options,
                                absl::Span<const NamedBounds> bounds);
absl::StatusOr<Loaded> LoadBytes(absl::string_view bytes, const LoadOptions& options,
                                 absl::Span<const NamedBounds> bounds);

// Reads no weights.
absl::StatusOr<std::vector<MissingOperator>> SurveyFile(const std::string& path);

}  // namespace rondel::onnx
