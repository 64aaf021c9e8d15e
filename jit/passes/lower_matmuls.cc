#include <utility>
#include <vector>

#include "jit/graph/build.h"
#include "jit/graph/widening.h"
#include "jit/passes/lower.h"
#include "jit/passes/panels.h"
#include "jit/passes/passes.h"

namespace rondel {
namespace {

// Packing reads the right operand once, and so does a product with this few rows.
constexpr int64_t kMaxUnpackedRows = 2;
// A GPU's tile would be mostly padding with this few rows or columns.
constexpr int64_t kMaxUntiledSide = 4;

Value SumOfProducts(const Value& a, const Value& b) {
  const Value products =
      build::Unsqueeze(a, a.rank() - 1) * build::Unsqueeze(build::Transpose(b), b.rank() - 2);
  return build::Reduce(ScalarOp::kAdd, products, {products.rank() - 1});
}

// The 16-bit floats that `x` is widened from, or null.
Value Unwidened(const Value& x) {
  if (IsWidening(*x.node())) return x->operand(0);
  const Value source = IsView(x->opcode()) ? Unwidened(x->operand(0)) : Value();
  if (!source) return {};
  Operation view = x->operation();
  view.type.dtype = source.dtype();
  return Value(std::move(view), {source});
}

Value ProductForCpu(const TensorType& type, const Value& a, const Value& b, bool is_weight,
                    const Machine& machine) {
  const bool packs_for_little = !is_weight && a.dim(-2).Bounds().max <= kMaxUnpackedRows;
  if (!IsFloat(type.dtype) || b.dim(-1).Bounds().max <= 1 || packs_for_little)
    return SumOfProducts(a, b);
  return Value({Opcode::kPackedMatMul, type}, {a, Pack(b, machine)});
}

Value ProductForGpu(const TensorType& type, const Value& a, const Value& b, bool is_weight) {
  const Value narrow_a = Unwidened(a);
  const Value narrow_b = Unwidened(b);
  if (!IsFloat(type.dtype) || b.dim(-1).Bounds().max <= kMaxUntiledSide) return SumOfProducts(a, b);
  if (a.dim(-2).Bounds().max <= kMaxUntiledSide) {
    if (!is_weight) return SumOfProducts(a, b);
    // Each team of threads then streams one contiguous row.
    const Value rows = build::Barrier(build::Transpose(narrow_b ? narrow_b : b));
    return SumOfProducts(a, build::Widen(build::Transpose(rows)));
  }
  if (narrow_a && narrow_b && narrow_a.dtype() == narrow_b.dtype()) {
    return Value({Opcode::kTiledMatMul, type}, {narrow_a, narrow_b});
  }
  return Value({Opcode::kTiledMatMul, type}, {a, b});
}

}  // namespace

Graph LowerMatMuls(const Graph& graph, const Machine& machine) {
  const std::vector<bool> depends_on_call = DependsOnCall(graph);
  const std::vector<Device> devices = DevicesOf(graph);
  return Lower(graph, Opcode::kMatMul, [&](const Node& node, absl::Span<const Value> operands) {
    Value a = operands[0];
    Value b = operands[1];
    TensorType type = node.type();
    // With one right matrix, the whole batch is just more rows.
    if (ElementCount(absl::MakeSpan(b.shape()).first(b.rank() - 2)) == 1) {
      a = build::Reshape(a,
                         {ElementCount(absl::MakeSpan(a.shape()).first(a.rank() - 1)), a.dim(-1)});
      b = build::Reshape(b, {b.dim(-2), b.dim(-1)});
      type.shape = {a.dim(0), b.dim(1)};
    }
    const bool is_weight = !depends_on_call[node.operand(1)->id];
    const Value product = IsGpu(devices[node.id]) ? ProductForGpu(type, a, b, is_weight)
                                                  : ProductForCpu(type, a, b, is_weight, machine);
    return build::Reshape(product, node.type().shape);
  });
}

}  // namespace rondel
