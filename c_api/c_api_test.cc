// What rondel.h promises about handles, errors and the caller's memory. The shared suite has the
// ops and their values.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "c_api/rondel.h"
#include "c_api/test_support.h"

namespace rondel::c_api {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

class CApiTest : public ScopeTest {
 protected:
  void SetUp() override {
    ASSERT_EQ(rd_dim_symbol("n", 0, 1024, &n_, nullptr), RD_OK);

    const rd_spec spec = VectorSpec(n_);
    rd_compile_begin(scope_, nullptr);
    const rd_tensor input = rd_compile_input(scope_, "x", &spec);
    rd_compile_output(scope_, "twice", Times(scope_, input, 2));
    rd_compile_output(scope_, "thrice", Times(scope_, input, 3));
    program_ = rd_compile_end(scope_);
    ASSERT_THAT(Error(), IsError(RD_OK, ""));
  }

  ~CApiTest() override { rd_release(program_); }

  rd_error RunProgram(const rd_array& input, std::array<rd_array, 2> outputs) const {
    rd_error error;
    const rd_code code = rd_program_run(program_, &input, 1, outputs.data(), 2, &error);
    EXPECT_EQ(code, error.code);
    return error;
  }

  void ExpectNoCaptureIsOpen() const {
    rd_capture_abort(scope_);
    EXPECT_THAT(Error(), IsError(RD_ERROR_JIT, "no capture is open"));
  }

  // Each of these passes the handle to every function that takes that kind.
  void ExpectRefusedAsTensor(rd_handle handle, rd_code code) const;
  void ExpectRefusedAsScope(rd_handle handle, rd_code code) const;
  void ExpectRefusedAsJit(rd_handle handle, rd_code code) const;
  void ExpectRefusedAsProgram(rd_handle handle, rd_code code) const;

  rd_program program_ = 0;  // From x, of length n, to 2 * x and 3 * x.
  rd_dim n_ = 0;
};

void CApiTest::ExpectRefusedAsTensor(rd_handle handle, rd_code code) const {
  rd_spec spec;
  std::array<float, 2> memory;
  EXPECT_FAILS(Times(scope_, handle, 2), code, "tensor");
  EXPECT_FAILS(rd_tensor_spec(scope_, handle, &spec), code, "tensor");
  EXPECT_FAILS(rd_tensor_read(scope_, handle, memory.data(), sizeof(memory)), code, "tensor");
  EXPECT_FAILS(rd_tensor_to_dlpack(scope_, handle), code, "tensor");
  EXPECT_FAILS(rd_program_call(scope_, program_, &handle, 1), code, "tensor");
  EXPECT_FAILS(rd_jit_begin(scope_, jit_, &handle, 1), code, "tensor");
  rd_jit_begin(scope_, jit_, nullptr, 0);
  EXPECT_FAILS(rd_jit_dynamic_axis(scope_, handle, 0, "n"), code, "tensor");
  EXPECT_FAILS(rd_jit_end(scope_, &handle, 1), code, "tensor");
  rd_compile_begin(scope_, nullptr);
  EXPECT_FAILS(rd_compile_output(scope_, nullptr, handle), code, "tensor");
  EXPECT_EQ(rd_capture_abort(scope_), RD_OK);
  ExpectNoCaptureIsOpen();
}

void CApiTest::ExpectRefusedAsScope(rd_handle handle, rd_code code) const {
  EXPECT_EQ(Vector(handle, {1}), 0);
  EXPECT_EQ(Times(handle, x_, 2), 0);
  EXPECT_EQ(rd_dim_text(handle, n_), nullptr);
  EXPECT_EQ(rd_keep(handle, x_), code);
  EXPECT_EQ(rd_jit_begin(handle, jit_, nullptr, 0), code);
  EXPECT_EQ(rd_jit_end(handle, nullptr, 0), code);
  EXPECT_EQ(rd_compile_begin(handle, nullptr), code);
  EXPECT_EQ(rd_compile_end(handle), 0);
  EXPECT_EQ(rd_capture_abort(handle), code);
  EXPECT_THAT(TakeError(handle), IsError(code, "scope"));
}

void CApiTest::ExpectRefusedAsJit(rd_handle handle, rd_code code) const {
  int64_t value;
  EXPECT_REPORTS(rd_jit_get_stat(handle, RD_JIT_CAPTURES, &value, &error), code, "jit");
  EXPECT_FAILS(rd_jit_begin(scope_, handle, &x_, 1), code, "jit");
  EXPECT_FAILS(rd_jit_explain(scope_, handle), code, "jit");
  EXPECT_FAILS(rd_jit_take_warning(scope_, handle), code, "jit");
  EXPECT_FAILS(rd_jit_program(scope_, handle), code, "jit");
  EXPECT_FAILS(rd_jit_set_body_reason(scope_, handle, ""), code, "jit");
  EXPECT_FAILS(rd_jit_replay(scope_, handle, 0, &x_, 1, &value), code, "jit");
  ExpectNoCaptureIsOpen();
}

void CApiTest::ExpectRefusedAsProgram(rd_handle handle, rd_code code) const {
  const rd_array input = Over({});
  std::array<rd_array, 2> out = {};
  rd_memory memory = {.size = sizeof(memory)};
  rd_spec spec;
  int64_t count;
  EXPECT_REPORTS(rd_program_run(handle, &input, 1, out.data(), 2, &error), code, "program");
  EXPECT_REPORTS(rd_program_size_outputs(handle, &input, 1, out.data(), 2, &error), code,
                 "program");
  EXPECT_REPORTS(rd_program_memory(handle, &input, 1, &memory, &error), code, "program");
  EXPECT_FAILS(rd_program_call(scope_, handle, &x_, 1), code, "program");
  EXPECT_FAILS(rd_program_count(scope_, handle, RD_PROGRAM_INPUTS, &count), code, "program");
  EXPECT_FAILS(rd_program_name(scope_, handle, RD_PROGRAM_INPUTS, 0), code, "program");
  EXPECT_FAILS(rd_program_spec(scope_, handle, RD_PROGRAM_INPUTS, 0, &spec), code, "program");
  EXPECT_FAILS(rd_program_text(scope_, handle), code, "program");
  EXPECT_FAILS(rd_program_code(scope_, handle, nullptr), code, "program");
}

// ---- Handles ----

TEST_F(CApiTest, AReleasedHandleIsClosed) {
  const rd_scope scope = rd_scope_create(0);
  const rd_tensor tensor = Vector(scope_, {1, 2});
  for (const rd_handle handle : {scope, tensor}) EXPECT_EQ(rd_release(handle), RD_OK);
  ExpectRefusedAsScope(scope, RD_ERROR_CLOSED);
  ExpectRefusedAsTensor(tensor, RD_ERROR_CLOSED);
  EXPECT_FAILS(rd_keep(scope_, tensor), RD_ERROR_CLOSED, "released");

  for (const rd_handle handle : {jit_, program_}) EXPECT_EQ(rd_release(handle), RD_OK);
  ExpectRefusedAsJit(jit_, RD_ERROR_CLOSED);
  ExpectRefusedAsProgram(program_, RD_ERROR_CLOSED);
  for (const rd_handle handle : {scope, tensor, jit_, program_}) {
    EXPECT_EQ(rd_release(handle), RD_ERROR_CLOSED);
  }
}

TEST_F(CApiTest, AStaleHandleNeverNamesANewerObject) {
  const rd_tensor stale = Vector(scope_, {1});
  rd_release(stale);
  for (int i = 0; i < 100; ++i) {
    const rd_tensor newer = Vector(scope_, {2});
    EXPECT_EQ(rd_release(stale), RD_ERROR_CLOSED);
    EXPECT_EQ(rd_release(newer), RD_OK);
  }
}

TEST_F(CApiTest, ANumberThatWasNeverAHandleIsClosed) {
  using Limits = std::numeric_limits<int64_t>;
  for (const rd_handle number : std::initializer_list<rd_handle>{
           0, 1, -1, Limits::max(), Limits::min(), RD_MIN_LITERAL_DIM - 1}) {
    SCOPED_TRACE(number);
    ExpectRefusedAsTensor(number, RD_ERROR_CLOSED);
    ExpectRefusedAsScope(number, RD_ERROR_CLOSED);
    ExpectRefusedAsJit(number, RD_ERROR_CLOSED);
    ExpectRefusedAsProgram(number, RD_ERROR_CLOSED);
  }
}

TEST_F(CApiTest, AHandleOfAnotherKindIsATypeError) {
  for (const rd_handle handle : {x_, n_, scope_, jit_, program_}) {
    if (handle != x_) ExpectRefusedAsTensor(handle, RD_ERROR_TYPE);
    if (handle != scope_) ExpectRefusedAsScope(handle, RD_ERROR_TYPE);
    if (handle != jit_) ExpectRefusedAsJit(handle, RD_ERROR_TYPE);
    if (handle != program_) ExpectRefusedAsProgram(handle, RD_ERROR_TYPE);
    if (handle != n_) EXPECT_FAILS(rd_dim_text(scope_, handle), RD_ERROR_TYPE, "expected a dim");
  }
}

TEST_F(CApiTest, AScopeTakesWithItAllButWhatWasKept) {
  const int64_t handles = HandlesLive();
  const rd_scope scope = rd_scope_create(0);
  const rd_tensor dropped = Vector(scope, {3, 4});
  const rd_tensor kept = Times(scope, dropped, 2);
  rd_dim dropped_dim, kept_dim;
  rd_dim_bind(scope, n_, 5, &dropped_dim);
  rd_dim_bind(scope, n_, 7, &kept_dim);
  for (const rd_handle handle : {kept, kept, kept_dim}) EXPECT_EQ(rd_keep(scope, handle), RD_OK);
  EXPECT_EQ(HandlesLive(), handles + 5);

  rd_release(scope);
  EXPECT_EQ(HandlesLive(), handles + 2);
  EXPECT_THAT(Read(scope_, kept), ElementsAre(6, 8));
  int64_t value = 0;
  rd_dim_value(scope_, kept_dim, &value);
  EXPECT_EQ(value, 7);
  EXPECT_FAILS(Times(scope_, dropped, 2), RD_ERROR_CLOSED, "scope");
  EXPECT_FAILS(rd_dim_value(scope_, dropped_dim, &value), RD_ERROR_CLOSED, "scope");
  for (const rd_handle handle : {kept, kept_dim}) EXPECT_EQ(rd_release(handle), RD_OK);
}

TEST_F(CApiTest, AKeepAllScopeLeavesEveryHandleToTheCaller) {
  const rd_scope scope = rd_scope_create(RD_SCOPE_KEEP_ALL);
  const rd_tensor plain = Times(scope, x_, 2);
  rd_jit_begin(scope, jit_, &x_, 1);
  const rd_tensor captured = Times(scope, x_, 3);
  EXPECT_EQ(rd_jit_end(scope, nullptr, 0), RD_OK);
  rd_release(scope);
  EXPECT_THAT(Read(scope_, plain), ElementsAre(2, 4));
  EXPECT_THAT(Read(scope_, captured), ElementsAre(3, 6));
  for (const rd_handle handle : {plain, captured}) EXPECT_EQ(rd_release(handle), RD_OK);
}

TEST_F(CApiTest, AnUnboundDimOutlivesItsRelease) {
  EXPECT_EQ(rd_release(n_), RD_OK);
  EXPECT_EQ(rd_release(50), RD_OK);
  EXPECT_STREQ(rd_dim_text(scope_, n_), "n");
}

TEST_F(CApiTest, AProgramOutlivesTheHandlesOfItsWeights) {
  const rd_scope scope = rd_scope_create(0);
  const rd_tensor weight = Vector(scope, {10, 20});
  const rd_spec spec = VectorSpec(2);
  rd_compile_begin(scope, nullptr);
  const rd_tensor input = rd_compile_input(scope, nullptr, &spec);
  rd_compile_output(scope, nullptr, Apply(scope, "add", {Word(input), Word(weight)}));
  const rd_program program = rd_compile_end(scope);
  rd_release(scope);
  rd_program_call(scope_, program, &x_, 1);
  EXPECT_THAT(Read(scope_, rd_result(scope_, 0)), ElementsAre(11, 22));
  rd_release(program);
}

TEST_F(CApiTest, AProgramReleasedDuringCallsGivesAResultOrIsClosed) {
  std::atomic<int> started = 0;
  const auto call_until_closed = [&] {
    std::vector<float> x(1024, 1), twice(1024), thrice(1024);
    const auto run = [&] { return RunProgram(Over(x), {Over(twice), Over(thrice)}); };
    rd_error error = run();
    ++started;
    while (error.code == RD_OK) error = run();
    EXPECT_THAT(error, IsError(RD_ERROR_CLOSED, "program"));
    EXPECT_THAT(thrice, Each(3));
  };
  const std::jthread first(call_until_closed), second(call_until_closed);
  while (started < 2) std::this_thread::yield();
  EXPECT_EQ(rd_release(program_), RD_OK);
}

// ---- Pointers and numbers ----

TEST_F(CApiTest, ANullPointerIsAnErrorThatNamesIt) {
  constexpr rd_code kValue = RD_ERROR_VALUE;
  const rd_array no_data = {VectorSpec(2), nullptr, 8};
  const rd_array empty = Over({});
  std::array<rd_array, 2> out = {};
  int64_t number;
  EXPECT_REPORTS(rd_dtype_get_limits(RD_INT8, nullptr, &error), kValue, "'limits' is null");
  EXPECT_REPORTS(rd_dtype_promote(RD_INT8, RD_INT8, nullptr, &error), kValue, "'result'");
  EXPECT_REPORTS(rd_device_parse(nullptr, &number, &error), kValue, "'name'");
  EXPECT_REPORTS(rd_device_parse("cpu", nullptr, &error), kValue, "'device'");
  EXPECT_REPORTS(rd_dim_symbol(nullptr, 0, 1, &number, &error), kValue, "'name'");
  EXPECT_REPORTS(rd_dim_symbol("m", 0, 1, nullptr, &error), kValue, "'dim'");
  EXPECT_REPORTS(rd_jit_get_stat(jit_, RD_JIT_REPLAYS, nullptr, &error), kValue, "'value'");
  EXPECT_REPORTS(rd_program_run(program_, nullptr, 1, out.data(), 2, &error), kValue, "'inputs'");
  EXPECT_REPORTS(rd_program_run(program_, &empty, 1, nullptr, 2, &error), kValue, "'outputs'");
  EXPECT_REPORTS(rd_program_run(program_, &no_data, 1, out.data(), 2, &error), kValue, "'data'");
  EXPECT_REPORTS(rd_program_size_outputs(program_, &empty, 1, nullptr, 2, &error), kValue,
                 "'outputs'");
  EXPECT_REPORTS(rd_program_memory(program_, &empty, 1, nullptr, &error), kValue, "'memory'");

  EXPECT_FAILS(rd_dim_bind(scope_, n_, 1, nullptr), kValue, "'dim'");
  EXPECT_FAILS(rd_dim_apply(scope_, RD_DIM_ADD, n_, 1, nullptr), kValue, "'dim'");
  EXPECT_FAILS(rd_dim_compare(scope_, RD_DIM_LESS, n_, 1, nullptr), kValue, "'answer'");
  EXPECT_FAILS(rd_dim_value(scope_, 1, nullptr), kValue, "'value'");
  EXPECT_FAILS(rd_tensor_from_array(scope_, nullptr), kValue, "'array'");
  EXPECT_FAILS(rd_tensor_from_array(scope_, &no_data), kValue, "'data'");
  EXPECT_FAILS(rd_tensor_spec(scope_, x_, nullptr), kValue, "'spec'");
  EXPECT_FAILS(rd_tensor_read(scope_, x_, nullptr, 8), kValue, "'data'");
  EXPECT_FAILS(rd_tensor_from_dlpack(scope_, nullptr), kValue, "'dl_tensor'");
  EXPECT_FAILS(rd_load_safetensors(scope_, nullptr), kValue, "'path'");
  EXPECT_FAILS(rd_apply(scope_, rd_op_find("abs"), nullptr, 1), kValue, "'words'");
  EXPECT_FAILS(rd_program_call(scope_, program_, nullptr, 1), kValue, "'inputs'");
  EXPECT_FAILS(rd_program_count(scope_, program_, RD_PROGRAM_INPUTS, nullptr), kValue, "'count'");
  EXPECT_FAILS(rd_program_spec(scope_, program_, RD_PROGRAM_INPUTS, 0, nullptr), kValue, "'spec'");
  EXPECT_FAILS(rd_jit_begin(scope_, jit_, nullptr, 1), kValue, "'arguments'");
  rd_jit_begin(scope_, jit_, nullptr, 0);
  EXPECT_FAILS(rd_jit_end(scope_, nullptr, 1), kValue, "'results'");
  rd_compile_begin(scope_, nullptr);
  EXPECT_FAILS(rd_compile_input(scope_, "x", nullptr), kValue, "'spec'");
  EXPECT_EQ(rd_op_find(nullptr), -1);
}

TEST_F(CApiTest, ANumberOutsideItsRangeIsRefused) {
  for (const int64_t wrong : {int64_t{-1}, int64_t{1} << 32}) {
    SCOPED_TRACE(wrong);
    const std::string digits = std::to_string(wrong);
    const char* const text = digits.c_str();
    int64_t number;
    EXPECT_EQ(rd_dtype_name(wrong), nullptr);
    EXPECT_EQ(rd_dtype_size(wrong), 0);
    EXPECT_EQ(rd_device_name(wrong), nullptr);
    EXPECT_EQ(rd_counter_value(wrong), -1);
    EXPECT_REPORTS(rd_set_threads(wrong, &error), RD_ERROR_VALUE, text);
    EXPECT_REPORTS(rd_dtype_promote(RD_INT8, wrong, &number, &error), RD_ERROR_TYPE, text);
    EXPECT_REPORTS(rd_jit_get_stat(jit_, wrong, &number, &error), RD_ERROR_VALUE, text);
    EXPECT_FAILS(rd_dim_apply(scope_, wrong, 1, 1, &number), RD_ERROR_VALUE, text);
    EXPECT_FAILS(rd_dim_compare(scope_, wrong, 1, 1, &number), RD_ERROR_VALUE, text);
    EXPECT_FAILS(rd_result(scope_, wrong), RD_ERROR_INDEX, text);
    EXPECT_FAILS(rd_apply(scope_, wrong, nullptr, 0), RD_ERROR_VALUE, text);
    EXPECT_FAILS(Apply(scope_, "abs", {{wrong}}), RD_ERROR_TYPE, text);
    EXPECT_FAILS(Apply(scope_, "concat", {{RD_VALUE_LIST, {wrong}}, Word(x_)}), RD_ERROR_VALUE,
                 text);
    EXPECT_FAILS(rd_program_count(scope_, program_, wrong, &number), RD_ERROR_VALUE, text);
    EXPECT_FAILS(rd_program_name(scope_, program_, RD_PROGRAM_INPUTS, wrong), RD_ERROR_INDEX, text);

    const auto from = [&](const rd_spec& spec) {
      const rd_array array = {spec, &number, sizeof(number)};
      return rd_tensor_from_array(scope_, &array);
    };
    EXPECT_FAILS(from({.dtype = wrong}), RD_ERROR_TYPE, text);
    EXPECT_FAILS(from({.device = wrong}), RD_ERROR_VALUE, text);
    EXPECT_FAILS(from({.rank = wrong}), RD_ERROR_VALUE, text);
    EXPECT_FAILS(from({.rank = 1, .shape = {wrong}}), RD_ERROR_VALUE, text);
  }
  EXPECT_FAILS(rd_jit_begin(scope_, jit_, &x_, -1), RD_ERROR_VALUE, "negative");
}

TEST_F(CApiTest, ListsNestOnlySoDeep) {
  const std::vector<rd_value> words(1'000'000, {RD_VALUE_LIST, {1}});
  EXPECT_FAILS(rd_apply(scope_, rd_op_find("concat"), words.data(), std::ssize(words)),
               RD_ERROR_VALUE, "deep");
}

TEST_F(CApiTest, AStructIsReadAndWrittenOnlyUpToItsSize) {
  const rd_jit_options unset = {};
  EXPECT_REPORTS(rd_jit_create(&unset, &error), RD_ERROR_VALUE, "size");

  const rd_jit_options older = {.size = offsetof(rd_jit_options, fullgraph), .fullgraph = 1};
  const rd_jit jit = rd_jit_create(&older, nullptr);
  rd_jit_begin(scope_, jit, &x_, 1);
  EXPECT_THAT(Read(scope_, Times(scope_, x_, 2)), ElementsAre(2, 4));
  rd_jit_end(scope_, nullptr, 0);
  rd_release(jit);

  const rd_array input = {VectorSpec(16)};
  rd_memory memory = {offsetof(rd_memory, outputs), -1, -1, -1};
  EXPECT_EQ(rd_program_memory(program_, &input, 1, &memory, nullptr), RD_OK);
  EXPECT_GE(memory.arena, 0);
  EXPECT_EQ(memory.outputs, -1);
}

// ---- Errors ----

TEST_F(CApiTest, TheFirstErrorSticksUntilItIsTaken) {
  EXPECT_EQ(Apply(scope_, "add", {Word(x_), Word(Vector(scope_, {1, 2, 3}))}), 0);

  const int64_t handles = HandlesLive();
  float untouched[2] = {7, 7};
  EXPECT_EQ(Times(scope_, /*x=*/0, 2), 0);
  EXPECT_EQ(Times(scope_, x_, 2), 0);
  Apply(scope_, "assign", {Word(x_), Number(9)});
  EXPECT_EQ(rd_tensor_read(scope_, x_, untouched, sizeof(untouched)), RD_ERROR_VALUE);
  EXPECT_EQ(rd_compile_begin(scope_, nullptr), RD_ERROR_VALUE);
  EXPECT_EQ(rd_dim_text(scope_, n_), nullptr);
  EXPECT_THAT(untouched, Each(7));
  EXPECT_EQ(HandlesLive(), handles);

  EXPECT_THAT(Error(), IsError(RD_ERROR_VALUE, "add"));
  EXPECT_THAT(Read(scope_, x_), ElementsAre(1, 2));
  ExpectNoCaptureIsOpen();
}

TEST_F(CApiTest, AnErrorBelongsToOneScope) {
  const rd_scope scope = rd_scope_create(0);
  const rd_tensor earlier = Times(scope, x_, 2);
  Times(scope, /*x=*/0, 2);
  EXPECT_THAT(Read(scope_, earlier), ElementsAre(2, 4));
  EXPECT_EQ(rd_scope_take_error(scope, nullptr), RD_ERROR_CLOSED);
  EXPECT_EQ(rd_scope_take_error(scope, nullptr), RD_OK);
  rd_release(scope);
}

TEST_F(CApiTest, ALongMessageIsCutBetweenCharacters) {
  for (std::string name : {"", "a"}) {
    while (name.size() < 2 * RD_MAX_MESSAGE) name += "é";
    rd_dim dim;
    rd_error error;
    EXPECT_EQ(rd_dim_symbol(name.c_str(), 0, 1, &dim, &error), RD_ERROR_VALUE);
    ASSERT_THAT(strnlen(error.message, RD_MAX_MESSAGE),
                testing::AnyOf(RD_MAX_MESSAGE - 1, RD_MAX_MESSAGE - 2));
    EXPECT_THAT(error.message, testing::EndsWith("é"));
  }
}

// ---- Captures ----

TEST_F(CApiTest, ACaptureLeavesOnlyItsResultsAndWhatWasKept) {
  const int64_t handles = HandlesLive();
  rd_jit_begin(scope_, jit_, &x_, 1);
  const rd_tensor dropped = Times(scope_, x_, 2);
  const rd_tensor kept = Times(scope_, dropped, 3);
  const rd_tensor result = Times(scope_, dropped, 5);
  rd_keep(scope_, kept);
  EXPECT_EQ(rd_jit_end(scope_, &result, 1), RD_OK);
  EXPECT_EQ(HandlesLive(), handles + 2);

  const int64_t compiles = rd_counter_value(RD_COUNTER_COMPILES);
  EXPECT_THAT(Read(scope_, kept), ElementsAre(6, 12));
  EXPECT_THAT(Read(scope_, result), ElementsAre(10, 20));
  EXPECT_EQ(rd_counter_value(RD_COUNTER_COMPILES), compiles);
  EXPECT_FAILS(Times(scope_, dropped, 2), RD_ERROR_CLOSED, "capture");
  EXPECT_EQ(rd_release(kept), RD_OK);
}

TEST_F(CApiTest, AnEndWithNoBeginIsAnError) {
  const rd_spec spec = VectorSpec(2);
  EXPECT_FAILS(rd_jit_end(scope_, &x_, 1), RD_ERROR_JIT, "rd_jit_begin");
  EXPECT_FAILS(rd_compile_input(scope_, "x", &spec), RD_ERROR_JIT, "rd_compile_begin");
  EXPECT_FAILS(rd_compile_output(scope_, "y", x_), RD_ERROR_JIT, "rd_compile_begin");
  EXPECT_FAILS(rd_compile_end(scope_), RD_ERROR_JIT, "rd_compile_begin");
  ExpectNoCaptureIsOpen();
}

TEST_F(CApiTest, TheWrongEndLeavesTheCaptureOpen) {
  rd_compile_begin(scope_, nullptr);
  rd_jit_begin(scope_, jit_, nullptr, 0);
  EXPECT_FAILS(rd_compile_end(scope_), RD_ERROR_JIT, "rd_compile_begin");
  EXPECT_EQ(rd_jit_end(scope_, nullptr, 0), RD_OK);
  EXPECT_FAILS(rd_jit_end(scope_, nullptr, 0), RD_ERROR_JIT, "rd_jit_begin");
  EXPECT_EQ(rd_capture_abort(scope_), RD_OK);
  ExpectNoCaptureIsOpen();
}

TEST_F(CApiTest, AnEndOrAnAbortClosesACaptureThatHoldsAnError) {
  const int64_t handles = HandlesLive();
  const auto fail = [&] { Apply(scope_, "matmul", {Word(x_), Word(Vector(scope_, {1}))}); };
  rd_jit_begin(scope_, jit_, &x_, 1);
  fail();
  EXPECT_FAILS(rd_jit_end(scope_, &x_, 1), RD_ERROR_VALUE, "matmul");
  rd_compile_begin(scope_, nullptr);
  fail();
  EXPECT_FAILS(rd_compile_end(scope_), RD_ERROR_VALUE, "matmul");
  rd_compile_begin(scope_, nullptr);
  fail();
  EXPECT_FAILS(rd_capture_abort(scope_), RD_ERROR_VALUE, "matmul");
  ExpectNoCaptureIsOpen();
  EXPECT_EQ(HandlesLive(), handles);
}

TEST_F(CApiTest, BeginsWithNoEndReachALimit) {
  for (int i = 0; i < 100'000 && rd_jit_begin(scope_, jit_, &x_, 1) == RD_OK; ++i) {
    Times(scope_, x_, 2);
  }
  EXPECT_THAT(Error(), IsError(RD_ERROR_JIT, "nest"));
}

TEST_F(CApiTest, ReleasingAScopeAbortsItsCaptures) {
  const int64_t handles = HandlesLive();
  const rd_scope scope = rd_scope_create(0);
  const rd_spec spec = VectorSpec(2);
  rd_jit_begin(scope, jit_, &x_, 1);
  Apply(scope, "assign", {Word(x_), Word(Times(scope, x_, 2))});
  rd_compile_begin(scope, nullptr);
  Apply(scope, "assign", {Word(x_), Word(rd_compile_input(scope, "y", &spec))});
  rd_jit_begin(scope, jit_, nullptr, 0);
  EXPECT_THAT(TakeError(scope), IsError(RD_OK, ""));

  EXPECT_EQ(rd_release(scope), RD_OK);
  EXPECT_EQ(HandlesLive(), handles);
  // A jitted body's write stands, and that of a program which never ran does not.
  EXPECT_THAT(Read(scope_, x_), ElementsAre(2, 4));
}

TEST_F(CApiTest, AJitReleasedDuringItsCallStillEndsIt) {
  rd_jit_begin(scope_, jit_, &x_, 1);
  rd_release(jit_);
  const rd_tensor result = Times(scope_, x_, 2);
  rd_jit_end(scope_, &result, 1);
  EXPECT_THAT(Read(scope_, result), ElementsAre(2, 4));
}

TEST_F(CApiTest, ACaptureMayEndOnAnotherThread) {
  rd_jit_begin(scope_, jit_, &x_, 1);
  const rd_tensor result = Times(scope_, x_, 2);
  std::thread([&] { EXPECT_EQ(rd_jit_end(scope_, &result, 1), RD_OK); }).join();
  EXPECT_THAT(Read(scope_, result), ElementsAre(2, 4));
}

TEST_F(CApiTest, AnInputKeptPastItsCompileHasNoValue) {
  const rd_spec spec = VectorSpec(2);
  rd_compile_begin(scope_, nullptr);
  const rd_tensor input = rd_compile_input(scope_, "x", &spec);
  rd_keep(scope_, input);
  rd_capture_abort(scope_);
  Read(scope_, Times(scope_, input, 2));
  EXPECT_THAT(Error(), IsError(RD_ERROR_JIT, "compile"));
  rd_release(input);
}

// ---- The caller's memory ----

TEST_F(CApiTest, ARunWritesExactlyItsOutputs) {
  std::array<float, 8> memory = {-1, -1, -1, 1, 2, -1, -1, -1};
  const std::span all(memory);
  const rd_array input = Over(all.subspan(3, 2));
  // The first claims more room than it needs, and that spare room may hold anything.
  std::array outputs = {Over(all.subspan(1)), Over(all.subspan(5, 2))};
  for (rd_array& output : outputs) output.spec = {};
  EXPECT_EQ(rd_program_run(program_, &input, 1, outputs.data(), 2, nullptr), RD_OK);
  EXPECT_THAT(memory, ElementsAre(-1, 2, 4, 1, 2, 3, 6, -1));
  EXPECT_EQ(outputs[0].spec.dtype, RD_FLOAT32);
  EXPECT_EQ(outputs[0].spec.rank, 1);
  EXPECT_EQ(outputs[0].spec.shape[0], 2);
}

TEST_F(CApiTest, OverlappingOutputsAreRefusedBeforeAnyWrite) {
  std::array<float, 8> memory;
  memory.fill(1);
  const auto at = [&](int first) { return Over(std::span(memory).subspan(first, 2)); };
  for (const int first : {1, 2, 3}) {
    EXPECT_THAT(RunProgram(at(2), {at(first), at(6)}), IsError(RD_ERROR_VALUE, "overlaps"));
    EXPECT_THAT(RunProgram(at(2), {at(6), at(first)}), IsError(RD_ERROR_VALUE, "output 'thrice'"));
    EXPECT_THAT(RunProgram(at(6), {at(2), at(first)}), IsError(RD_ERROR_VALUE, "output 'twice'"));
  }
  EXPECT_THAT(memory, Each(1));
}

TEST_F(CApiTest, ShortOrMisalignedMemoryIsRefusedBeforeAnyWrite) {
  float x[2] = {1, 2}, twice[3] = {}, thrice[2] = {};
  const auto shortened = [](rd_array array) {
    --array.bytes;
    return array;
  };
  EXPECT_THAT(RunProgram(Over(x), {Over(twice), shortened(Over(thrice))}),
              IsError(RD_ERROR_VALUE, "output 'thrice': the memory is too short"));
  const rd_array short_x = shortened(Over(x));
  EXPECT_THAT(RunProgram(short_x, {Over(twice), Over(thrice)}),
              IsError(RD_ERROR_VALUE, "argument 'x': the memory is too short"));
  const rd_array misaligned = {{}, reinterpret_cast<char*>(twice) + 1, 8};
  EXPECT_THAT(RunProgram(Over(x), {misaligned, Over(thrice)}), IsError(RD_ERROR_VALUE, "aligned"));
  EXPECT_FAILS(rd_tensor_from_array(scope_, &short_x), RD_ERROR_VALUE, "7 bytes");
  EXPECT_FAILS(rd_tensor_read(scope_, x_, twice, 7), RD_ERROR_VALUE, "7 bytes");
  EXPECT_THAT(twice, Each(0));
  EXPECT_THAT(thrice, Each(0));
}

TEST_F(CApiTest, ARunNeedsEveryInputAndOutput) {
  const rd_array input = Over({});
  std::array<rd_array, 2> out = {};
  EXPECT_REPORTS(rd_program_run(program_, &input, 0, out.data(), 2, &error), RD_ERROR_TYPE, "(x)");
  EXPECT_REPORTS(rd_program_run(program_, &input, 1, out.data(), 1, &error), RD_ERROR_TYPE,
                 "2 outputs");
  // Empty arrays need no memory.
  EXPECT_THAT(RunProgram(input, out), IsError(RD_OK, ""));
}

TEST_F(CApiTest, OutputsAreSizedFromSpecsAlone) {
  const rd_array input = {VectorSpec(5)};
  std::array<rd_array, 2> outputs = {};
  EXPECT_EQ(rd_program_size_outputs(program_, &input, 1, outputs.data(), 2, nullptr), RD_OK);
  EXPECT_EQ(outputs[1].spec.shape[0], 5);
  EXPECT_EQ(outputs[1].bytes, 20);
}

}  // namespace
}  // namespace rondel::c_api
