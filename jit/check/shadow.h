// What has touched each element of one memory. It keeps ranges, so its size follows the accesses'.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "absl/container/btree_map.h"
#include "absl/functional/function_ref.h"
#include "jit/check/footprint.h"

namespace rondel::check {

// Names an access and its grid step. Those of later steps are larger.
using Stamp = uint64_t;

struct Touch {
  friend bool operator==(const Touch&, const Touch&) = default;

  int64_t position;
  Stamp stamp;
};

// The first access to each element.
class History {
 public:
  void Add(const Footprint& footprint, Stamp stamp);
  void Clear() { ranges_.clear(); }

  std::optional<Touch> FindBefore(const Footprint& footprint, Stamp limit) const;
  // Visits the ranges of the footprint that nothing has touched.
  void ForEachGap(const Footprint& footprint,
                  absl::FunctionRef<void(int64_t begin, int64_t end)> visit) const;

 private:
  struct Range {
    int64_t begin;
    Stamp stamp;
  };

  void FillGap(int64_t begin, int64_t end, Stamp stamp);

  // By their ends. None overlap.
  absl::btree_map<int64_t, Range> ranges_;
};

// The elements that unfinished copies are using.
class Claims {
 public:
  void Add(const Footprint& footprint, uint64_t copy, Stamp stamp);
  void Remove(const Footprint& footprint, uint64_t copy);
  void Clear() { *this = {}; }

  std::optional<Touch> Find(const Footprint& footprint) const;

 private:
  // By begin, end and copy.
  absl::btree_map<std::tuple<int64_t, int64_t, uint64_t>, Stamp> ranges_;
  // No range is longer.
  int64_t longest_ = 0;
};

}  // namespace rondel::check
