// The order in which the machine takes a grid's steps. A strand is the steps that share their
// parallel indices. Nothing orders two strands, so each may run to its end before the next begins.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "jit/graph/user_kernel.h"

namespace rondel::check {

class GridOrder {
 public:
  // No size is zero. A seed shuffles each parallel axis.
  GridOrder(absl::Span<const GridAxis> grid, absl::Span<const int64_t> sizes,
            std::optional<int64_t> seed);

  // How many steps came before the current one.
  uint64_t number() const { return number_; }
  int64_t index(int axis) const { return axes_[axis].IndexAt(axes_[axis].turn); }
  std::vector<int64_t> IndexOfStep(uint64_t number) const;

  // Each gives false if there is no other.
  bool NextStepOfStrand();
  bool NextStrand();

 private:
  struct Axis {
    int64_t IndexAt(int64_t at) const { return is_parallel ? (first + at * stride) % size : at; }

    int64_t size = 1;
    bool is_parallel = false;
    int64_t first = 0;
    int64_t stride = 1;
    int64_t turn = 0;
  };

  bool Advance(bool is_parallel);

  std::vector<Axis> axes_;
  uint64_t number_ = 0;
};

}  // namespace rondel::check
