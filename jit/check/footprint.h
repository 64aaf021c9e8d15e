// Works out which elements an access touches, and whether it stays in bounds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"

namespace rondel::check {

using Sizes = absl::InlinedVector<int64_t, 4>;

int64_t ProductOf(const Sizes& sizes);

// Elements that are neighbours both in the memory and in the access.
struct Run {
  int64_t position;
  int64_t offset;
  int64_t length;
};
// In the order of the access. It leaves out what is masked or past the memory's edge.
using Footprint = std::vector<Run>;

// A kAddress, with the values that it has now.
struct BoundAddress {
  // It broadcasts to the access. With no data, its element at each position is first + step times
  // that position.
  struct Array {
    Sizes shape = {};
    const std::byte* data = nullptr;
    int64_t first = 0;
    int64_t step = 0;
  };

  struct Axis {
    int64_t extent;
    int64_t block_size;
    int64_t block_index;
    Array indices;
  };

  Sizes shape;
  absl::InlinedVector<Axis, 3> axes = {};
  // Bools, if it has data.
  Array mask = {};
};

struct BadIndex {
  std::vector<int64_t> element;
  std::string explanation;
};

std::optional<BadIndex> FindFootprint(const BoundAddress& address, Footprint& footprint);

// Writes the array, whose elements have that many bytes, as it is when broadcast to the shape.
void Spread(const BoundAddress::Array& array, int bytes, const Sizes& shape, std::byte* out);
// Writes `count` copies of one element.
void Repeat(const std::byte* element, int bytes, int64_t count, std::byte* out);

}  // namespace rondel::check
