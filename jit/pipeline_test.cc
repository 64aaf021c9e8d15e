// What the scheduler makes of typical code. The property tests check the values.
#include "jit/pipeline.h"

#include <memory>
#include <string>

#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "jit/graph/build.h"

namespace rondel {
namespace {

using build::Map;
using build::MatMul;
using build::Reduce;

class PipelineTest : public testing::Test {
 protected:
  Value Input(Shape shape, bool is_weight = false) {
    inputs_.push_back({build::Parameter({DType::kFloat32, std::move(shape)}), is_weight});
    return inputs_.back().parameter;
  }
  Value Weight(Shape shape) { return Input(std::move(shape), /*is_weight=*/true); }

  Graph GraphOf(const std::vector<Value>& values, int first_replaces = -1) const {
    std::vector<Graph::Output> outputs;
    outputs.reserve(values.size());
    for (const Value& value : values)
      outputs.push_back({value, outputs.empty() ? first_replaces : -1});
    return {inputs_, outputs};
  }
  std::unique_ptr<Runner> Compiled(const std::vector<Value>& values,
                                   int first_replaces = -1) const {
    return Compile(GraphOf(values, first_replaces), {}).value();
  }
  int Kernels(const std::vector<Value>& values) const { return Compiled(values)->KernelCount(); }

  static Value Relu(const Value& x) { return Map(ScalarOp::kMax, x, build::Number(x.dtype(), 0)); }
  static Value Softmax(const Value& x) {
    const Value powers = Map(ScalarOp::kExp, x - Reduce(ScalarOp::kMax, x, {x.rank() - 1}, true));
    return powers / Reduce(ScalarOp::kAdd, powers, {x.rank() - 1}, true);
  }
  static Value WriteRow(const Value& x, const Value& row) {
    return build::Scatter(x, build::SliceAxis(build::Iota(x.shape()), 0, 2, 1), row,
                          /*unique=*/true);
  }

  const Dim batch_ = Dim::Symbol("batch", 0, 512);
  std::vector<Graph::Input> inputs_;
};

TEST_F(PipelineTest, SiblingsShareAKernelUnlessRealized) {
  const Value a = Input({batch_, 7});
  const Value b = Input({batch_, 7});
  EXPECT_EQ(Kernels({a + b, a - b, a * b}), 1);
  EXPECT_EQ(Kernels({build::Barrier(a + b), a - b, a * b}), 2);
  EXPECT_EQ(Kernels({build::Barrier(a + b), build::Barrier(a - b), build::Barrier(a * b)}), 3);
}

TEST_F(PipelineTest, ViewsAndMapsFuseIntoAReduction) {
  const Value x = build::Transpose(build::Reshape(Input({6, 20}), {12, 10}));
  const auto runner = Compiled({Reduce(ScalarOp::kAdd, x * x + 1.0, {0}) * 2.0});
  EXPECT_EQ(runner->KernelCount(), 1);
  EXPECT_EQ(runner->ArenaBytes({}).value(), 0);
}

TEST_F(PipelineTest, ASoftmaxIsOneKernelWithNoIntermediate) {
  const auto runner = Compiled({Softmax(Input({9, 100}) + Weight({100}))});
  EXPECT_EQ(runner->KernelCount(), 1);
  EXPECT_EQ(runner->ArenaBytes({}).value(), 0);
}

TEST_F(PipelineTest, ALongPolynomialFitsTheRegistersOfAvx2) {
  const Graph graph = GraphOf({Map(ScalarOp::kErf, Input({4096}))});
  const std::string assembly = Disassemble(graph, {.level = CpuLevel::kV3}).value();
  EXPECT_TRUE(absl::StrContains(assembly, "vfmadd"));
  EXPECT_FALSE(absl::StrContains(assembly, "%rsp")) << assembly;
}

TEST_F(PipelineTest, AProductTakesItsBiasActivationAndResidual) {
  const Value x = Input({batch_, 5, 48});
  const auto runner = Compiled({Relu(MatMul(x, Weight({48, 48})) + Weight({48})) + x});
  EXPECT_EQ(runner->KernelCount(), 1);
  EXPECT_GE(runner->DerivedBytes(), 48 * 48 * 4);
}

TEST_F(PipelineTest, WinogradsWeightsAreTransformedAheadOfTheCalls) {
  const Value x = build::Permute(Input({batch_, 30, 30, 64}), {0, 3, 1, 2});
  const Value y = Relu(build::Conv2d(x, Weight({64, 64, 3, 3}), {1, 1, 1, 1, 1}));
  const auto runner = Compiled({build::Permute(y, {0, 2, 3, 1})});
  EXPECT_EQ(runner->KernelCount(), 1);
  EXPECT_EQ(runner->DerivedBytes(), 36 * 64 * 64 * 4);
}

TEST_F(PipelineTest, AttentionIsOneKernel) {
  const auto heads = [&] { return build::Permute(Input({batch_, 4, 32}), {1, 0, 2}); };
  const Value one = build::Number(DType::kFloat32, 1);
  const auto runner = Compiled({build::Attention(heads(), heads(), heads(), one, Input({batch_}))});
  EXPECT_EQ(runner->KernelCount(), 1);
}

TEST_F(PipelineTest, ConvolutionsTakeTheirEpiloguesAndStayChannelsLast) {
  Value x = Input({1, 8, 20, 20});
  for (int layer = 0; layer < 3; ++layer) {
    x = Relu(build::Conv2d(x, Weight({8, 8, 3, 3}), {1, 1, 1, 1, 1}) + Weight({8, 1, 1}));
  }
  EXPECT_EQ(Kernels({x}), 3 + 1) << "one for each layer, and one to put the channels first again";
}

TEST_F(PipelineTest, WorkOnWeightsAloneIsPrepared) {
  const auto runner = Compiled({Softmax(Weight({4, 32}) * 2.0) + Input({4, 32})});
  EXPECT_EQ(runner->KernelCount(), 1);
  EXPECT_EQ(runner->DerivedBytes(), 4 * 32 * 4);
}

TEST_F(PipelineTest, ProgramsSharePackedWeightsUntilTheyChange) {
  const auto with_rows = [&](int64_t rows) {
    inputs_.clear();
    const Value x = Input({rows, 40});
    return Compiled({MatMul(x, Weight({40, 70}))});
  };
  const auto first = with_rows(3);
  const auto second = with_rows(50);
  const std::vector<float> ones(size_t{40} * 70, 1);
  const BufferRef weight = Buffer::CopyOf(ones.data(), std::ssize(ones) * 4).value();
  const auto prepared = first->Prepare({weight}).value();
  EXPECT_EQ(second->Prepare({weight}).value()->derived, prepared->derived);
  weight->MarkOverwritten();
  EXPECT_NE(second->Prepare({weight}).value()->derived, prepared->derived);
}

TEST_F(PipelineTest, WritesInPlaceOnlyBehindEveryReader) {
  const Value x = Input({8, 8});
  const Value row = Input({1, 8});
  EXPECT_TRUE(Compiled({x + 1.0}, 0)->WritesInPlace(0));
  EXPECT_TRUE(Compiled({Softmax(x)}, 0)->WritesInPlace(0));
  EXPECT_TRUE(Compiled({WriteRow(x, row)}, 0)->WritesInPlace(0));
  EXPECT_TRUE(Compiled({WriteRow(x, build::SliceAxis(x, 0, 1, 1))}, 0)->WritesInPlace(0));
  EXPECT_FALSE(Compiled({build::Transpose(x) + 1.0}, 0)->WritesInPlace(0));
  EXPECT_FALSE(Compiled({MatMul(x, x)}, 0)->WritesInPlace(0));
  const Value written = WriteRow(x, row);
  EXPECT_FALSE(Compiled({written, written - x}, 0)->WritesInPlace(0));
}

TEST_F(PipelineTest, TheArenaHoldsOnlyWhatIsLive) {
  Value x = Input({batch_, 64});
  for (int layer = 0; layer < 10; ++layer) x = Relu(MatMul(x, Weight({64, 64})));
  const auto runner = Compiled({x});
  EXPECT_EQ(runner->ArenaBytes({{batch_.terms()[0].factors[0], 100}}).value(), 2 * 100 * 64 * 4);
}

TEST_F(PipelineTest, AProductIsVectorCodeForEachLevel) {
  const Value x = Input({batch_, 256});
  const Graph graph = GraphOf({MatMul(x, Weight({256, 256}))});
  const auto code_for = [&](CpuLevel level) {
    return Disassemble(graph, {.level = level, .schedule_level = {}}).value();
  };
  const std::string wide = code_for(CpuLevel::kV4);
  const std::string narrow = code_for(CpuLevel::kV3);
  EXPECT_TRUE(absl::StrContains(wide, "vfmadd231ps") && absl::StrContains(wide, "%zmm24"));
  EXPECT_TRUE(absl::StrContains(narrow, "vfmadd231ps") && absl::StrContains(narrow, "%ymm12"));
  EXPECT_FALSE(absl::StrContains(narrow, "%zmm"));
}

}  // namespace
}  // namespace rondel
