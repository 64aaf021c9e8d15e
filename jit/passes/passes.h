// Rewrites of the graph, one a file. Each keeps the graph's inputs, outputs and meaning.
#pragma once

#include "jit/graph/graph.h"
#include "jit/kernel/schedules/machine.h"

namespace rondel {

// Merges equal nodes, and folds constants and views. It never changes a special value.
Graph Simplify(const Graph& graph);

// To matrix products around a softmax.
Graph LowerAttention(const Graph& graph);

// To matrix products over windows, channels last.
Graph LowerConvolutions(const Graph& graph);

// To kPackedMatMul, or to a sum of products where packing would not pay.
Graph LowerMatMuls(const Graph& graph, const Machine& machine);

// Fills a concatenation of many pieces one piece at a time, since inlined it would try each.
Graph LowerLongConcats(const Graph& graph);

// Gives a long reduction with few results two stages, so that threads can share it.
Graph SplitLongReductions(const Graph& graph);

// Moves the permutations of matrix products past the work that follows them. That work can then be
// an epilogue, and a convolutional network stays channels last.
Graph SinkPermutes(const Graph& graph);

}  // namespace rondel
