// The symbols that get their values while a kernel runs, and what can be proved with them.
#pragma once

#include <vector>

#include "absl/strings/string_view.h"
#include "jit/graph/user_kernel.h"

namespace rondel::user_kernel {

Dim InnerSymbol(absl::string_view role, int number, Interval bounds);
bool IsInner(const Atom& symbol);
bool MentionsInner(const Dim& dim);

// Of an integer or a bool, as an int64.
Interval RangeOf(DType dtype);

// Whether it is so far from the ends of int64 that it cannot have wrapped. Dims are computed modulo
// 2^64, as the user's integers are, but only a tame one may be reasoned about.
bool IsTame(const Dim& dim);

class Grid {
 public:
  struct Axis {
    // A symbol, or 0 if there is no other step.
    Dim step;
    // A symbol if an operand gives it.
    Dim size;
    // Negative if none does.
    int operand;
    bool is_parallel;
  };

  explicit Grid(const KernelCall& call);

  // Whether it is certainly not negative, at any step.
  bool Holds(const Dim& slack) const;

  std::vector<Axis> axes;
};

}  // namespace rondel::user_kernel
