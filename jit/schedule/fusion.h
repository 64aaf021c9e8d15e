// Gathers roots into kernels.
#pragma once

#include <limits>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "jit/graph/graph.h"
#include "jit/kernel/schedules/plan.h"
#include "jit/schedule/roots.h"

namespace rondel {

struct Group {
  static constexpr int kAnywhere = std::numeric_limits<int>::max();

  kernel::Plan plan;
  bool is_prepared = false;
  // For each root that it reads, but for a scatter's base: the last pass that does, if every read
  // is at the reader's own position, and else kAnywhere.
  absl::flat_hash_map<const Node*, int> reads = {};
};

// The groups in the order in which they run, the prepared ones first. Marks the roots that leave
// their group as stored.
//
// A root joins the latest group that it depends on, which can make no cycle; or else the latest
// that reads the same memory.
std::vector<Group> Fuse(const Graph& graph, Roots& roots);

}  // namespace rondel
