// The operators that work element by element.

#include "jit/onnx/numeric/operators.h"

namespace rondel::onnx {
namespace {

Outputs Add(NodeContext& n) { return n.Apply("add", {n.input(0), n.input(1)}); }

constexpr Operator kOperators[] = {
    {"Add", 7, 2, Add},
};

}  // namespace

absl::Span<const Operator> ElementwiseOperators() { return kOperators; }

}  // namespace rondel::onnx
