// Rewrites of the graph, one a file. Each keeps the graph's inputs, outputs and meaning.
#pragma once

#include "jit/graph/graph.h"
#include "jit/kernel/schedules/machine.h"

namespace rondel {

// Merges equal nodes, and folds constants and views. It never changes a special value.
Graph Simplify(const Graph& graph);

// Finds attention, norms and GELU that are spelled out in small ops, by the four passes below. They
// need a simplified graph, and change results by rounding alone.
Graph RecognizeComposites(const Graph& graph);
// To kAttention, unless something else needs the scores or the weights.
Graph RecognizeAttention(const Graph& graph);
// Has attention broadcast the keys and values that were repeated for several heads of queries.
Graph GroupRepeatedHeads(const Graph& graph);
// These two give the formulas of the ops.
Graph RecognizeNorms(const Graph& graph);
Graph RecognizeGelu(const Graph& graph);

// To matrix products around a softmax, unless there is a kernel for the whole.
Graph LowerAttention(const Graph& graph);

// To kWinogradConv, for those convolutions on a CPU that it makes quicker.
Graph LowerToWinograd(const Graph& graph, const Machine& machine);

// To matrix products over windows, channels last.
Graph LowerConvolutions(const Graph& graph);

// To kPackedMatMul or kTiledMatMul, or to a sum of products where those would not pay.
Graph LowerMatMuls(const Graph& graph, const Machine& machine);

// A GPU writes all the elements of a scatter at once, so this drops those that a later one
// replaces.
Graph LowerGpuScatters(const Graph& graph);

// To a series of merges.
Graph LowerGpuSorts(const Graph& graph);

// Fills a concatenation of many pieces one piece at a time, since inlined it would try each.
Graph LowerLongConcats(const Graph& graph);

// Gives a long reduction with few results two stages, so that threads can share it.
Graph SplitLongReductions(const Graph& graph);

// Moves the permutations of matrix products past the work that follows them. That work can then be
// an epilogue, and a convolutional network stays channels last.
Graph SinkPermutes(const Graph& graph);

}  // namespace rondel
