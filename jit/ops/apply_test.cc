#include "jit/ops/apply.h"

#include <string>

#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "jit/graph/build.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

using enum DType;
using ::testing::StartsWith;
using List = Argument::List;

Argument Zeros(DType dtype, Shape shape, Device device = Device::kCpu) {
  return {Tensor(build::Integer(dtype, 0, std::move(shape)), device)};
}
Argument Floats(Shape shape) { return Zeros(kFloat32, std::move(shape)); }
Argument Int(const Dim& number) { return {number}; }
Argument Ints(const Shape& numbers) {
  List list;
  for (const Dim& number : numbers) list.push_back(Int(number));
  return {list};
}
Argument Slice(Argument start, Argument stop, Argument step = {}) {
  return {Argument::Slice{{std::move(start), std::move(stop), std::move(step)}}};
}
Argument Tuple(List items) { return {std::move(items)}; }

absl::StatusOr<std::vector<Tensor>> Apply(const char* name, const List& arguments) {
  Tracer tracer;
  return ApplyOp(tracer, FindOp(name), arguments);
}

// The types of the results, or the message of the error.
std::string Outcome(const char* name, const List& arguments) {
  const absl::StatusOr<std::vector<Tensor>> results = Apply(name, arguments);
  if (!results.ok()) return std::string(results.status().message());
  return absl::StrJoin(*results, " ", [](std::string* out, const Tensor& tensor) {
    out->append(tensor.type().ToString());
  });
}

TEST(Table, KeepsItsNumbers) {
  EXPECT_EQ(FindOp("arange"), 0);
  EXPECT_EQ(FindOp("add"), 61);
  EXPECT_EQ(FindOp("avg_pool2d"), 154);
  EXPECT_EQ(FindOp("no_such_op"), -1);
  EXPECT_EQ(Outcome("no_such_op", {}), "no op has the number -1");
}

TEST(Promote, FollowsTheTable) {
  const struct {
    DType a, b, result;
  } rows[] = {
      {kBool, kUInt8, kUInt8},         {kInt8, kInt32, kInt32},
      {kUInt8, kUInt64, kUInt64},      {kInt8, kUInt8, kInt16},
      {kInt32, kUInt16, kInt32},       {kInt8, kUInt32, kInt64},
      {kInt64, kFloat16, kFloat16},    {kBool, kFloat64, kFloat64},
      {kFloat16, kBFloat16, kFloat32}, {kFloat16, kFloat32, kFloat32},
      {kBFloat16, kFloat64, kFloat64},
  };
  for (const auto& [a, b, result] : rows) {
    EXPECT_EQ(*Promote(a, b), result) << NameOf(a) << " and " << NameOf(b);
    EXPECT_EQ(*Promote(b, a), result) << NameOf(b) << " and " << NameOf(a);
  }
  EXPECT_EQ(Promote(kUInt64, kInt8).status().code(), TypeError.code);
}

TEST(Promote, OfSeveralDoesNotDependOnTheirOrder) {
  const List tensors = {Zeros(kUInt64, {1}), Zeros(kInt64, {1}), Zeros(kFloat16, {1})};
  EXPECT_EQ(Outcome("concat", {Tuple(tensors)}), "float16[3]");
}

TEST(Scalars, TakeTheTensorsDTypeWhereTheirKindAllows) {
  EXPECT_EQ(Outcome("add", {Zeros(kInt8, {2}), Int(-128)}), "int8[2]");
  EXPECT_EQ(Outcome("add", {{0.5}, Zeros(kFloat16, {2})}), "float16[2]");
  EXPECT_EQ(Outcome("add", {Zeros(kInt8, {2}), {0.5}}), "float32[2]");
  EXPECT_EQ(Outcome("add", {Zeros(kBool, {2}), Int(1)}), "int64[2]");
  EXPECT_EQ(Outcome("divide", {Zeros(kInt8, {2}), Int(1000)}), "float32[2]");
  EXPECT_EQ(Outcome("add", {Zeros(kUInt64, {}), {UINT64_MAX}}), "uint64[]");
}

TEST(Scalars, MustFit) {
  EXPECT_EQ(Outcome("add", {Zeros(kInt8, {2}), Int(128)}),
            "add(int8[2], int): 128 does not fit in int8");
  EXPECT_EQ(Outcome("add", {Zeros(kUInt64, {2}), Int(-1)}),
            "add(uint64[2], int): -1 does not fit in uint64");
  EXPECT_EQ(Outcome("full_like", {Zeros(kInt64, {}), {0x1p63}}),
            "full_like(int64[]): 9.22337e+18 does not fit in int64");
}

TEST(Arguments, AreNamedWhenWrong) {
  EXPECT_EQ(Outcome("sum", {Floats({2}), {1.5}}),
            "sum(float32[2]): argument axis: expected an integer, got float");
  EXPECT_EQ(Outcome("matmul", {Floats({2})}), "matmul(float32[2]): argument x2 is missing");
  EXPECT_EQ(Outcome("exp", {Floats({2}), Int(1)}),
            "exp(float32[2]): expected at most 1 arguments, got 2");
  EXPECT_EQ(Outcome("gelu", {Floats({2}), Int(2)}),
            "gelu(float32[2]): argument approximate: 2 is not the number of one of none, tanh");
}

TEST(Arguments, DefaultWhenNoneOrLeftOut) {
  EXPECT_EQ(Outcome("sum", {Floats({2, 3}), {}, {}, {true}}), "float32[1, 1]");
  const Argument pair = Tuple({Floats({2, 3}), Floats({2, 3})});
  EXPECT_EQ(Outcome("stack", {pair, {}}), "float32[2, 2, 3]");
  EXPECT_EQ(Outcome("concat", {pair}), "float32[4, 3]");
  EXPECT_EQ(Outcome("concat", {pair, {}}), "float32[12]");
}

TEST(Arguments, TakePairsNestedOrFlat) {
  EXPECT_EQ(Outcome("pad", {Floats({1, 1}), Tuple({Ints({0, 1}), Ints({2, 3})})}), "float32[2, 6]");
  EXPECT_EQ(Outcome("pad", {Floats({1, 1}), Ints({0, 1, 2, 3})}), "float32[2, 6]");
  EXPECT_EQ(Outcome("pad", {Floats({1, 1}), Int(2)}), "float32[5, 5]");
  EXPECT_EQ(Outcome("tensordot", {Floats({2, 3}), Floats({4, 2}), Ints({0, 1})}), "float32[3, 4]");
}

TEST(Devices, DoNotMix) {
  const Argument far = Zeros(kFloat32, {2}, Device::kCpu1);
  EXPECT_EQ(Apply("exp", {far})->at(0).device(), Device::kCpu1);
  EXPECT_EQ(Apply("to", {far, {int64_t{0}}})->at(0).device(), Device::kCpu);
  EXPECT_THAT(Outcome("add", {Floats({2}), far}),
              StartsWith("add(float32[2], float32[2]): the operands are on different devices, "
                         "cpu and cpu:1"));
}

TEST(Messages, NameTheOpAndItsOperands) {
  EXPECT_EQ(Outcome("add", {Floats({2, 3}), Floats({4})}),
            "add(float32[2, 3], float32[4]): shapes do not broadcast: size 3 meets size 4");
  EXPECT_EQ(Outcome("zeros", {Ints({2, -1})}), "zeros: size -1 is negative");
  EXPECT_EQ(Outcome("sum", {Floats({2, 3}), Ints({1, -1})}),
            "sum(float32[2, 3]): axis -1 is repeated");
  EXPECT_THAT(Outcome("assign", {Zeros(kInt32, {2}), Floats({2})}),
              StartsWith("assign(int32[2], float32[2]): cannot cast float32 to int32"));
}

TEST(Limits, RefuseHighRanksAndHugeSizes) {
  EXPECT_THAT(Outcome("expand_dims", {Floats(Shape(kMaxRank, 1))}),
              testing::EndsWith("rank 17 is over the limit of 16"));
  const int64_t huge = int64_t{1} << 40;
  EXPECT_THAT(Outcome("add", {Floats({huge, 1}), Floats({huge})}), testing::HasSubstr("too large"));
  EXPECT_THAT(Outcome("vecdot", {Floats({huge, 1, 1024}), Floats({1024, 1024})}),
              testing::HasSubstr("an intermediate result is too large"));
}

TEST(Limits, LeaveExtremeSlicesAndRangesRight) {
  const Argument x = Floats({5});
  EXPECT_EQ(Outcome("getitem", {x, Slice({}, {}, Int(INT64_MIN))}), "float32[1]");
  EXPECT_EQ(Outcome("getitem", {x, Slice(Int(INT64_MIN), {UINT64_MAX})}), "float32[5]");
  EXPECT_EQ(Apply("getitem", {x, Int(INT64_MIN)}).status().code(), IndexError.code);
  EXPECT_EQ(Outcome("arange", {Int(INT64_MIN), Int(INT64_MAX), Int(int64_t{1} << 62)}), "int64[4]");
}

TEST(Indexing, PlacesArraysAsNumPyDoes) {
  const Argument x = Floats({2, 3, 4, 5});
  const Argument all = Slice({}, {});
  const Argument array = Zeros(kInt64, {7});
  EXPECT_EQ(Outcome("getitem", {x, Tuple({all, array, array})}), "float32[2, 7, 5]");
  EXPECT_EQ(Outcome("getitem", {x, Tuple({all, array, all, array})}), "float32[7, 2, 4]");
  EXPECT_EQ(Outcome("getitem", {x, Tuple({all, Int(0), all, array})}), "float32[7, 2, 4]");
  EXPECT_EQ(Outcome("getitem", {x, Tuple({{}, Int(0), Ints({0, 1})})}), "float32[1, 2, 4, 5]");
}

TEST(SymbolicDims, SimplifyWhereTheirBoundsAllow) {
  const Dim batch = Dim::Symbol("batch", 0, 64);
  const Dim position = Dim::Symbol("position", 0, 15);
  EXPECT_EQ(Outcome("reshape", {Floats({batch, 4, 6}), Ints({batch, -1})}), "float32[batch, 24]");
  EXPECT_EQ(Outcome("reshape", {Floats({batch, 4, 6}), Ints({-1, 24})}), "float32[batch, 24]");
  EXPECT_EQ(Outcome("getitem", {Floats({16}), Slice(Int(position), Int(position + 1))}),
            "float32[1]");
  EXPECT_EQ(Outcome("getitem", {Floats({16}), Slice({}, Int(position))}), "float32[position]");
  EXPECT_EQ(Outcome("getitem", {Floats({batch}), Slice({}, {}, Int(-1))}), "float32[batch]");
}

TEST(SymbolicDims, NeverStretch) {
  const Dim one = Dim::BoundSymbol(*Dim::Symbol("n", 0, 8).AsSymbol(), 1);
  EXPECT_EQ(Apply("add", {Floats({one}), Floats({3})}).status().code(), ValueError.code);
}

}  // namespace
}  // namespace rondel
