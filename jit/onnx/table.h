// Every operator that the importer has.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "jit/onnx/item.h"
#include "jit/onnx/operator.h"

namespace rondel::onnx {

class NodeImport;

// An operator that needs more than a NodeContext gives: sequences, subgraphs, or what is known of
// the sizes. The fields are those of an Operator.
struct StructureOperator {
  const char* name;
  int since;
  int required_inputs;
  absl::StatusOr<Items> (*function)(NodeImport&);
  const char* note = "";
};

// It has one function or the other.
struct Row : Operator {
  absl::StatusOr<Items> (*structure_function)(NodeImport&) = nullptr;
};

// In order of name, and then of version.
absl::Span<const Row> Rows();

// An UnsupportedError gives the reason alone.
absl::StatusOr<const Row*> FindRow(absl::string_view op, absl::string_view domain, int opset);

}  // namespace rondel::onnx
