#include "jit/graph/verify.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "jit/graph/build.h"

namespace rondel {
namespace {

using enum DType;
using testing::HasSubstr;

Value Zeros(Shape shape, DType dtype = kFloat32) {
  return build::Number(dtype, 0, std::move(shape));
}

std::string FaultOf(const Value& x) { return std::string(Verify(Graph({}, {{x}})).message()); }

TEST(Verify, NamesTheNode) {
  const Value x = Zeros({2});
  EXPECT_EQ(FaultOf(x + Zeros({3})),
            "%2: float32[3] = add(%0: float32[2], %1: float32[3]): the operands do not broadcast");
}

TEST(Verify, RejectsOnlyDimsThatCanNeverBeRight) {
  const Dim n = Dim::Symbol("n", 0, 8);
  EXPECT_EQ(FaultOf(Zeros({n}) + Zeros({Dim::Symbol("m", 0, 8)})), "");
  EXPECT_EQ(FaultOf(build::SliceAxis(Zeros({n}), 0, 3, 2)), "");
  EXPECT_EQ(FaultOf(build::SliceAxis(Zeros({0}), 0, 0, 0)), "");
  EXPECT_THAT(FaultOf(Zeros({n}) + Zeros({n + 2})), HasSubstr("do not broadcast"));
  EXPECT_THAT(FaultOf(build::SliceAxis(Zeros({n}), 0, n, 1)), HasSubstr("out of range"));
}

TEST(Verify, RejectsEachKindOfFault) {
  const Value x = Zeros({2, 3});
  const Value integers = Zeros({2, 3}, kInt32);
  const Value scalar = Zeros({});
  const std::pair<Value, const char*> cases[] = {
      {build::Parameter(x.type()), "exactly the graph's inputs"},
      {Zeros({-1}), "a dim is negative"},
      {build::ConstantBits(kBool, 2), "do not fit"},
      {build::Map(ScalarOp::kAdd, x), "needs 2 operands"},
      {build::Map(ScalarOp::kExp, integers), "exp does not take int32"},
      {x + integers, "operand 0 should be int32"},
      {build::Select(x, x, x), "operand 0 should be bool"},
      {build::Bitcast(x, kInt8), "same size"},
      {build::Reshape(x, {5}), "element count"},
      {build::Permute(x, {0, 0}), "not a permutation"},
      {build::Broadcast(x, {3, 3}), "does not broadcast"},
      {Value({.opcode = Opcode::kWindow, .type = {kFloat32, {2, 3, 2}}, .ints = {1, 1, 1}}, {x}),
       "out of range"},
      {build::Check(integers, x < 1.0, ""), "the value should be int64[2, 3]"},
      {build::Pad(x, x, {1, 1}, {0, 0}), "the fill should be float32[]"},
      {build::Concat({x, Zeros({2, 4})}, 0), "a piece should be float32[2, 3]"},
      {build::Gather(x, integers, 0), "the indices should be int64"},
      {build::Scatter(x, Zeros({2, 3}, kInt64), integers, false), "the values should be float32"},
      {build::Reduce(ScalarOp::kSub, x, {0}), "sub cannot reduce"},
      {build::Reduce(ScalarOp::kAdd, x, {1, 1}), "axes must increase"},
      {build::Scan(ScalarOp::kAdd, scalar), "needs an axis"},
      {build::ArgSort(Zeros({2}, kInt64), 3), "too few keys"},
      {build::MatMul(x, x), "inner dims differ"},
      {Value({Opcode::kPackedMatMul, {kFloat32, {2, 9}}}, {x, Zeros({2, 3, 4})}),
       "too few columns"},
      {build::Conv2d(Zeros({1, 4, 3, 3}), Zeros({2, 4, 1, 1}), {1, 1, 1, 1, 2}), "2 groups"},
      {build::Attention(x, x, x, scalar, x), "the bias does not broadcast"},
      {Value({Opcode::kBarrier, integers.type()}, {x}), "the result should be float32[2, 3]"},
  };
  for (const auto& [value, fault] : cases) {
    EXPECT_THAT(FaultOf(value), HasSubstr(fault));
  }
}

}  // namespace
}  // namespace rondel
