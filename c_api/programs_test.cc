// Signatures, weights and saved files, through rondel.h.
#include <array>
#include <atomic>
#include <bit>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "c_api/test_support.h"

namespace rondel::c_api {
namespace {

using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <typename T>
rd_array NumberAt(T& number, rd_dtype dtype) {
  return {{.dtype = dtype, .rank = RD_RANK_NUMBER}, &number, sizeof(number)};
}

std::string Contents(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

// step(cache, x, position, scale = 2): writes x * scale + bias to cache[position], and returns the
// sum of the cache up to there.
class StepTest : public ScopeTest {
 protected:
  StepTest() {
    rd_dim position = 0;
    rd_dim end = 0;
    rd_dim_symbol("position", 0, 3, &position, nullptr);
    rd_dim_apply(scope_, RD_DIM_ADD, position, 1, &end);
    const rd_spec cache_spec = VectorSpec(4);
    const rd_spec x_spec = VectorSpec(1);
    const rd_value two = Number(2);
    rd_compile_begin(scope_, nullptr);
    rd_compile_name_weight(scope_, bias_, "bias", 0);
    const rd_tensor cache = rd_compile_writable_input(scope_, "cache", &cache_spec);
    const rd_tensor x = rd_compile_input(scope_, "x", &x_spec);
    rd_compile_dim_input(scope_, "position", position, nullptr, 0);
    const rd_tensor scale = rd_compile_scalar_input(scope_, "scale", RD_FLOAT32, 0, &two, 1);
    const rd_tensor scaled = Apply(scope_, "multiply", {Word(x), Word(scale)});
    Apply(scope_, "assign",
          {Word(Slice(cache, position, end)),
           Word(Apply(scope_, "add", {Word(scaled), Word(bias_)}))});
    rd_compile_output(scope_, "total", Apply(scope_, "sum", {Word(Slice(cache, 0, end))}));
    program_ = rd_compile_end(scope_);
  }

  ~StepTest() override {
    rd_release(program_);
    std::filesystem::remove(path_);
  }

  rd_tensor Slice(rd_tensor x, rd_dim start, rd_dim stop) const {
    return Apply(scope_, "getitem",
                 {Word(x),
                  {RD_VALUE_LIST, {1}},
                  {RD_VALUE_SLICE, {0}},
                  {RD_VALUE_DIM, {start}},
                  {RD_VALUE_DIM, {stop}},
                  {RD_VALUE_NONE, {0}}});
  }

  static rd_error Run(rd_program program, const std::vector<rd_array>& inputs, float& total) {
    rd_array output = Over({&total, 1});
    rd_error error;
    rd_program_run(program, inputs.data(), std::ssize(inputs), &output, 1, &error);
    return error;
  }

  rd_error Run(const std::vector<rd_array>& inputs) { return Run(program_, inputs, total_); }
  rd_array Position() { return NumberAt(position_, RD_INT32); }

  rd_error LoadError(const std::string& contents, const rd_load_options* options = nullptr) const {
    std::ofstream(path_, std::ios::binary) << contents;
    rd_error error;
    EXPECT_EQ(rd_program_load(path_.c_str(), options, &error), 0);
    return error;
  }

  std::string Saved(const char* targets) const {
    EXPECT_EQ(rd_program_save(scope_, program_, path_.c_str(), targets), RD_OK);
    return Contents(path_);
  }

  const rd_tensor bias_ = Vector(scope_, {100});
  const std::string path_ = testing::TempDir() + "/step.rondel";
  rd_program program_ = 0;
  std::array<float, 4> cache_ = {1, 2, 3, 4};
  std::array<float, 1> one_ = {1};
  int32_t position_ = 1;
  float total_ = 0;
};

using HostMemoryTest = ScopeTest;

TEST_F(HostMemoryTest, CallsOnArraysAndReadsWhatIsReady) {
  const rd_spec spec = VectorSpec(2);
  rd_compile_begin(scope_, nullptr);
  rd_compile_output(scope_, "y", Times(scope_, rd_compile_input(scope_, "x", &spec), 3));
  const rd_program program = rd_compile_end(scope_);
  std::array<float, 2> x = {1, 2};
  const rd_array input = Over(x);
  rd_tensor y = 0;
  ASSERT_EQ(rd_program_call_arrays(scope_, program, &input, 1, &y, 1), RD_OK);

  std::array<float, 2> read = {};
  rd_array array = Over(std::span(read).first(1));
  ASSERT_EQ(rd_tensor_read_if_ready(scope_, y, &array), RD_OK);
  EXPECT_EQ(array.bytes, sizeof(read));
  EXPECT_THAT(read, ElementsAre(0, 0));
  ASSERT_EQ(rd_tensor_read_if_ready(scope_, y, &array), RD_OK);
  EXPECT_EQ(array.spec.shape[0], 2);
  EXPECT_THAT(read, ElementsAre(3, 6));
  ASSERT_EQ(rd_tensor_read_if_ready(scope_, Times(scope_, y, 2), &array), RD_OK);
  EXPECT_EQ(array.spec.rank, RD_RANK_ABSENT);

  EXPECT_EQ(rd_program_call_arrays(scope_, program, &input, 1, &y, 0), RD_ERROR_TYPE);
  rd_scope_take_error(scope_, nullptr);
  rd_release(program);
}

TEST_F(StepTest, ACallOnArraysCannotWriteToOne) {
  std::array<float, 4> cache = {};
  int64_t position = 0;
  const std::array inputs = {Over(cache), Over(std::span(cache).first(1)),
                             NumberAt(position, RD_INT64)};
  rd_tensor total = 0;
  rd_program_call_arrays(scope_, program_, inputs.data(), inputs.size(), &total, 1);
  rd_error error;
  rd_scope_take_error(scope_, &error);
  EXPECT_THAT(error, IsError(RD_ERROR_TYPE, "'cache' is written"));
}

TEST_F(StepTest, WritesTheCallersMemoryInPlace) {
  const int64_t copies = rd_counter_value(RD_COUNTER_FALLBACK_COPIES);
  EXPECT_THAT(Run({Over(cache_), Over(one_), Position()}), IsError(RD_OK, ""));
  EXPECT_EQ(total_, 103);
  position_ = 3;
  double scale = 5;
  EXPECT_THAT(Run({Over(cache_), Over(one_), Position(), NumberAt(scale, RD_FLOAT64)}),
              IsError(RD_OK, ""));
  EXPECT_THAT(cache_, ElementsAre(1, 102, 3, 105));
  EXPECT_EQ(total_, 211);
  EXPECT_EQ(rd_counter_value(RD_COUNTER_FALLBACK_COPIES), copies);
}

TEST_F(StepTest, NamesAWrongArgumentAndWritesNothing) {
  const rd_array absent = {{.rank = RD_RANK_ABSENT}};
  float half = 0.5;
  EXPECT_THAT(Run({Over(cache_), Over(one_)}), IsError(RD_ERROR_TYPE, "'position' is missing"));
  EXPECT_THAT(Run({Over(cache_), absent, Position()}), IsError(RD_ERROR_TYPE, "'x' is missing"));
  EXPECT_THAT(Run({Over(cache_), Position(), Position()}),
              IsError(RD_ERROR_TYPE, "'x': expected a tensor of float32[1], got the number 1"));
  EXPECT_THAT(Run({Over(cache_), Over(one_), Position(), Over(one_)}),
              IsError(RD_ERROR_TYPE, "'scale': expected a number, got a tensor of float32[1]"));
  EXPECT_THAT(Run({Over(cache_), Over(one_), NumberAt(half, RD_FLOAT32)}),
              IsError(RD_ERROR_TYPE, "'position': expected an integer, got the number 0.5"));
  EXPECT_THAT(Run({Over(cache_), Over({&cache_[2], 1}), Position()}),
              IsError(RD_ERROR_VALUE, "'x' overlaps argument 'cache'"));
  position_ = 4;
  EXPECT_THAT(Run({Over(cache_), Over(one_), Position()}),
              IsError(RD_ERROR_VALUE, "position would be 4, outside its bounds of 0 to 3"));
  EXPECT_THAT(cache_, ElementsAre(1, 2, 3, 4));
}

TEST_F(StepTest, DescribesItself) {
  const auto attribute = [&](rd_attribute which, int64_t index) {
    int64_t value = -1;
    rd_program_attribute(scope_, program_, which, index, &value);
    return value;
  };
  EXPECT_EQ(attribute(RD_ATTRIBUTE_INPUT_KIND, 0), RD_INPUT_WRITABLE);
  EXPECT_STREQ(rd_dim_text(scope_, attribute(RD_ATTRIBUTE_INPUT_DIM, 2)), "position");
  EXPECT_EQ(attribute(RD_ATTRIBUTE_INPUT_DEFAULT_KIND, 2), RD_VALUE_NONE);
  EXPECT_EQ(std::bit_cast<double>(attribute(RD_ATTRIBUTE_INPUT_DEFAULT_BITS, 3)), 2);
  EXPECT_EQ(attribute(RD_ATTRIBUTE_NODE_KIND, 0), RD_NODE_OUTPUT);
  int64_t index = -1;
  EXPECT_EQ(rd_program_find(program_, RD_PROGRAM_INPUTS, "scale", &index, nullptr), RD_OK);
  EXPECT_EQ(index, 3);
  EXPECT_REPORTS(rd_program_find(program_, RD_PROGRAM_WEIGHTS, "gain", &index, &error),
                 RD_ERROR_TYPE, "'gain'; the program's weights are (bias)");
  EXPECT_FAILS(rd_program_attribute(scope_, program_, RD_ATTRIBUTE_NODE_KIND, 1, &index),
               RD_ERROR_INDEX, "no node 1");
}

TEST_F(StepTest, RefusesAResultThatIsNotOneTree) {
  using Nodes = std::vector<std::pair<rd_node_kind, int64_t>>;
  for (const Nodes& nodes :
       {Nodes{{RD_NODE_TUPLE, 2}, {RD_NODE_NONE, 0}}, Nodes{{RD_NODE_OUTPUT, 0}},
        Nodes{{RD_NODE_NONE, 0}, {RD_NODE_NONE, 0}}, Nodes{{RD_NODE_LIST, -1}},
        Nodes(1000, {RD_NODE_LIST, 1})}) {
    rd_compile_begin(scope_, nullptr);
    for (const auto& [kind, value] : nodes) rd_compile_node(scope_, kind, value, nullptr);
    EXPECT_FAILS(rd_compile_end(scope_), RD_ERROR_VALUE, "the result");
  }
}

TEST_F(StepTest, CallsGoOnWhileWeightsAreReplacedAndTheProgramIsReleased) {
  std::atomic<int> calls = 0;
  std::vector<std::thread> threads(3);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      std::array<float, 4> cache = {};
      float total = 0;
      for (;; ++calls) {
        const rd_error error = Run(program_, {Over(cache), Over(one_), Position()}, total);
        if (error.code != RD_OK) return [&] { EXPECT_EQ(error.code, RD_ERROR_CLOSED); }();
        EXPECT_THAT(total, AnyOf(102, 202));
      }
    });
  }
  for (int round = 0; round < 200 || calls < 200; ++round) {
    float bias = round % 2 == 0 ? 200 : 100;
    const rd_array array = Over({&bias, 1});
    const int64_t index = 0;
    EXPECT_EQ(rd_program_replace_weights(program_, &index, &array, 1, nullptr), RD_OK);
  }
  EXPECT_EQ(rd_release(program_), RD_OK);
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(rd_release(program_), RD_ERROR_CLOSED);
}

TEST_F(StepTest, AFileThatIsCutShortOrLengthenedNeverLoads) {
  const std::string whole = Saved("x86-64-v3");
  for (size_t size = 0; size < whole.size(); ++size) {
    ASSERT_THAT(LoadError(whole.substr(0, size)), IsError(RD_ERROR_VALUE, "cut short")) << size;
  }
  EXPECT_THAT(LoadError(whole + '\0'), IsError(RD_ERROR_VALUE, "damaged"));
}

TEST_F(StepTest, AFileWithAnyBitFlippedNeverLoads) {
  const std::string whole = Saved("x86-64-v3");
  std::fstream file(path_, std::ios::binary | std::ios::in | std::ios::out);
  for (int64_t i = 0; i < std::ssize(whole); ++i) {
    for (int bit = 0; bit < 8; ++bit) {
      file.seekp(i).put(static_cast<char>(whole[i] ^ (1 << bit))).flush();
      rd_error error;
      ASSERT_EQ(rd_program_load(path_.c_str(), nullptr, &error), 0) << i;
      ASSERT_THAT(error, IsError(RD_ERROR_VALUE, i < 8 ? "not a saved" : "damaged")) << i;
    }
    file.seekp(i).put(whole[i]).flush();
  }
  EXPECT_EQ(rd_release(rd_program_load(path_.c_str(), nullptr, nullptr)), RD_OK);
  std::string newer = whole;
  newer[8] = 2;
  EXPECT_THAT(LoadError(newer), IsError(RD_ERROR_VALUE, "format version 2"));
}

TEST_F(StepTest, CompilesTheGraphWhenNoCodeFits) {
  Saved("x86-64-v4");
  const rd_load_options options = {.size = sizeof(options), .max_target = "x86-64-v3"};
  const rd_program loaded = rd_program_load(path_.c_str(), &options, nullptr);
  EXPECT_STREQ(rd_program_target(scope_, loaded), "x86-64-v3");
  EXPECT_THAT(rd_program_text(scope_, loaded), HasSubstr("position"));
  EXPECT_THAT(Run(loaded, {Over(cache_), Over(one_), Position()}, total_), IsError(RD_OK, ""));
  EXPECT_EQ(total_, 103);
  rd_release(loaded);
}

}  // namespace
}  // namespace rondel::c_api
