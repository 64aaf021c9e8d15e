#include "testsuite/fuzz/harness.h"

#include <algorithm>
#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "jit/property/guarded_memory.h"
#include "testsuite/fuzz/fuzzer.h"

namespace rondel::fuzz {
namespace {

constexpr int64_t kMaxBytes = 1 << 20;

// One kernel cannot be cancelled, so a program with a large size anywhere is not called.
bool HasOnlySmallSizes(std::string_view text) {
  int digits = 0;
  int depth = 0;
  for (const char letter : text) {
    depth = letter == '[' ? 1 : letter == ']' ? 0 : depth;
    digits = depth > 0 && letter >= '0' && letter <= '9' ? digits + 1 : 0;
    if (digits > 2) return false;
  }
  return true;
}

}  // namespace

void RequireFair(const rd_error& error) {
  if (error.code == RD_OK) return;
  Require(error.code != RD_ERROR_INTERNAL, "an internal error", error.message);
  Require(error.message[0] != '\0', "an error with no message");
}

bool Succeeded(rd_scope scope) {
  rd_error error = {};
  rd_scope_take_error(scope, &error);
  RequireFair(error);
  return error.code == RD_OK;
}

int64_t CountElements(const rd_spec& spec, int64_t symbol) {
  int64_t count = 1;
  for (const rd_dim size : std::span(spec.shape, std::clamp<int64_t>(spec.rank, 0, RD_MAX_RANK))) {
    // An empty tensor with a long axis reduces to a long one.
    if (size > kMaxElements) return size;
    count = std::min(count * (size < 0 ? symbol : size), kMaxElements + 1);
  }
  return count;
}

Trial::Trial() { rd_scope_set_canceller(scope_, canceller_); }

Trial::~Trial() {
  rd_release(scope_);
  rd_release(canceller_);
  Require(rd_counter_value(RD_COUNTER_HANDLES_LIVE) == handles_, "a handle was left behind");
  Require(rd_counter_value(RD_COUNTER_BYTES_LIVE) <= bytes_, "a buffer was left behind");
}

rd_canceller Trial::Deadline() const {
  rd_canceller_reset(canceller_, 200'000'000, nullptr);
  return canceller_;
}

void Trial::Exercise(rd_program program) const {
  rd_program_draw_graph(scope_, program);
  const char* text = rd_program_text(scope_, program);
  if (Succeeded(scope_) && HasOnlySmallSizes(text)) {
    for (const int64_t symbol : {0, 3}) Call(program, symbol);
  }
  rd_release(program);
}

void Trial::Call(rd_program program, int64_t symbol) const {
  const auto arrays_for = [&](rd_program_part part) {
    int64_t count = 0;
    rd_program_count(scope_, program, part, &count);
    return std::vector<rd_array>(count);
  };
  std::deque<property::GuardedMemory> memory;
  const auto allocate = [&](rd_array& array) {
    array.data = memory.emplace_back(array.bytes, /*at_end=*/symbol != 0).data();
    std::fill_n(static_cast<char*>(array.data), array.bytes, 0);
  };

  std::vector<rd_array> inputs = arrays_for(RD_PROGRAM_INPUTS);
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    rd_spec& spec = inputs[i].spec;
    int64_t kind = 0;
    rd_program_spec(scope_, program, RD_PROGRAM_INPUTS, i, &spec);
    rd_program_attribute(scope_, program, RD_ATTRIBUTE_INPUT_KIND, i, &kind);
    const int64_t count = CountElements(spec, symbol);
    if (!Succeeded(scope_) || count > kMaxElements) return;
    std::ranges::replace_if(spec.shape, [](rd_dim size) { return size < 0; }, symbol);
    if (kind >= RD_INPUT_SCALAR) spec.rank = RD_RANK_NUMBER;
    inputs[i].bytes = count * rd_dtype_size(spec.dtype);
    allocate(inputs[i]);
    // Small integers, some of which are good indices.
    for (int64_t k = 0; k < count; ++k) {
      static_cast<char*>(inputs[i].data)[k * rd_dtype_size(spec.dtype)] =
          static_cast<char>((k + 1) % (spec.dtype == RD_BOOL ? 2 : 3));
    }
  }

  std::vector<rd_array> outputs = arrays_for(RD_PROGRAM_OUTPUTS);
  rd_error error = {};
  rd_memory needs = {.size = sizeof(needs)};
  const bool fits =
      rd_program_memory(program, inputs.data(), std::ssize(inputs), &needs, &error) == RD_OK &&
      needs.arena <= kMaxBytes && needs.outputs <= kMaxBytes &&
      rd_program_size_outputs(program, inputs.data(), std::ssize(inputs), outputs.data(),
                              std::ssize(outputs), &error) == RD_OK;
  if (fits) {
    std::ranges::for_each(outputs, allocate);
    rd_program_run_until(program, Deadline(), inputs.data(), std::ssize(inputs), outputs.data(),
                         std::ssize(outputs), &error);
  }
  RequireFair(error);
}

}  // namespace rondel::fuzz
