#include "jit/check/grid_order.h"

#include <numeric>
#include <random>

namespace rondel::check {

GridOrder::GridOrder(absl::Span<const GridAxis> grid, absl::Span<const int64_t> sizes,
                     std::optional<int64_t> seed) {
  std::mt19937_64 random(seed.value_or(0));
  for (size_t i = 0; i < grid.size(); ++i) {
    Axis& axis = axes_.emplace_back(Axis{.size = sizes[i], .is_parallel = grid[i].is_parallel});
    if (!seed || !axis.is_parallel) continue;
    axis.first = static_cast<int64_t>(random() % axis.size);
    axis.stride = static_cast<int64_t>(random() % axis.size);
    while (std::gcd(axis.stride, axis.size) != 1) ++axis.stride;
  }
}

std::vector<int64_t> GridOrder::IndexOfStep(uint64_t number) const {
  std::vector<int64_t> index(axes_.size());
  for (const bool is_parallel : {false, true}) {
    for (size_t i = axes_.size(); i-- > 0;) {
      if (axes_[i].is_parallel != is_parallel) continue;
      index[i] = axes_[i].IndexAt(static_cast<int64_t>(number % axes_[i].size));
      number /= axes_[i].size;
    }
  }
  return index;
}

bool GridOrder::NextStepOfStrand() { return Advance(/*is_parallel=*/false); }

bool GridOrder::NextStrand() {
  // The steps that a strand was stopped short of count too.
  uint64_t weight = 1;
  for (size_t i = axes_.size(); i-- > 0;) {
    Axis& axis = axes_[i];
    if (axis.is_parallel) continue;
    number_ += (axis.size - 1 - axis.turn) * weight;
    weight *= axis.size;
    axis.turn = 0;
  }
  return Advance(/*is_parallel=*/true);
}

bool GridOrder::Advance(bool is_parallel) {
  for (size_t i = axes_.size(); i-- > 0;) {
    if (axes_[i].is_parallel != is_parallel || axes_[i].turn + 1 == axes_[i].size) continue;
    ++axes_[i].turn;
    for (size_t later = i + 1; later < axes_.size(); ++later) {
      if (axes_[later].is_parallel == is_parallel) axes_[later].turn = 0;
    }
    ++number_;
    return true;
  }
  return false;
}

}  // namespace rondel::check
