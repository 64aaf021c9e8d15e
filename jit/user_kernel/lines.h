// Finds the integers that are linear in their own index, as those of most accesses are.
#pragma once

#include <optional>
#include <vector>

#include "jit/user_kernel/routine_writer.h"

namespace rondel::user_kernel {

// The element at an index is `start` plus each part of the index times its stride.
struct Line {
  Dim start = 0;
  std::vector<Dim> strides;
};

Line operator+(Line a, const Line& b);
Line operator*(Line line, const Dim& factor);

// Of integers that broadcast to the shape. Each stride has a known sign, and no span can wrap.
// Scalars that are not polynomials become symbols, which adds statements.
std::optional<Line> LineOf(RoutineWriter& writer, const Value& integers, const Shape& shape);
Dim DimOf(RoutineWriter& writer, const Value& scalar);

// The first and last integers in order of size, if the shape is not empty.
struct Reach {
  Dim first;
  Dim last;
};
Reach ReachOf(const Line& line, const Shape& shape);

// The elements of `x` at the line's positions.
Value Pick(const Value& x, const Line& line, const Shape& shape);
// The line's own elements.
Value ValuesOf(const Line& line, const Shape& shape);

}  // namespace rondel::user_kernel
