// Loops over bags, which is how PyTorch's exporters write EmbeddingBag.
//
// Each trip slices some rows between two offsets, and reduces them. No slice has a shape until the
// model runs, but the loop as a whole has one: it is a reduction of segments. So the body is run
// once, for all trips at a time, on values that stand for each bag's number or rows.
#pragma once

#include <optional>

#include "jit/onnx/node_import.h"
#include "jit/onnx/structure/loops.h"

namespace rondel::onnx {

// The loop's results. Nothing, having changed nothing, if it is not such a loop.
std::optional<Items> ReduceBags(NodeImport& n, const NodeImport::Subgraph& body,
                                const Iteration& loop);

}  // namespace rondel::onnx
