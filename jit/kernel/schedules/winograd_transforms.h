// Winograd's transforms along one axis, at the points of jit/graph/winograd.h. Opposite points
// share the even and the odd part of each sum.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "jit/kernel/builder.h"

namespace rondel::kernel {

// From as many pixels as there are points, to a value for each point.
std::vector<loop::Reg> ToPoints(absl::Span<const loop::Reg> pixels);
// From the products at the points, to two fewer pixels of the result.
std::vector<loop::Reg> FromPoints(absl::Span<const loop::Reg> products);

}  // namespace rondel::kernel
