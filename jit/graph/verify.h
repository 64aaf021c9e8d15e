// Checks the rules of node.h. A graph that breaks one is a bug in Rondel, so each failure is an
// InternalError. Dims are at fault only when no value of their symbols could make them right.
#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "jit/graph/graph.h"

namespace rondel {

absl::Status Verify(const Graph& graph);

absl::Status Verify(const Operation& operation, absl::Span<const TensorType> operands);

// An InternalError that names the node, its type and its operands' types, then gives the fault.
absl::Status BlameNode(const Node& node, const absl::Status& fault);

}  // namespace rondel
