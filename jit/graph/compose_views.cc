#include "jit/graph/compose_views.h"

namespace rondel {

std::optional<Operation> ComposeViews(const Operation& first, const Operation& second) {
  if (first.opcode != second.opcode) return std::nullopt;
  Operation both = second;
  switch (second.opcode) {
    case Opcode::kReshape:
    case Opcode::kBroadcast:
      return both;
    case Opcode::kPermute:
      for (int64_t& axis : both.ints) axis = first.ints[axis];
      return both;
    case Opcode::kSlice:
      for (size_t axis = 0; axis < both.ints.size(); ++axis) {
        both.dims[axis] = first.dims[axis] + second.dims[axis] * first.ints[axis];
        if (__builtin_mul_overflow(first.ints[axis], second.ints[axis], &both.ints[axis])) {
          return std::nullopt;
        }
      }
      return both;
    default:
      return std::nullopt;
  }
}

}  // namespace rondel
