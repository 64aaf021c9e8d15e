// Loop variables, and the arithmetic that takes one tensor's index to another's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "jit/graph/node.h"
#include "runtime/shape.h"

namespace rondel::kernel {

// One expression for each axis.
using Index = std::vector<Dim>;

// A new loop variable for each axis, named from `prefix`. An axis of size 1 gets the constant 0.
Index IndexOver(absl::Span<const Dim> shape, absl::string_view prefix);

// The element's number in row-major order.
Dim PositionOf(absl::Span<const Dim> index, absl::Span<const Dim> shape);

// The index of the same position in another shape. It divides only among axes that merge or split.
Index ReshapeIndex(absl::Span<const Dim> index, absl::Span<const Dim> from,
                   absl::Span<const Dim> to);

// The index that an operand of this shape is read at, when it broadcasts.
Index BroadcastIndex(absl::Span<const Dim> index, absl::Span<const Dim> operand);

// The index of a view's operand.
Index SourceIndex(const Node& view, const Index& index);

// How much `dim` grows with each step of the variable, if that is the same for every step.
std::optional<Dim> StrideOf(const Dim& dim, const Atom& variable);

// A size for judging costs, with each symbol at a middling value.
double TypicalValue(const Dim& dim);

std::vector<Dim> Joined(absl::Span<const Dim> first, absl::Span<const Dim> second);

}  // namespace rondel::kernel
