#include "jit/graph/build.h"
#include "jit/passes/lower.h"
#include "jit/passes/passes.h"

namespace rondel {
namespace {

constexpr size_t kMaxInlinedPieces = 4;

}  // namespace

Graph LowerLongConcats(const Graph& graph) {
  return Lower(graph, Opcode::kConcat, [](const Node& node, absl::Span<const Value> pieces) {
    if (pieces.size() <= kMaxInlinedPieces) return Value();
    const int axis = static_cast<int>(node.ints()[0]);
    const Value positions = build::Iota(node.type().shape);
    Value whole({Opcode::kUninitialized, node.type()}, {});
    Dim start = 0;
    for (const Value& piece : pieces) {
      const Dim& size = piece.dim(axis);
      whole = build::Scatter(whole, build::SliceAxis(positions, axis, start, size), piece,
                             /*unique=*/true);
      start = start + size;
    }
    return whole;
  });
}

}  // namespace rondel
