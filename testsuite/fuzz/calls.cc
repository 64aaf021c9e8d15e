// The bytes choose calls of the C API and their arguments. None may crash, hang or leak.
#include "testsuite/fuzz/calls.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "testsuite/fuzz/fuzzer.h"

namespace rondel::fuzz {

Caller::Caller(std::string_view bytes)
    : Arguments(bytes),
      path_(std::filesystem::temp_directory_path() / ("fuzzed-" + std::to_string(getpid()))) {
  for (const rd_spec& spec :
       {rd_spec{RD_BOOL}, rd_spec{RD_INT64, 0, 1, {3}}, rd_spec{RD_FLOAT32, 0, 2, {3, 3}}}) {
    int64_t zeros[9] = {};
    const rd_array array = {spec, zeros, sizeof(zeros)};
    Keep(rd_tensor_from_array(trial_.scope(), &array));
  }
  Remember(Kind::kJit, rd_jit_create(nullptr, nullptr));
}

Caller::~Caller() {
  for (int kind = 0; kind < kKindCount; ++kind) {
    for (const rd_handle handle : All(static_cast<Kind>(kind))) rd_release(handle);
  }
  rd_custom_set_checking(0);
  rd_set_threads(0, nullptr);
  unlink(path_.c_str());
}

void Caller::MakeOneCall() {
  rd_scope_set_canceller(trial_.scope(), deadline());
  const std::vector<Call>& group =
      *OneOf({&kTensorCalls, &kCaptureCalls, &kWholeCaptures, &kProgramCalls});
  if (Below(depth_ > 0 ? 8 : 2) != 1) {
    const int op = Below(static_cast<int>(kSignatures.size()));
    const auto [words, count] = Words(kSignatures[op]);
    rd_apply(scope(), Rarely() ? Number(1) : op, words, count);
    KeepResults();
  } else {
    group[Below(static_cast<int>(group.size()))](*this);
  }
  RequireFair(error_);
  // The next call may find the error still there.
  if (!Rarely()) Succeeded(trial_.scope());
}

void Caller::MakeCalls() {
  constexpr int kMaxDepth = 4;
  Succeeded(trial_.scope());
  ++depth_;
  for (int left = Below(12); left > 0 && depth_ <= kMaxDepth; --left) MakeOneCall();
  --depth_;
}

void Caller::Keep(rd_tensor tensor) {
  constexpr int64_t kMaxSymbol = 8;
  rd_spec spec;
  if (tensor == 0 || rd_tensor_spec(trial_.scope(), tensor, &spec) != RD_OK) return;
  for (int axis = 0; axis < spec.rank; ++axis) {
    int64_t is_small = RD_NO;
    rd_dim_compare(trial_.scope(), RD_DIM_LESS, spec.shape[axis], kMaxElements, &is_small);
    if (is_small != RD_YES) return static_cast<void>(rd_release(tensor));
  }
  if (CountElements(spec, kMaxSymbol) > kMaxElements) return static_cast<void>(rd_release(tensor));
  Remember(Kind::kTensor, tensor);
}

void Caller::KeepResults() {
  const int64_t count = std::min<int64_t>(rd_result_count(trial_.scope()), 4);
  for (int64_t i = 0; i < count; ++i) Keep(rd_result(trial_.scope(), i));
}

std::vector<rd_array> Caller::ArraysLike(rd_program program, rd_program_part part) {
  const rd_scope aside = rd_scope_create(0);
  int64_t count = 0;
  rd_program_count(aside, program, part, &count);
  std::vector<rd_array> arrays;
  const int64_t symbol = Below(4);
  for (int64_t i = 0; i < count; ++i) {
    rd_spec spec = {};
    int64_t kind = RD_INPUT_TENSOR;
    rd_program_spec(aside, program, part, i, &spec);
    if (part == RD_PROGRAM_INPUTS)
      rd_program_attribute(aside, program, RD_ATTRIBUTE_INPUT_KIND, i, &kind);
    std::ranges::replace_if(
        spec.shape, [](rd_dim size) { return size < 0; }, part == RD_PROGRAM_INPUTS ? symbol : 4);
    if (kind >= RD_INPUT_SCALAR) spec.rank = RD_RANK_NUMBER;
    if (Rarely()) spec.rank = RD_RANK_ABSENT;
    arrays.push_back(Rarely() ? Array() : Array(spec));
  }
  rd_release(aside);
  if (arrays.size() > 1 && Rarely()) arrays.back() = arrays.front();
  return arrays;
}

List<rd_array> Caller::InputsOf(rd_program program) {
  return ListOf(ArraysLike(program, RD_PROGRAM_INPUTS));
}

List<rd_array> Caller::OutputsOf(rd_program program) {
  return ListOf(ArraysLike(program, RD_PROGRAM_OUTPUTS));
}

void Fuzz(std::string_view bytes) {
  constexpr int kMaxCalls = 200;
  Caller caller(bytes);
  for (int i = 0; i < kMaxCalls && !caller.empty(); ++i) caller.MakeOneCall();
}

}  // namespace rondel::fuzz
