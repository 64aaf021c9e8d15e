// What the compiler decides about a kernel. That it computes the right values is tested on random
// ones.
#include <functional>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "jit/property/kernel_program.h"

namespace rondel::user_kernel {
namespace {

using property::KernelProgram;
using property::KernelWriter;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kSteps = 8;
constexpr int kBlock = 16;
const TensorType kVector = {DType::kFloat32, {int64_t{kSteps} * kBlock}};

// The grid has one axis, which is not declared parallel.
using Body = std::function<void(KernelWriter&, const Tensor& argument, const Tensor& step)>;

Step StepOf(const Body& body) {
  const KernelProgram program({}, {{.type = kVector}},
                              [&](KernelWriter& w, absl::Span<const Tensor> x) {
                                w.Begin(std::nullopt);
                                body(w, x[0], w.Axis(kSteps));
                                return w.End();
                              });
  return BuildExecutable(*program.program().graph().value(), {}).value().run.back();
}

// Copies block `from` of the argument to block `to` of the result.
void CopyBlock(KernelWriter& w, const Tensor& x, const Tensor& from, const Tensor& to) {
  w.Store(w.Block(w.Output("out", kVector), {kBlock}, {to}), {},
          w.Load(w.Block(w.Input("x", x), {kBlock}, {from})));
}

TEST(UserKernel, StepsThatKeepToTheirOwnBlocksRunInParallelAndCheckNothing) {
  const Step step = StepOf([](auto& w, auto& x, auto& i) { CopyBlock(w, x, i, i); });
  EXPECT_EQ(step.work.tiles, kSteps);
  EXPECT_THAT(step.work.checks, IsEmpty());
}

TEST(UserKernel, StepsThatShareABlockStayInOrder) {
  const Step step =
      StepOf([](auto& w, auto& x, auto& i) { CopyBlock(w, x, i, w.Op("floor_divide", {i, 2})); });
  EXPECT_EQ(step.work.tiles, 1);
}

TEST(UserKernel, StepsThatShareScratchStayInOrder) {
  const Step step = StepOf([](auto& w, auto& x, auto& i) {
    w.Store(w.Scratch("last", {DType::kInt64, {}}), {}, i);
    CopyBlock(w, x, i, i);
  });
  EXPECT_EQ(step.work.tiles, 1);
}

TEST(UserKernel, ABlockThatMayLieOutsideIsChecked) {
  const Step step =
      StepOf([](auto& w, auto& x, auto& i) { CopyBlock(w, x, w.Op("add", {i, 1}), i); });
  EXPECT_THAT(step.work.checks, Contains(HasSubstr("x: block index")));
}

// Doubles the block that is `mirrored` or not into an output that aliases the input.
size_t BuffersOfAliased(bool mirrored) {
  return StepOf([&](KernelWriter& w, const Tensor& x, const Tensor& i) {
           const Tensor from = mirrored ? w.Op("subtract", {kSteps - 1, i}) : i;
           const Tensor old = w.Load(w.Block(w.Input("x", x), {kBlock}, {from}));
           w.Store(w.Block(w.Output("out", kVector, x), {kBlock}, {i}), {},
                   w.Op("add", {old, old}));
         })
      .buffers.size();
}

TEST(UserKernel, AnAliasedInputSharesMemoryUnlessAStepCouldSeeAnothersStore) {
  EXPECT_EQ(BuffersOfAliased(/*mirrored=*/false), 1);
  EXPECT_EQ(BuffersOfAliased(/*mirrored=*/true), 2);
}

}  // namespace
}  // namespace rondel::user_kernel
