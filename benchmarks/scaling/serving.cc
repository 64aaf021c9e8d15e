// Measures how time and memory grow with the bytes of weights, and with the number of concurrent
// callers. See docs/benchmarks.md.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "benchmarks/scaling/meters.h"
#include "rondel.h"
#include "rondel_ops.h"

namespace {

void Require(bool holds, const char* message) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", message);
  std::exit(EXIT_FAILURE);
}

rd_array Over(std::vector<float>& elements, int64_t width) {
  return {{RD_FLOAT32, 0, 2, {std::ssize(elements) / width, width}},
          elements.data(),
          std::ssize(elements) * 4};
}

// Each layer averages its row, so ones give ones. Every layer has weights of its own.
struct Layers {
  rd_program Compile() const {
    const rd_scope scope = rd_scope_create(0);
    std::vector<float> elements(width * width, 1.0F / static_cast<float>(width));
    const rd_array matrix = Over(elements, width);
    std::vector<rd_tensor> weights(count);
    std::ranges::generate(weights, [&] { return rd_tensor_from_array(scope, &matrix); });
    const rd_spec spec = {RD_FLOAT32, 0, 2, {rows, width}};
    rd_compile_begin(scope, nullptr);
    rd_tensor x = rd_compile_input(scope, "x", &spec);
    for (const rd_tensor weight : weights) x = rd_relu(scope, rd_matmul(scope, x, weight));
    rd_compile_output(scope, nullptr, x);
    const rd_program program = rd_compile_end(scope);
    rd_error error;
    Require(rd_scope_take_error(scope, &error) == RD_OK, error.message);
    rd_release(scope);
    return program;
  }

  void Call(rd_program program, int times = 1) const {
    std::vector<float> ones(rows * width, 1);
    std::vector<float> result(ones.size());
    const rd_array input = Over(ones, width);
    rd_array output = Over(result, width);
    rd_error error;
    for (int i = 0; i < times; ++i) {
      Require(rd_program_run(program, &input, 1, &output, 1, &error) == RD_OK, error.message);
      Require(result == ones, "a wrong result");
    }
  }

  int count;
  int64_t rows;
  int64_t width;
};

void MeasureWeights(int count, const std::string& path) {
  const Layers layers = {.count = count, .rows = 8, .width = 1024};
  const double bytes = 4.0 * 1024 * 1024 * count;
  const auto report = [&](const char* stage, Stopwatch& watch, const PeakMemory& peak) {
    std::printf("| %.0f | %s | %.2f | %.2f |\n", bytes / 1e6, stage, watch.Lap() * 1e9 / bytes,
                peak.Bytes() / bytes);
  };
  const PeakMemory compiling;
  Stopwatch watch;
  rd_program program = layers.Compile();
  layers.Call(program);
  report("copy, compile, first call", watch, compiling);

  const PeakMemory saving;
  const rd_scope scope = rd_scope_create(0);
  Require(rd_program_save(scope, program, path.c_str(), nullptr) == RD_OK, "cannot save");
  report("save", watch, saving);
  rd_release(scope);
  rd_release(program);

  const PeakMemory loading;
  watch.Lap();
  rd_error error;
  program = rd_program_load(path.c_str(), nullptr, &error);
  Require(program != 0, error.message);
  layers.Call(program);
  report("load, first call", watch, loading);
  rd_release(program);
  std::filesystem::remove(path);
}

void MeasureCallers(int callers) {
  constexpr int kCalls = 16'000;
  const Layers layers = {.count = 4, .rows = 16, .width = 256};
  const rd_program program = layers.Compile();
  layers.Call(program);
  const PeakMemory peak;
  std::latch ready(callers + 1);
  std::vector<std::jthread> threads(callers);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      ready.arrive_and_wait();
      layers.Call(program, kCalls / callers);
    });
  }
  Stopwatch watch;
  ready.arrive_and_wait();
  threads.clear();
  std::printf("| %d | %.1f | %.0f |\n", callers, watch.Lap() * 1e6 / kCalls,
              peak.Bytes() / 1e3 / callers);
  rd_release(program);
}

}  // namespace

int main() {
  setenv("RONDEL_CACHE_MB", "0", /*replace=*/1);
  const std::string path =
      std::filesystem::temp_directory_path() / ("growth-" + std::to_string(getpid()));
  std::puts("| MB of weights | Stage | ms a MB | Peak bytes a byte |\n|---|---|---|---|");
  for (const int count : {24, 240}) MeasureWeights(count, path);
  std::puts("\n| Callers | µs a call, all together | Peak kB a caller |\n|---|---|---|");
  for (const int callers : {8, 80, 800}) MeasureCallers(callers);
}
