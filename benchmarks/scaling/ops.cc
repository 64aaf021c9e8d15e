// Measures how the time and memory to trace and to compile grow with the number of ops, for several
// shapes of graph. Arguments choose shapes by name. See docs/benchmarks.md.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "benchmarks/scaling/meters.h"
#include "rondel.h"
#include "rondel_ops.h"

namespace {

constexpr int kWidth = 16;
constexpr std::array kOpCounts = {1'000, 10'000, 100'000};

using Tensors = std::vector<rd_tensor>;

// Each records about `ops` ops on a vector of ones.
struct Graph {
  const char* name;
  Tensors (*record)(rd_scope s, rd_tensor x, const Tensors& weights, int ops);
  // Every element of its last result.
  float (*expected)(int ops);
  bool has_weights = false;
};

rd_tensor Realized(rd_scope s, rd_tensor x) {
  rd_realize(s, x);
  return x;
}

Tensors Steps(rd_scope s, rd_tensor x, int count) {
  Tensors values = {x};
  while (std::ssize(values) <= count) values.push_back(Realized(s, rd_add(s, values.back(), x)));
  return values;
}

constexpr std::array<Graph, 10> kGraphs = {{
    {"chain",
     [](rd_scope s, rd_tensor x, const Tensors&, int ops) {
       rd_tensor sum = x;
       for (int i = 0; i < ops; ++i) sum = rd_add(s, sum, x);
       return Tensors{sum};
     },
     [](int ops) { return ops + 1.0F; }},
    {"realized",
     [](rd_scope s, rd_tensor x, const Tensors&, int ops) {
       return Tensors{Steps(s, x, ops / 2).back()};
     },
     [](int ops) { return ops / 2.0F + 1; }},
    {"live_together",
     [](rd_scope s, rd_tensor x, const Tensors&, int ops) {
       const Tensors values = Steps(s, x, ops / 4);
       rd_tensor least = values.back();
       for (int i = ops / 4; i-- > 0;) least = Realized(s, rd_minimum(s, least, values[i]));
       return Tensors{least};
     },
     [](int) { return 1.0F; }},
    {"skips",
     [](rd_scope s, rd_tensor x, const Tensors&, int ops) {
       constexpr int kReach = 100;
       Tensors values = Steps(s, x, kReach);
       while (std::ssize(values) < ops / 2) {
         values.push_back(Realized(s, rd_minimum(s, values.back(), *(values.end() - kReach))));
       }
       return Tensors{values.back()};
     },
     [](int) { return 2.0F; }},
    {"reductions",
     [](rd_scope s, rd_tensor x, const Tensors&, int ops) {
       for (int i = 0; i < ops; ++i) x = rd_softmax(s, x, -1);
       return Tensors{x};
     },
     [](int) { return 1.0F / kWidth; }},
    {"views",
     [](rd_scope s, rd_tensor x, const Tensors&, int ops) {
       for (int i = 0; i < ops; ++i) x = rd_flip(s, x, nullptr, 0);
       return Tensors{x};
     },
     [](int) { return 1.0F; }},
    {"gathers",
     [](rd_scope s, rd_tensor x, const Tensors&, int ops) {
       rd_tensor ids = rd_astype(s, x, RD_INT64, RD_NONE, RD_NONE);
       for (int i = 0; i < ops; ++i) ids = rd_take(s, ids, ids, 0);
       return Tensors{rd_astype(s, ids, RD_FLOAT32, RD_NONE, RD_NONE)};
     },
     [](int) { return 1.0F; }},
    {"outputs",
     [](rd_scope s, rd_tensor x, const Tensors&, int ops) {
       Tensors sums = {rd_add(s, x, x)};
       while (std::ssize(sums) < ops) sums.push_back(rd_add(s, sums.back(), x));
       return sums;
     },
     [](int ops) { return ops + 1.0F; }},
    {"weights",
     [](rd_scope s, rd_tensor x, const Tensors& weights, int) {
       for (const rd_tensor weight : weights) x = rd_add(s, x, weight);
       return Tensors{x};
     },
     [](int ops) { return ops + 1.0F; }, /*has_weights=*/true},
    {"writes",
     [](rd_scope s, rd_tensor x, const Tensors&, int ops) {
       const rd_tensor total = rd_clone(s, x);
       const std::array index = {rd_value_slice(), rd_value_of_int(1), rd_value_none(),
                                 rd_value_none()};
       const rd_tensor tail = rd_getitem(s, total, index.data(), index.size());
       const rd_tensor ones = rd_getitem(s, x, index.data(), index.size());
       for (int i = 0; i < ops / 2; ++i) rd_assign(s, tail, rd_add(s, tail, ones));
       return Tensors{tail};
     },
     [](int ops) { return ops / 2.0F + 1; }},
}};

constexpr rd_spec kSpec = {.dtype = RD_FLOAT32, .rank = 1, .shape = {kWidth}};

rd_tensor Ones(rd_scope s) {
  std::array<float, kWidth> ones;
  ones.fill(1);
  const rd_array array = {kSpec, ones.data(), sizeof(ones)};
  return rd_tensor_from_array(s, &array);
}

void ExitUnlessEqual(rd_scope s, rd_tensor result, float expected) {
  std::array<float, kWidth> elements = {};
  rd_tensor_read(s, result, elements.data(), sizeof(elements));
  rd_error error;
  if (rd_scope_take_error(s, &error) == RD_OK && elements[0] == expected) return;
  std::printf("\nexpected %g, got %g. %s\n", expected, elements[0], error.message);
  std::exit(EXIT_FAILURE);
}

struct Seconds {
  double trace;
  double compile;
  double first_call;
  double jit;
};

Seconds Measure(const Graph& graph, int ops) {
  const rd_scope s = rd_scope_create(0);
  const rd_tensor x = Ones(s);
  Tensors weights(graph.has_weights ? ops : 0);
  std::ranges::generate(weights, [&] { return Ones(s); });
  Seconds seconds;

  Stopwatch watch;
  rd_compile_begin(s, nullptr);
  for (const rd_tensor result : graph.record(s, rd_compile_input(s, "x", &kSpec), weights, ops)) {
    rd_compile_output(s, nullptr, result);
  }
  seconds.trace = watch.Lap();
  const rd_program program = rd_compile_end(s);
  seconds.compile = watch.Lap();
  rd_program_call(s, program, &x, 1);
  seconds.first_call = watch.Lap();
  ExitUnlessEqual(s, rd_result(s, rd_result_count(s) - 1), graph.expected(ops));
  rd_release(program);

  const rd_jit jit = rd_jit_create(nullptr, nullptr);
  watch.Lap();
  rd_jit_begin(s, jit, &x, 1);
  const Tensors results = graph.record(s, x, weights, ops);
  rd_jit_end(s, results.data(), std::ssize(results));
  seconds.jit = watch.Lap();
  ExitUnlessEqual(s, results.back(), graph.expected(ops));
  rd_release(jit);
  rd_release(s);
  return seconds;
}

}  // namespace

int main(int argc, char** argv) {
  setenv("RONDEL_CACHE_MB", "0", /*replace=*/1);
  const std::vector<std::string_view> chosen(argv + 1, argv + argc);
  std::puts("Microseconds and peak bytes for each op:\n");
  std::puts(
      "| Graph | Ops | Trace | Compile | First call | Jit | Bytes "
      "|\n|---|---|---|---|---|---|---|");
  for (const Graph& graph : kGraphs) {
    if (!chosen.empty() && std::ranges::count(chosen, graph.name) == 0) continue;
    for (const int ops : kOpCounts) {
      // This leaves the few distinct kernels in memory, or LLVM's time would hide the rest.
      if (ops != kOpCounts.back()) Measure(graph, ops);
      const PeakMemory peak;
      const Seconds seconds = Measure(graph, ops);
      const double scale = 1e6 / ops;
      std::printf("| %s | %d | %.2f | %.2f | %.2f | %.2f | %.0f |\n", graph.name, ops,
                  seconds.trace * scale, seconds.compile * scale, seconds.first_call * scale,
                  seconds.jit * scale, peak.Bytes() / ops);
      std::fflush(stdout);
    }
  }
  return EXIT_SUCCESS;
}
