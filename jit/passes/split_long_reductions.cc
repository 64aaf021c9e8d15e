#include "jit/graph/build.h"
#include "jit/passes/lower.h"
#include "jit/passes/passes.h"

namespace rondel {
namespace {

constexpr int64_t kMaxResults = 8;
constexpr int64_t kMinLength = 1 << 17;
// Fixed, so that the result does not depend on the number of threads.
constexpr int64_t kChunk = 1 << 13;

}  // namespace

Graph SplitLongReductions(const Graph& graph) {
  return Lower(graph, Opcode::kReduce, [](const Node& node, absl::Span<const Value> operands) {
    const Value& x = operands[0];
    const TensorType& type = node.type();
    const Dim results = ElementCount(type.shape);
    const Dim length = ElementCount(absl::MakeSpan(x.shape()).subspan(type.rank()));
    const bool is_trailing = node.ints().front() == type.rank();
    if (!is_trailing || results.Bounds().max > kMaxResults || length.Bounds().min < kMinLength) {
      return Value();
    }
    const ScalarOp op = node.operation().scalar_op;
    const Value rows = build::Reshape(x, {results, length});
    const Dim chunks = FloorDiv(length, kChunk);
    const Dim whole = chunks * kChunk;
    const Value parts =
        build::Reshape(build::SliceAxis(rows, 1, 0, whole), {results, chunks, kChunk});
    Value total = build::Reduce(op, build::Reduce(op, parts, {2}), {1});
    if (whole != length) {
      const Value rest = build::SliceAxis(rows, 1, whole, Mod(length, kChunk));
      total = build::Map(op, total, build::Reduce(op, rest, {1}));
    }
    return build::Reshape(total, type.shape);
  });
}

}  // namespace rondel
