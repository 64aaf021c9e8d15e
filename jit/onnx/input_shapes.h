#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "jit/onnx/file/model.h"
#include "jit/onnx/host/size_facts.h"

namespace rondel::onnx {

// The caller's bounds for a dynamic axis, by its name in the file or its symbol's.
using NamedBounds = std::pair<std::string, Interval>;

// The shapes of a model's inputs, with a symbol for each name of a dynamic axis.
//
// A name that is no identifier becomes one: "past + 1" gives `past_plus_1`. An axis with no name,
// or one that the caller singles out, is called after its input and its number, as `mask_1` is.
struct InputShapes {
  static absl::StatusOr<InputShapes> Of(const Model& model, absl::Span<const NamedBounds> bounds);

  std::vector<Shape> shapes;
  // They hold the symbols, and nothing else yet.
  SizeFacts facts;
};

}  // namespace rondel::onnx
