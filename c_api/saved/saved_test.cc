// Runs the files of save_sample.py, in the full library and in the runtime-only one.
#include <array>
#include <string>
#include <thread>
#include <vector>

#include "c_api/saved/sample.h"
#include "c_api/test_support.h"

namespace rondel::c_api {
namespace {

using ::testing::ElementsAre;

bool HasCompiler() { return rd_op_find("add") >= 0; }

void ExpectWorks(const Sample& sample) {
  ASSERT_THAT(sample.load_error, IsError(RD_OK, ""));
  const Sample::Result result = sample.Run({0, 5});
  EXPECT_THAT(result.error, IsError(RD_OK, ""));
  EXPECT_THAT(result.scores, ElementsAre(8, 10, 12, 108, 150, 192));
  EXPECT_THAT(result.log, ElementsAre(0, 192));
  EXPECT_EQ(result.calls, 2);
  EXPECT_THAT(sample.Run({6}).error, IsError(RD_ERROR_INDEX, "6"));
  EXPECT_THAT(sample.Run({}).error, IsError(RD_ERROR_VALUE, "batch = 0"));
}

TEST(SavedTest, RunsAFreshFileAtEachLevel) {
  ExpectWorks(Sample("both"));
  ExpectWorks(Sample("both", {.max_target = "x86-64-v3"}));
}

// Never save this file again: it stands for those that users have.
TEST(SavedTest, RunsTheCodeOfTheFirstRelease) {
  const int64_t compiles = rd_counter_value(RD_COUNTER_COMPILES);
  ExpectWorks(Sample("release_0_1"));
  ExpectWorks(Sample("release_0_1", {.max_target = "x86-64-v3"}));
  EXPECT_EQ(rd_counter_value(RD_COUNTER_COMPILES), compiles);
}

TEST(SavedTest, CompilesTheGraphOfTheFirstReleaseOrRefusesTo) {
  const Sample old("release_0_1");
  const rd_scope scope = rd_scope_create(0);
  rd_program_code(scope, old.program, "x86-64-v3");
  EXPECT_THAT(TakeError(scope),
              IsError(HasCompiler() ? RD_OK : RD_ERROR_UNSUPPORTED,
                      HasCompiler() ? "" : "rd_program_code needs the full library"));
  rd_release(scope);
}

TEST(SavedTest, WithNoCodeThatFitsCompilesOrSaysWhatIsMissing) {
  const Sample wide("only_v4", {.max_target = "x86-64-v3"});
  const Sample gpu("only_gpu");
  if (HasCompiler()) {
    ExpectWorks(wide);
    ExpectWorks(gpu);
  } else {
    EXPECT_THAT(wide.load_error, IsError(RD_ERROR_UNSUPPORTED, "avx512f"));
    EXPECT_THAT(gpu.load_error, IsError(RD_ERROR_UNSUPPORTED, "sm_80 needs a GPU"));
  }
}

TEST(SavedTest, DescribesAProgramAndLeavesNothingBehind) {
  const int64_t handles = HandlesLive();
  const int64_t bytes = rd_counter_value(RD_COUNTER_BYTES_LIVE);
  {
    const Sample sample("both");
    const rd_scope scope = rd_scope_create(0);
    rd_spec spec = {};
    rd_program_spec(scope, sample.program, RD_PROGRAM_OUTPUTS, 0, &spec);
    EXPECT_STREQ(rd_dim_text(scope, spec.shape[0]), "batch");
    EXPECT_STREQ(rd_program_name(scope, sample.program, RD_PROGRAM_OUTPUTS, 1), "counts.0");
    EXPECT_THAT(rd_program_text(scope, sample.program), testing::HasSubstr("matmul"));
    EXPECT_EQ(rd_program_text(scope, scope), nullptr);
    EXPECT_THAT(TakeError(scope), IsError(RD_ERROR_TYPE, "expected a program, got a scope"));
    EXPECT_EQ(sample.Run({1}).calls, 2);
    rd_release(scope);
  }
  EXPECT_EQ(HandlesLive(), handles);
  EXPECT_EQ(rd_counter_value(RD_COUNTER_BYTES_LIVE), bytes);
}

TEST(SavedTest, CallsTakeTurnsAtTheStateWhileWeightsChange) {
  const Sample sample("both", {.max_concurrency = 2});
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 250; ++i) EXPECT_THAT(sample.Run({0}).log[1], testing::AnyOf(12, 2));
    });
  }
  std::array<float, 6> ones = {1, 1, 1, 1, 1, 1};
  const rd_array matrix = {{RD_FLOAT32, 0, 2, {2, 3}}, ones.data(), sizeof(ones)};
  int64_t index = 0;
  rd_program_find(sample.program, RD_PROGRAM_WEIGHTS, "matrix", &index, nullptr);
  EXPECT_EQ(rd_program_replace_weights(sample.program, &index, &matrix, 1, nullptr), RD_OK);
  threads.clear();
  const Sample::Result last = sample.Run({0});
  EXPECT_EQ(last.calls, 1002);
  EXPECT_EQ(last.log[1], 2);
}

}  // namespace
}  // namespace rondel::c_api
