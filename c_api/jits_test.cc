// What rondel.h promises about a jitted function's reports, dynamic axes and replays.
#include <array>
#include <vector>

#include "c_api/rondel.h"
#include "c_api/test_support.h"

namespace rondel::c_api {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class JitTest : public ScopeTest {
 protected:
  rd_tensor Double(rd_tensor x) const {
    rd_jit_begin(scope_, jit_, &x, 1);
    rd_jit_name_arguments(scope_, "features");
    const rd_tensor result = Times(scope_, x, 2);
    rd_jit_end(scope_, &result, 1);
    return result;
  }

  // Of `x *= 3; return x * 2`.
  rd_replay RecordReplay(rd_tensor x) const {
    rd_jit_begin(scope_, jit_, &x, 1);
    Apply(scope_, "assign", {Word(x), Word(Times(scope_, x, 3))});
    const rd_tensor result = Times(scope_, x, 2);
    rd_replay replay = 0;
    rd_jit_end_for_replay(scope_, &result, 1, &x, 1, &replay);
    return replay;
  }

  bool Replay(rd_replay replay, rd_tensor x) const {
    int64_t replayed = -1;
    EXPECT_EQ(rd_jit_replay(scope_, jit_, replay, &x, 1, &replayed), RD_OK);
    return replayed != 0;
  }

  void KeepOnlyOneCapture() {
    const rd_jit_options options = {.size = sizeof(options), .max_captures = 1};
    rd_release(jit_);
    jit_ = rd_jit_create(&options, nullptr);
  }

  rd_dim Length(rd_tensor vector) const {
    rd_spec spec = {};
    rd_tensor_spec(scope_, vector, &spec);
    return spec.shape[0];
  }

  const char* Explain() const { return rd_jit_explain(scope_, jit_); }
};

TEST_F(JitTest, TheExplanationUsesTheNamesOfArguments) {
  Double(x_);
  Double(Vector(scope_, {1, 2, 3}));
  EXPECT_THAT(Explain(), HasSubstr("argument 'features' changed from float32[2] to float32[3]"));
}

TEST_F(JitTest, APlaceBelongsToTheNextReadInABody) {
  rd_jit_locate_read(scope_, "outside.c:1");
  rd_jit_begin(scope_, jit_, &x_, 1);
  EXPECT_THAT(Read(scope_, Vector(scope_, {5})), ElementsAre(5));
  rd_jit_locate_read(scope_, "model.c:12");
  EXPECT_THAT(Read(scope_, Times(scope_, x_, 2)), ElementsAre(2, 4));
  Read(scope_, Vector(scope_, {1, 2, 3}));
  rd_jit_end(scope_, nullptr, 0);
  EXPECT_EQ(Stat(RD_JIT_GRAPH_BREAKS), 3);
  EXPECT_THAT(Explain(), AllOf(HasSubstr("float32[1] tensor\n"),
                               HasSubstr("float32[2] tensor at model.c:12\n"),
                               HasSubstr("float32[3] tensor\n")));
}

TEST_F(JitTest, TheWarningIsGivenOnce) {
  KeepOnlyOneCapture();
  Double(x_);
  EXPECT_EQ(rd_jit_take_warning(scope_, jit_), nullptr);
  Double(Vector(scope_, {1, 2, 3}));
  EXPECT_THAT(rd_jit_take_warning(scope_, jit_), HasSubstr("argument 'features' changed"));
  Double(x_);
  EXPECT_EQ(rd_jit_take_warning(scope_, jit_), nullptr);
  EXPECT_EQ(Stat(RD_JIT_EVICTIONS), 2);
}

TEST_F(JitTest, TheProgramOfTheLastCallOutlivesItsJit) {
  EXPECT_FAILS(rd_jit_program(scope_, jit_), RD_ERROR_JIT, "until it has been called");
  Double(Vector(scope_, {1, 2, 3}));
  Double(x_);
  const rd_program program = rd_jit_program(scope_, jit_);
  rd_release(jit_);
  EXPECT_STREQ(rd_program_name(scope_, program, RD_PROGRAM_INPUTS, 0), "features");
  std::array<float, 2> in = {3, 4};
  std::array<float, 2> out = {};
  const rd_array input = Over(in);
  rd_array output = Over(out);
  EXPECT_EQ(rd_program_run(program, &input, 1, &output, 1, nullptr), RD_OK);
  EXPECT_THAT(out, ElementsAre(6, 8));
  rd_release(program);
}

TEST_F(JitTest, ADynamicAxisIsSymbolicOnlyInTheBody) {
  for (const int length : {2, 5, 3}) {
    const rd_tensor x = Vector(scope_, std::vector<float>(length, 1));
    const int64_t handles = HandlesLive();
    rd_jit_begin(scope_, jit_, &x, 1);
    const rd_tensor view = rd_jit_dynamic_axis(scope_, x, -1, "rows");
    EXPECT_LT(Length(view), RD_MIN_LITERAL_DIM);
    const rd_tensor result = Times(scope_, view, 2);
    rd_jit_end(scope_, &result, 1);
    EXPECT_EQ(HandlesLive(), handles + 1);
    EXPECT_EQ(Length(x), length);
    ASSERT_EQ(Length(result), length);
    EXPECT_EQ(Read(scope_, result), std::vector<float>(length, 2));
  }
  EXPECT_EQ(Stat(RD_JIT_CAPTURES), 1);
}

TEST_F(JitTest, AnAbortLeavesADynamicArgumentPlainAndWritten) {
  rd_jit_begin(scope_, jit_, &x_, 1);
  const rd_tensor view = rd_jit_dynamic_axis(scope_, x_, 0, "rows");
  Apply(scope_, "assign", {Word(view), Word(Times(scope_, view, 3))});
  rd_capture_abort(scope_);
  ASSERT_EQ(Length(x_), 2);
  EXPECT_THAT(Read(scope_, Double(x_)), ElementsAre(6, 12));
}

TEST_F(JitTest, BadArgumentsAreRefused) {
  EXPECT_FAILS(rd_jit_dynamic_axis(scope_, x_, 0, "n"), RD_ERROR_JIT, "jit");
  EXPECT_FAILS(rd_jit_name_arguments(scope_, "x"), RD_ERROR_JIT, "jit");
  EXPECT_FAILS(rd_jit_set_body_reason(scope_, jit_, nullptr), RD_ERROR_VALUE, "reason");
  EXPECT_FAILS(rd_jit_replay(scope_, jit_, 0, &x_, 1, nullptr), RD_ERROR_VALUE, "replayed");
  rd_jit_begin(scope_, jit_, &x_, 1);
  EXPECT_FAILS(rd_jit_dynamic_axis(scope_, x_, 1, "n"), RD_ERROR_VALUE, "axis 1");
  EXPECT_FAILS(rd_jit_dynamic_axis(scope_, x_, -2, "n"), RD_ERROR_VALUE, "axis -2");
  EXPECT_FAILS(rd_jit_dynamic_axis(scope_, x_, 0, nullptr), RD_ERROR_VALUE, "name");
  EXPECT_FAILS(rd_jit_name_arguments(scope_, nullptr), RD_ERROR_VALUE, "names");
  EXPECT_FAILS(rd_jit_locate_read(scope_, nullptr), RD_ERROR_VALUE, "place");
  EXPECT_FAILS(rd_jit_end_for_replay(scope_, nullptr, 0, &x_, 1, nullptr), RD_ERROR_VALUE,
               "replay");
  EXPECT_FAILS(rd_capture_abort(scope_), RD_ERROR_JIT, "no capture is open");
}

TEST_F(JitTest, AReplayRepeatsTheCallAndItsWritesOnOtherTensors) {
  const rd_replay replay = RecordReplay(x_);
  const rd_tensor y = Vector(scope_, {10, 20});
  ASSERT_TRUE(Replay(replay, y));
  EXPECT_THAT(Read(scope_, rd_result(scope_, 0)), ElementsAre(60, 120));
  EXPECT_THAT(Read(scope_, y), ElementsAre(30, 60));
  EXPECT_THAT(Read(scope_, x_), ElementsAre(3, 6));
  EXPECT_EQ(Stat(RD_JIT_REPLAYS), 1);
  EXPECT_EQ(Stat(RD_JIT_BODY_RUNS), 1);
  rd_release(replay);
  int64_t replayed;
  EXPECT_FAILS(rd_jit_replay(scope_, jit_, replay, &y, 1, &replayed), RD_ERROR_CLOSED, "replay");
}

TEST_F(JitTest, AReplayThatDoesNotFitChangesNothing) {
  KeepOnlyOneCapture();
  const rd_replay replay = RecordReplay(x_);
  const rd_tensor longer = Vector(scope_, {1, 2, 3});
  EXPECT_FALSE(Replay(replay, longer));
  rd_compile_begin(scope_, nullptr);
  EXPECT_FALSE(Replay(replay, x_));
  rd_capture_abort(scope_);
  EXPECT_THAT(Read(scope_, Double(longer)), ElementsAre(2, 4, 6));
  EXPECT_FALSE(Replay(replay, x_)) << "its program has been dropped";
  EXPECT_THAT(Read(scope_, x_), ElementsAre(3, 6));
  rd_release(replay);
}

TEST_F(JitTest, ACallThatReadsAValueHasNoReplay) {
  rd_jit_begin(scope_, jit_, &x_, 1);
  Read(scope_, x_);
  rd_replay replay = 1;
  EXPECT_EQ(rd_jit_end_for_replay(scope_, nullptr, 0, &x_, 1, &replay), RD_OK);
  EXPECT_EQ(replay, 0);
  EXPECT_THAT(Explain(), HasSubstr("the body runs on each call: it reads a tensor's value"));
}

TEST_F(JitTest, TheBindingSaysWhyTheBodyRuns) {
  rd_jit_set_body_reason(scope_, jit_, "it prints");
  EXPECT_THAT(Explain(), HasSubstr("the body runs on each call: it prints"));
  rd_jit_set_body_reason(scope_, jit_, "");
  EXPECT_THAT(Explain(), Not(HasSubstr("the body runs")));
}

}  // namespace
}  // namespace rondel::c_api
