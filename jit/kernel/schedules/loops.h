// Reshapes a loop nest to suit the formulas inside it. The points are visited in the same order.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "jit/kernel/schedules/formulas.h"

namespace rondel::kernel {

struct Loop {
  // A variable, or the constant 0 if the loop runs at most once.
  Dim variable;
  Dim extent;
};

// Outermost first.
using Loops = std::vector<Loop>;

inline Loop LoopOver(const char* name, const Dim& extent) {
  return {Dim::Index(name, extent), extent};
}

Loops LoopsOver(const Index& index, absl::Span<const Dim> shape);
Dim TripCount(absl::Span<const Loop> loops);
// The number of the current trip.
Dim TripNumber(absl::Span<const Loop> loops);

// Splits the loops whose variables the formulas divide, then merges neighbours that they only use
// together. Afterwards loads are strided wherever they can be, and loops as long as they can be.
void FitLoops(Loops& loops, absl::Span<Formulas* const> users);

}  // namespace rondel::kernel
