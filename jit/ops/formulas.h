// Pieces of graph that several families of ops share. Like those of build.h, they cannot fail.
#pragma once

#include <cstdint>
#include <vector>

#include "jit/graph/build.h"

namespace rondel::ops {

// A scalar.
Value FromDim(const Dim& dim, DType dtype = DType::kInt64);

Value Larger(const Value& a, const Value& b);
Value Smaller(const Value& a, const Value& b);
Value IsNonzero(const Value& x);
Value IsNan(const Value& x);

Value Rectified(const Value& x);
// The sigmoid and the softplus of floats. Neither overflows on the way.
Value Logistic(const Value& x);
Value SmoothlyRectified(const Value& x);

Value Flatten(const Value& x);
// Appends axes of size 1, so that x broadcasts along the last `count` axes of something else.
Value WithTrailingAxes(const Value& x, int count);
// Pads one axis with a scalar.
Value PadAxis(const Value& x, const Value& fill, int axis, const Dim& before, const Dim& after);

// 0, 1, ... along one axis, in a shape that broadcasts to x's.
Value IndicesAlong(const Value& x, int axis);
// [rows, columns]: how far each element is above the main diagonal.
Value DiagonalNumbers(const Dim& rows, const Dim& columns);

// For each line of x along an axis, the elements at that line's indices, which are in range. The
// other axes of x and of the indices broadcast together.
Value GatherAlong(const Value& x, const Value& indices, int axis);

// The axes are sorted.
Value MeanOver(const Value& x, const std::vector<int64_t>& axes, bool keep_axes);

// int64s that order as the elements do, with NaN above everything else and -0 equal to 0.
Value SortKeys(const Value& x);

// For each key of [..., m], how many of its row's sorted keys [..., n] are below it, or with
// `count_equal`, not above it.
Value CountBelow(const Value& sorted, const Value& keys, bool count_equal);

}  // namespace rondel::ops
