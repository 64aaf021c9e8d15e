// A program's calls allocate nothing, and an allocation that fails is an error. This binary stands
// in front of the C library's allocator, so it sees every thread of the shared library.
#include <array>
#include <atomic>
#include <cerrno>
#include <functional>
#include <string>
#include <vector>

#include "c_api/test_support.h"

namespace {

std::atomic<int64_t> allocations;

// Those with numbers from the first up to the last fail.
std::atomic<int64_t> first_refused = 1;
std::atomic<int64_t> last_refused = 0;

bool Grants() {
  const int64_t number = ++allocations;
  if (number < first_refused || number > last_refused) return true;
  errno = ENOMEM;
  return false;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

RD_API void* malloc(size_t size) noexcept { return Grants() ? __libc_malloc(size) : nullptr; }
RD_API void* calloc(size_t count, size_t size) noexcept {
  return Grants() ? __libc_calloc(count, size) : nullptr;
}
RD_API void* realloc(void* memory, size_t size) noexcept {
  return Grants() ? __libc_realloc(memory, size) : nullptr;
}
RD_API void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return Grants() ? __libc_memalign(alignment, size) : nullptr;
}
RD_API int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory != nullptr ? 0 : ENOMEM;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace rondel::c_api {
namespace {

constexpr int kCalls = 10'000;

class AllocationTest : public ScopeTest {
 protected:
  using Call = std::function<rd_code(rd_program program, int number)>;

  // Ends the compile, and tries the program and a loaded copy. `call` repeats itself within 8
  // calls.
  void ExpectNoneIn(const Call& call) {
    const rd_program compiled = rd_compile_end(scope_);
    const std::string path = testing::TempDir() + "/program.rondel";
    ASSERT_EQ(rd_program_save(scope_, compiled, path.c_str(), "x86-64-v3"), RD_OK)
        << Error().message;
    const rd_load_options limited = {
        .size = sizeof(limited), .max_concurrency = 1, .memory_limit = 1 << 30};
    for (const rd_program program : {compiled, rd_program_load(path.c_str(), &limited, nullptr)}) {
      const int64_t at_start = allocations;
      int failures = 0;
      for (int i = 0; i < 8; ++i) failures += call(program, i) != RD_OK ? 1 : 0;
      const int64_t when_warm = allocations;
      for (int i = 0; i < kCalls; ++i) failures += call(program, i) != RD_OK ? 1 : 0;
      EXPECT_EQ(allocations - when_warm, 0);
      EXPECT_GT(when_warm, at_start) << "the count misses the first call's memory";
      EXPECT_EQ(failures, 0);
      rd_release(program);
    }
  }

  rd_tensor Input(rd_dim length) const {
    const rd_spec spec = VectorSpec(length);
    return rd_compile_input(scope_, nullptr, &spec);
  }
  rd_tensor Add(rd_tensor a, rd_tensor b) const { return Apply(scope_, "add", {Word(a), Word(b)}); }
  rd_tensor Flip(rd_tensor x) const { return Apply(scope_, "flip", {Word(x)}); }

  static rd_dim Symbol(const std::string& name, int64_t max) {
    rd_dim dim = 0;
    rd_dim_symbol(name.c_str(), 1, max, &dim, nullptr);
    return dim;
  }

  std::array<float, 2> in_ = {1, 2};
  std::array<float, 2> out_ = {};
};

TEST_F(AllocationTest, NoneWithSizesThatChangeAndStepsOnThreads) {
  constexpr int kLongest = 1 << 17;
  rd_compile_begin(scope_, nullptr);
  const rd_tensor x = Apply(scope_, "exp", {Word(Input(Symbol("n", kLongest)))});
  Apply(scope_, "realize", {Word(x)});
  rd_compile_output(scope_, nullptr, Add(x, Flip(x)));
  std::vector<float> in(kLongest);
  std::vector<float> out(kLongest);
  ExpectNoneIn([&](rd_program program, int number) {
    const size_t length = number % 64 == 1 ? kLongest : number % 4 + 1;
    const rd_array input = Over({in.data(), length});
    rd_array output = Over(out);
    return rd_program_run(program, &input, 1, &output, 1, nullptr);
  });
}

TEST_F(AllocationTest, NoneWithManyWeightsInputsAndSymbols) {
  std::vector<rd_tensor> weights(100);
  for (rd_tensor& weight : weights) weight = Vector(scope_, {1, 2});
  rd_compile_begin(scope_, nullptr);
  std::vector<rd_array> inputs(40, Over(in_));
  rd_tensor sum = Input(2);
  for (size_t i = 1; i < inputs.size(); ++i) Input(Symbol("n" + std::to_string(i), 2));
  for (const rd_tensor weight : weights) sum = Add(sum, weight);
  rd_compile_output(scope_, nullptr, sum);
  ExpectNoneIn([&](rd_program program, int number) {
    inputs.back().spec.shape[0] = number % 2 + 1;
    rd_array output = Over(out_);
    return rd_program_run(program, inputs.data(), std::ssize(inputs), &output, 1, nullptr);
  });
  EXPECT_THAT(out_, testing::ElementsAre(101, 202));
}

// A flip cannot be written in place, and a sum can.
TEST_F(AllocationTest, NoneWithState) {
  const rd_tensor total = Vector(scope_, {0, 0});
  const rd_tensor flipped = Vector(scope_, {0, 0});
  rd_compile_begin(scope_, nullptr);
  const rd_tensor x = Input(2);
  Apply(scope_, "assign", {Word(total), Word(Add(total, x))});
  Apply(scope_, "assign", {Word(flipped), Word(Add(Flip(flipped), x))});
  ExpectNoneIn([&](rd_program program, int /*number*/) {
    const rd_array input = Over(in_);
    return rd_program_run(program, &input, 1, nullptr, 0, nullptr);
  });
  EXPECT_THAT(Read(scope_, total), testing::ElementsAre(kCalls + 8, 2 * (kCalls + 8)));
  EXPECT_THAT(Read(scope_, flipped), testing::Each((kCalls + 8) / 2 * 3));
}

TEST_F(AllocationTest, NoneWithWritableArgumentsAndNumbers) {
  const rd_spec spec = VectorSpec(2);
  const rd_dim step = Symbol("step", 2);
  rd_compile_begin(scope_, nullptr);
  const rd_tensor total = rd_compile_writable_input(scope_, nullptr, &spec);
  const rd_tensor flipped = rd_compile_writable_input(scope_, nullptr, &spec);
  rd_compile_dim_input(scope_, nullptr, step, nullptr, 0);
  const rd_value one = Number(1);
  const rd_tensor scalar = rd_compile_scalar_input(scope_, nullptr, RD_FLOAT32, 0, &one, 1);
  Apply(scope_, "assign",
        {Word(total), Word(Apply(scope_, "add", {Word(total), {RD_VALUE_DIM, {step}}}))});
  Apply(scope_, "assign", {Word(flipped), Word(Add(Flip(flipped), scalar))});
  ExpectNoneIn([&](rd_program program, int number) {
    int64_t value = number % 2 + 1;
    const std::array<rd_array, 3> inputs = {
        Over(out_), Over(in_), {{RD_INT64, 0, RD_RANK_NUMBER}, &value, sizeof(value)}};
    return rd_program_run(program, inputs.data(), 3, nullptr, 0, nullptr);
  });
  EXPECT_THAT(out_, testing::Each(3 * (kCalls + 8)));
  EXPECT_THAT(in_, testing::ElementsAre(1 + 2 * (kCalls + 8), 2 + 2 * (kCalls + 8)));
}

// The last calls take a branch that the first did not.
TEST_F(AllocationTest, NoneWithBranchesLoopsCustomOpsAndADeadline) {
  const auto halve = [](void*, const rd_array* arrays, int64_t, rd_error*) -> int32_t {
    for (float& x : std::span(static_cast<float*>(arrays[0].data), 2)) x /= 2;
    return RD_OK;
  };
  rd_custom_register("halve", "u", halve, nullptr, nullptr);
  const auto is_large = [&](rd_tensor x) {
    return Apply(scope_, "greater", {Word(Apply(scope_, "sum", {Word(x)})), Number(3)});
  };
  rd_compile_begin(scope_, nullptr);
  const rd_tensor x = Input(2);
  rd_cond_begin(scope_, is_large(x));
  rd_while_begin(scope_, is_large(x), &x, 1);
  rd_tensor y = Flip(rd_result(scope_, 0));
  rd_custom_call(scope_, "halve", &y, 1);
  rd_while_end(scope_, is_large(y), &y, 1);
  y = rd_result(scope_, 0);
  rd_cond_else(scope_, &y, 1);
  rd_cond_end(scope_, &x, 1);
  rd_compile_output(scope_, nullptr, rd_result(scope_, 0));
  const rd_canceller canceller = rd_canceller_create(nullptr, nullptr, nullptr);
  ExpectNoneIn([&](rd_program program, int number) {
    in_ = {0, number < kCalls / 2 ? 1.0F : 16.0F};
    const rd_array input = Over(in_);
    rd_array output = Over(out_);
    rd_canceller_reset(canceller, int64_t{1} << 50, nullptr);
    return rd_program_run_until(program, canceller, &input, 1, &output, 1, nullptr);
  });
  EXPECT_THAT(out_, testing::ElementsAre(2, 0));
  rd_release(canceller);
}

class FailedAllocationTest : public ScopeTest {
 protected:
  // Gives the code of its first error, and otherwise RD_OK if its result is right. It allocates
  // only through Rondel.
  using Work = std::function<rd_code()>;

  // Refuses about `trials` of the allocations that the work makes: each alone, and with all after.
  static void Starve(int trials, const Work& work) {
    for (int i = 0; i < 3; ++i) ASSERT_EQ(work(), RD_OK);
    const int64_t before = allocations;
    ASSERT_EQ(work(), RD_OK);
    const int64_t count = allocations - before;
    int failures = 0;
    for (int64_t n = 1; n <= count; n += count / trials + 1) {
      for (const int64_t more : {0, 1'000'000'000}) {
        first_refused = allocations + n;
        last_refused = first_refused + more;
        const rd_code code = work();
        last_refused = 0;
        ASSERT_THAT(code, testing::AnyOf(RD_OK, RD_ERROR_MEMORY))
            << "allocation " << n << "+" << more;
        failures += code != RD_OK ? 1 : 0;
      }
    }
    EXPECT_GT(failures, 0);
    EXPECT_EQ(work(), RD_OK);
  }

  // Runs the body in a scope of its own, and checks that its result is twice `x_`.
  static rd_code Doubles(const std::function<rd_tensor(rd_scope)>& body) {
    const rd_scope scope = rd_scope_create(0);
    if (scope == 0) return RD_ERROR_MEMORY;
    std::array<float, 2> result = {};
    rd_tensor_read(scope, body(scope), result.data(), sizeof(result));
    const rd_code code = rd_scope_take_error(scope, nullptr);
    rd_release(scope);
    return code == RD_OK && result != std::array<float, 2>{2, 4} ? RD_ERROR_INTERNAL : code;
  }

  // Doubles its input by way of a weight, and counts its calls.
  rd_program Compile(rd_scope scope) const {
    const rd_spec spec = VectorSpec(2);
    rd_compile_begin(scope, nullptr);
    Apply(scope, "assign", {Word(calls_), Word(Apply(scope, "add", {Word(calls_), Number(1)}))});
    const rd_tensor input = rd_compile_input(scope, nullptr, &spec);
    rd_compile_output(scope, nullptr,
                      Apply(scope, "multiply", {Word(input), Word(Times(scope, ones_, 2))}));
    return rd_compile_end(scope);
  }

  const rd_tensor ones_ = Vector(scope_, {1, 1});
  const rd_tensor calls_ = Vector(scope_, {0});
  // A tiny buffer comes from the reserve, so only work on a larger one can fail.
  const rd_tensor zeros_ = Vector(scope_, std::vector<float>(4096));
};

TEST_F(FailedAllocationTest, InServing) {
  const std::string path = testing::TempDir() + "/starved.rondel";
  const rd_program compiled = Compile(scope_);
  rd_program_save(scope_, compiled, path.c_str(), "x86-64-v3");
  rd_release(compiled);
  Starve(10'000, [&] {
    rd_error error = {};
    const rd_load_options options = {
        .size = sizeof(options), .max_concurrency = 1, .fresh_seed = 1};
    const rd_program program = rd_program_load(path.c_str(), &options, &error);
    std::array<float, 2> ones = {1, 1};
    const rd_array weight = Over(ones);
    const int64_t index = 1;
    if (program != 0) rd_program_replace_weights(program, &index, &weight, 1, &error);
    auto code = static_cast<rd_code>(error.code);
    const auto send_and_call = [&](rd_scope scope) -> rd_tensor {
      int64_t size = 0;
      const void* bytes = rd_program_to_bytes(scope, program, &size);
      if (bytes == nullptr) return 0;
      const rd_program copy = rd_program_from_bytes(bytes, size, nullptr, &error);
      rd_program_call(scope, copy != 0 ? copy : program, &x_, 1);
      rd_release(copy);
      return rd_result(scope, 0);
    };
    if (code == RD_OK) code = Doubles(std::ref(send_and_call));
    rd_release(program);
    return code != RD_OK ? code : static_cast<rd_code>(error.code);
  });
}

TEST_F(FailedAllocationTest, InPlainCode) {
  Starve(10'000, [&] {
    return Doubles([&](rd_scope scope) {
      const rd_tensor large = Times(scope, zeros_, 2);
      Apply(scope, "realize", {Word(large)});
      const rd_tensor y = Apply(scope, "add", {Word(x_), Word(Apply(scope, "sum", {Word(large)}))});
      Apply(scope, "assign", {Word(y), Word(Apply(scope, "add", {Word(y), Word(x_)}))});
      return y;
    });
  });
}

TEST_F(FailedAllocationTest, InAJittedCall) {
  Starve(10'000, [&] {
    return Doubles([&](rd_scope scope) -> rd_tensor {
      if (rd_jit_begin(scope, jit_, &x_, 1) != RD_OK) return 0;
      const rd_tensor y = Apply(scope, "multiply", {Word(Times(scope, ones_, 2)), Word(x_)});
      const std::array<rd_tensor, 2> results = {y, Times(scope, zeros_, 2)};
      rd_jit_end(scope, results.data(), results.size());
      return y;
    });
  });
}

TEST_F(FailedAllocationTest, InCompiling) {
  Starve(400, [&] {
    return Doubles([&](rd_scope scope) {
      const rd_program program = Compile(scope);
      rd_program_call(scope, program, &x_, 1);
      rd_release(program);
      return rd_result(scope, 0);
    });
  });
}

TEST_F(FailedAllocationTest, InLlvm) {
  const rd_program program = Compile(scope_);
  Starve(40, [&] {
    rd_program_code(scope_, program, nullptr);
    return rd_scope_take_error(scope_, nullptr);
  });
  rd_release(program);
}

}  // namespace
}  // namespace rondel::c_api
