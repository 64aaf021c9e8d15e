#include "jit/interpret/interpreter.h"

#include <cmath>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "jit/graph/build.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

using enum DType;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Value Counting(Shape shape, DType dtype = kFloat32) {
  return build::Cast(build::Iota(std::move(shape)), dtype);
}

Value List(DType dtype, const std::vector<double>& numbers) {
  std::vector<Value> pieces;
  pieces.reserve(numbers.size());
  for (const double number : numbers) pieces.push_back(build::Number(dtype, number, {1}));
  return build::Concat(pieces, 0);
}

absl::StatusOr<std::vector<double>> TryToRead(const Value& x) {
  RD_ASSIGN_OR_RETURN(const auto outputs,
                      Interpret(Graph({}, {{build::Cast(x, kFloat64)}}), {}, {}));
  const auto* data = reinterpret_cast<const double*>(outputs[0]->data());
  return std::vector<double>(data, data + ElementCount(x.shape()).constant());
}

std::vector<double> Read(const Value& x) { return TryToRead(x).value(); }

void ExpectInternalError(const Value& x, const char* fault) {
  const absl::Status status = TryToRead(x).status();
  EXPECT_TRUE(absl::IsInternal(status));
  EXPECT_THAT(status.message(), HasSubstr(fault));
}

TEST(Interpret, BindsInputsAndSymbols) {
  const Dim n = Dim::Symbol("n", 0, 8);
  const Value x = build::Parameter({kInt64, {n}});
  const Graph graph({{x}}, {{x * build::DimValue(n)}, {x}});
  const std::vector<int64_t> data = {4, 5, 6};
  const auto outputs = Interpret(graph, {data.data()}, {{n.terms()[0].factors[0], 3}}).value();
  const auto elements = [](const BufferRef& buffer) {
    return absl::MakeSpan(reinterpret_cast<int64_t*>(buffer->data()), 3);
  };
  EXPECT_THAT(elements(outputs[0]), ElementsAre(12, 15, 18));
  EXPECT_THAT(elements(outputs[1]), ElementsAre(4, 5, 6));
  EXPECT_THAT(Interpret(graph, {data.data()}, {}).status().message(), HasSubstr("n has no value"));
}

TEST(Interpret, Views) {
  EXPECT_THAT(Read(build::Permute(Counting({2, 1, 3}), {2, 0, 1})), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(Read(build::Broadcast(Counting({2, 1}), {1, 2, 2})), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(Read(build::Slice(Counting({3, 4}), {2, 1}, {-2, 2}, {2, 2})),
              ElementsAre(9, 11, 1, 3));
  EXPECT_THAT(Read(build::Window(Counting({6, 1}), 0, 2, 2, 3)), ElementsAre(0, 3, 2, 5));
}

TEST(Interpret, MapsBroadcast) {
  EXPECT_THAT(Read(Counting({2, 1}) * 10 + Counting({3})), ElementsAre(0, 1, 2, 10, 11, 12));
  EXPECT_THAT(Read(build::Select(Counting({3}) < 1, build::Number(kFloat32, 7), Counting({3}))),
              ElementsAre(7, 1, 2));
}

TEST(Interpret, MovesElements) {
  const Value x = Counting({2, 2});
  EXPECT_THAT(Read(build::Pad(x, build::Number(kFloat32, 9), {-1, 1}, {0, 1})),
              ElementsAre(9, 2, 3, 9));
  EXPECT_THAT(Read(build::Concat({x, Counting({2, 0}), Counting({2, 1})}, 1)),
              ElementsAre(0, 1, 0, 2, 3, 1));
  EXPECT_THAT(Read(build::Gather(x, List(kInt64, {1, 1, 0}), 1)), ElementsAre(1, 1, 0, 3, 3, 2));
  EXPECT_THAT(Read(build::Scatter(x, List(kInt64, {3, 0, 3}), List(kFloat32, {7, 8, 9}), false)),
              ElementsAre(8, 1, 2, 9));
}

TEST(Interpret, MovesElementsAsLoweredKernelsDo) {
  const Value x = Counting({6});
  const Value positions = List(kInt64, {4, -7, 1});
  const Value mask = List(kBool, {1, 0, 1});
  const auto strided = [&](int64_t start) {
    return Value({.opcode = Opcode::kStrided, .type = {kFloat32, {2, 2}}, .dims = {start, -3, 1}},
                 {x});
  };
  EXPECT_THAT(Read(strided(4)), ElementsAre(4, 5, 1, 2));
  ExpectInternalError(strided(5), "out of range");
  EXPECT_THAT(Read(Value({Opcode::kMaskedGather, {kFloat32, {3}}}, {x, positions, mask})),
              ElementsAre(4, 0, 1));
  EXPECT_THAT(Read(Value({.opcode = Opcode::kScatter, .type = x.type(), .ints = {0}},
                         {x, positions, List(kFloat32, {7, 8, 9}), mask})),
              ElementsAre(0, 9, 2, 3, 7, 5));
}

TEST(Interpret, Reductions) {
  using enum ScalarOp;
  EXPECT_THAT(Read(build::Reduce(kAdd, Counting({2, 2, 2}), {0, 2})), ElementsAre(10, 18));
  EXPECT_THAT(Read(build::Reduce(kMul, Counting({2, 0}), {1})), ElementsAre(1, 1));
  EXPECT_THAT(Read(build::Reduce(kAdd, List(kFloat32, {1e8, 1, -1e8}), {0})), ElementsAre(1));
  EXPECT_THAT(Read(build::Scan(kAdd, Counting({2, 3}))), ElementsAre(0, 1, 3, 3, 7, 12));
  EXPECT_THAT(Read(build::SegmentReduce(kAdd, Counting({3, 2}), List(kInt64, {1, 3}),
                                        List(kInt64, {3, 3}))),
              ElementsAre(6, 8, 0, 0));
  EXPECT_THAT(Read(build::ArgSort(List(kInt64, {5, -1, 5, 9}), 3)), ElementsAre(1, 0, 2));
}

TEST(Interpret, MatrixProducts) {
  EXPECT_THAT(Read(build::MatMul(Counting({2, 1, 2}), Counting({2, 2}))), ElementsAre(2, 3, 6, 11));
  EXPECT_THAT(Read(build::MatMul(Counting({1, 9}, kInt8), Counting({9, 1}, kInt8))),
              ElementsAre(204 - 256));
  EXPECT_THAT(Read(build::MatMul(Counting({1, 0}), Counting({0, 2}))), ElementsAre(0, 0));
  EXPECT_THAT(Read(build::MatMul(Counting({0, 2}), Counting({2, 0}))), IsEmpty());
  const Value packed({Opcode::kPackedMatMul, {kFloat32, {1, 3}}},
                     {Counting({1, 2}) + 1, Counting({2, 2, 2})});
  EXPECT_THAT(Read(packed), ElementsAre(4, 7, 16));
}

TEST(Interpret, ConvolvesWithStridesDilationsAndGroups) {
  EXPECT_THAT(Read(build::Conv2d(Counting({1, 2, 3, 3}), Counting({2, 1, 1, 2}), {2, 1, 1, 2, 2})),
              ElementsAre(2, 8, 2 * 9 + 3 * 11, 2 * 15 + 3 * 17));
}

TEST(Interpret, AttentionGivesZerosForAMaskedRow) {
  const Value bias = build::Reshape(List(kFloat64, {0, -INFINITY}), {2, 1});
  const Value result =
      build::Attention(build::Number(kFloat64, 1, {2, 1}), Counting({2, 1}, kFloat64),
                       Counting({2, 1}, kFloat64) + 4, build::Number(kFloat64, std::log(3)), bias);
  EXPECT_THAT(Read(result), ElementsAre(DoubleNear(4.75, 1e-12), 0));
}

TEST(Interpret, AFailedCheckNamesTheFirstCulprit) {
  const Value x = List(kInt64, {1, 7, 8});
  EXPECT_EQ(TryToRead(build::Check(x, x < 5, "index {} is too large")).status(),
            IndexError("index 7 is too large"));
}

TEST(Interpret, BrokenPromisesAreInternalErrors) {
  const Value x = Counting({3});
  const Value one = build::Number(kFloat32, 1);
  ExpectInternalError(build::Gather(x, List(kInt64, {3}), 0), "index 3 is out of range");
  ExpectInternalError(build::Scatter(x, List(kInt64, {-1}), one, false),
                      "index -1 is out of range");
  ExpectInternalError(build::Scatter(x, List(kInt64, {2, 2}), one, true), "position 2 is repeated");
  ExpectInternalError(build::SliceAxis(x, 0, 2, 2), "reads out of range");
  ExpectInternalError(build::SegmentReduce(ScalarOp::kAdd, x, List(kInt64, {0}), List(kInt64, {4})),
                      "rows 0:4 are out of range");
}

TEST(Interpret, RunsALongChain) {
  Value x = Counting({2});
  const Value one = build::Number(kFloat32, 1);
  for (int i = 0; i < 100'000; ++i) x = x + one;
  EXPECT_THAT(Read(x), ElementsAre(100'000, 100'001));
}

TEST(Interpret, SumsAMillionElements) {
  const Value x = build::Transpose(Counting({1000, 1000}, kFloat64));
  EXPECT_THAT(Read(build::Reduce(ScalarOp::kAdd, x + x, {0, 1})), ElementsAre(999'999e6));
}

}  // namespace
}  // namespace rondel
