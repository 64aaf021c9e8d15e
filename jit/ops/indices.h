// Indices that are only known at run time.
#pragma once

#include "jit/ops/context.h"

namespace rondel::ops {

enum class Negatives { kWrap, kRefuse };

// Turns integers into int64 indices of an axis of this size. One that is out of range is an
// IndexError of the first read that depends on it.
absl::StatusOr<Value> CheckedIndices(Context& c, const Value& indices, const Dim& size,
                                     Negatives negatives = Negatives::kWrap);

// The positions of a mask's true elements. Computes the mask now, to count them.
absl::StatusOr<Value> TruePositions(Context& c, const Value& mask);

}  // namespace rondel::ops
