#include "jit/passes/panels.h"

#include <algorithm>
#include <limits>

#include "absl/algorithm/container.h"
#include "jit/graph/build.h"

namespace rondel {
namespace {

constexpr int64_t kTypicalColumns = 256;

// The width whose register tile takes the fewest cycles, padding included.
int64_t PanelWidth(const Dim& columns, DType dtype, const Machine& machine) {
  const int64_t count =
      columns.is_constant() ? columns.constant() : std::min(columns.Bounds().max, kTypicalColumns);
  int64_t best_width = 0;
  double best_cost = std::numeric_limits<double>::infinity();
  for (const int vectors : {4, 2, 3, 1}) {
    const int64_t width = int64_t{vectors} * machine.LanesOf(dtype);
    const int rows = RowsPerRegisterTile(machine, vectors);
    // In tenths of a cycle: two multiply-adds a cycle, and a little for each load.
    const int step = 5 * rows * vectors + rows + 2 * vectors;
    const double cost = static_cast<double>(CeilDiv(count, width).constant()) * step / rows;
    if (cost < best_cost) {
      best_cost = cost;
      best_width = width;
    }
  }
  return best_width;
}

}  // namespace

std::vector<bool> DependsOnCall(const Graph& graph) {
  std::vector<bool> depends(graph.size());
  for (const Value& value : graph.nodes()) {
    depends[value->id] =
        value->opcode() == Opcode::kParameter
            ? !graph.inputs()[value->id].is_weight
            : absl::c_any_of(value->operands(), [&](const Value& x) { return depends[x->id]; });
  }
  return depends;
}

Value Pack(const Value& b, const Machine& machine) {
  const int64_t width = PanelWidth(b.dim(-1), b.dtype(), machine);
  const Dim panels = CeilDiv(b.dim(-1), width);
  Shape after(b.rank());
  after.back() = panels * width - b.dim(-1);
  Shape split = b.shape();
  split.back() = panels;
  split.emplace_back(width);
  const Value padded = build::Pad(b, build::Number(b.dtype(), 0), Shape(b.rank()), after);
  return build::MoveAxis(build::Reshape(padded, split), b.rank() - 1, b.rank() - 2);
}

}  // namespace rondel
