// Checks the rules of node.h. A graph that breaks one is a bug in Rondel, so each failure is an
// InternalError. Dims are at fault only when no value of their symbols could make them right.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "jit/graph/graph.h"

namespace rondel {

struct KernelCall;
// What user_kernel.h asks of a body as a whole, which no one node shows.
absl::Status VerifyKernelBody(const KernelCall& call);
// No node but those inside a kernel is one that only a kernel's body may have.
absl::Status VerifyOutsideKernels(const Graph& graph);

absl::Status Verify(const Graph& graph);

// These do not look inside regions. They add to `doubts` each dim that must not be negative, and
// that the bounds of its symbols allow to be.
absl::Status Verify(const Operation& operation, absl::Span<const TensorType> operands,
                    std::vector<Dim>* doubts = nullptr);
absl::Status VerifyOn(const Operation& operation, absl::Span<const Value> operands,
                      std::vector<Dim>* doubts = nullptr);
absl::Status VerifyOutput(const Graph::Output& output, absl::Span<const Graph::Input> inputs,
                          std::vector<Dim>* doubts = nullptr);

// An InternalError that names the node, its type and its operands' types, then gives the fault.
absl::Status BlameNode(const Node& node, const absl::Status& fault);

}  // namespace rondel
