#include "jit/user_kernel/independence.h"

#include <optional>
#include <vector>

#include "absl/algorithm/container.h"
#include "jit/kernel/schedules/indexing.h"

namespace rondel::user_kernel {
namespace {

using Touches = std::vector<const Touch*>;

Touches TouchesOf(absl::Span<const Touch> touches, absl::Span<const int> memories) {
  Touches chosen;
  for (const Touch& touch : touches) {
    if (absl::c_linear_search(memories, touch.memory)) chosen.push_back(&touch);
  }
  return chosen;
}

// Whether some axis of the memory is cut into equal slabs, one for each index along the grid's.
bool Separates(const Grid::Axis& along, const Touches& touches, const Grid& grid) {
  const Atom* step = along.step.AsSymbol();
  if (step == nullptr || touches.empty()) return true;
  for (size_t axis = 0; axis < touches.front()->reaches.size(); ++axis) {
    const std::optional<Dim> slab = kernel::StrideOf(touches.front()->reaches[axis].first, *step);
    if (!slab || MentionsInner(*slab)) continue;
    const auto stays_inside = [&](const Touch* touch) {
      const auto& [first, last] = touch->reaches[axis];
      return grid.Holds(first - along.step * *slab) &&
             grid.Holds((along.step + 1) * *slab - 1 - last);
    };
    if (absl::c_all_of(touches, stays_inside)) return true;
  }
  return false;
}

}  // namespace

void FindParallelAxes(const KernelCall& call, absl::Span<const Touch> touches, Grid& grid) {
  if (absl::c_any_of(touches, [&](const Touch& touch) { return call.IsScratch(touch.memory); })) {
    return;
  }
  for (Grid::Axis& axis : grid.axes) {
    axis.is_parallel |= absl::c_all_of(call.results(), [&](const Graph::Output& result) {
      return Separates(axis, TouchesOf(touches, {result.value->id}), grid);
    });
  }
}

bool MayShare(int input, int result, absl::Span<const Touch> touches, const Grid& grid) {
  const Touches both = TouchesOf(touches, {input, result});
  bool has_written = false;
  bool is_read_in_loop = false;
  for (const Touch* touch : both) {
    if (touch->memory == input && has_written) return false;
    is_read_in_loop |= touch->memory == input && touch->is_in_loop;
    if (touch->writes && touch->is_in_loop && is_read_in_loop) return false;
    has_written |= touch->writes;
  }
  return absl::c_all_of(grid.axes,
                        [&](const Grid::Axis& axis) { return Separates(axis, both, grid); });
}

}  // namespace rondel::user_kernel
