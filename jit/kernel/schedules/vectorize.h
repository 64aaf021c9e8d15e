// A cost model for the choice of the loop that becomes a vector.
#pragma once

#include <vector>

#include "jit/kernel/schedules/sweep.h"

namespace rondel::kernel {

// Whether the formula's value changes with the variable.
bool DependsOn(const Formulas& formulas, int id, const Atom& variable);
// The same for each formula.
std::vector<bool> WhichDependOn(const Formulas& formulas, const Atom& variable);

// Whether it is an access that is contiguous along `other`, and takes long strides along `loop`.
bool Transposes(const Formula& formula, const Loop& loop, const Loop& other);
// Whether the sweep has such an access.
bool Transposes(const Sweep& sweep, const Loop& loop, const Loop& other);

// The lanes of as many vectors as are worth computing side by side, if they divide the extent.
int InterleavedLanes(const Formulas& formulas, const Dim& extent, int native);

// How many lanes the sweep gets along a loop: a power of two. Where each step waits for the one
// before, it is several registers, whose chains overlap.
int LanesFor(const Sweep& sweep, const Loop& loop, const Machine& machine);

// The cost of one point of the sweep, with vectors along the loop; or with none, if it is null.
double CostPerPoint(const Sweep& sweep, const Loop* loop, const Machine& machine);

}  // namespace rondel::kernel
