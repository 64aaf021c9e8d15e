// Lowers loads and stores. Linear indices cost a few scalar tests, or none, and become views.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jit/graph/user_kernel.h"
#include "jit/user_kernel/lines.h"
#include "jit/user_kernel/routine_writer.h"
#include "jit/user_kernel/symbols.h"

namespace rondel::user_kernel {

// A kAddress with its operands.
struct Reference {
  const Address& address;
  // For messages, such as "add: x_ref".
  std::string name;
  int area;
  std::vector<Value> block_index;
  std::vector<Value> indices;
  // Null if there is none, here and below.
  Value mask;
};

// The elements that an access touches, all of which are in range.
struct Target {
  int area;
  // Of the whole area, as one axis.
  TensorType memory;
  Shape shape;
  // A position is the sum of these two.
  Line line;
  Value from_data = {};
  Value mask = {};
  // If set, the mask is all true unless one of these is negative.
  std::optional<std::vector<Dim>> mask_slacks = {};
  bool is_unique = false;
  // Along each axis of the memory, the indices that it stays between.
  std::vector<Reach> reaches = {};
};

// Adds the checks of bounds that cannot be proved.
Target Resolve(RoutineWriter& writer, const Grid& grid, const Reference& reference);

Value Load(RoutineWriter& writer, const Target& source);
void Store(RoutineWriter& writer, const Target& destination, const Value& values);

}  // namespace rondel::user_kernel
