#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "absl/strings/str_format.h"
#include "gtest/gtest.h"
#include "jit/codegen/test_kernel.h"
#include "jit/interpret/scalar.h"
#include "jit/kernel/math/accuracy.h"
#include "jit/kernel/math/compiled_op.h"

namespace rondel::math {
namespace {

using enum DType;
using enum ScalarOp;

uint64_t SignBit(DType dtype) { return uint64_t{1} << (8 * SizeOf(dtype) - 1); }

Column FloatEdges(DType dtype) {
  const FloatLimits limits = LimitsOf(dtype);
  Column edges;
  for (const double x : std::initializer_list<double>{0,
                                                      limits.smallest_normal * limits.epsilon,
                                                      limits.smallest_normal * 0.75,
                                                      limits.smallest_normal,
                                                      0.1,
                                                      0.5,
                                                      1 - limits.epsilon / 2,
                                                      1,
                                                      1.5,
                                                      2,
                                                      2.5,
                                                      3,
                                                      88.9,
                                                      100,
                                                      127.5,
                                                      128,
                                                      255.5,
                                                      256,
                                                      710.2,
                                                      0x1p15,
                                                      65519.99999,
                                                      0x1p16,
                                                      0x1p31,
                                                      0x1p32,
                                                      0x1p63,
                                                      0x1p64,
                                                      2 / limits.epsilon - 1,
                                                      1 + 0x1p-8 + 0x1p-40,
                                                      1 + 0x1p-11 + 0x1p-40,
                                                      limits.max,
                                                      INFINITY,
                                                      NAN}) {
    edges.insert(edges.end(), {EncodeFloat(dtype, x), EncodeFloat(dtype, -x)});
  }
  return edges;
}

Column IntegerEdges(DType dtype) {
  Column edges = {MaxInteger(dtype), EncodeInteger(dtype, MinInteger(dtype))};
  // The last two lie just past a tie between bfloat16s.
  for (const int64_t x :
       std::initializer_list<int64_t>{0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 63, 64, 127, 256, 65520,
                                      0x40400001, 0x4040000000000001}) {
    edges.insert(edges.end(), {EncodeInteger(dtype, x), EncodeInteger(dtype, -x)});
  }
  return edges;
}

uint64_t RandomElement(DType dtype, std::mt19937_64& random) {
  if (dtype == kBool) return random() % 2;
  if (random() % 2 == 0) return random() >> (64 - 8 * SizeOf(dtype));
  const auto bits = static_cast<int64_t>(random());
  const int64_t number = bits >> (random() % 64);
  if (!IsFloat(dtype)) return EncodeInteger(dtype, number);
  return EncodeFloat(dtype, static_cast<double>(number) / 16);
}

// Every pair of edges, then random elements. A unary op sees every 16-bit float.
std::vector<Column> OperandsFor(ScalarOp op, DType dtype) {
  const Column edges = IsFloat(dtype) ? FloatEdges(dtype) : IntegerEdges(dtype);
  Column first;
  Column last;
  for (const uint64_t edge : edges) {
    first.insert(first.end(), edges.begin(), edges.end());
    last.insert(last.end(), edges.size(), edge);
  }
  std::mt19937_64 random(static_cast<int>(op));
  for (int i = 0; i < 2000; ++i) {
    first.push_back(RandomElement(dtype, random));
    last.push_back(RandomElement(dtype, random));
  }
  if (ArityOf(op) == 2) return {first, last};
  if (op == kSelect) {
    Column conditions(first.size());
    for (uint64_t& condition : conditions) condition = RandomElement(kBool, random);
    return {conditions, first, last};
  }
  for (uint64_t bits = 0; IsHalf(dtype) && bits <= 0xffff; ++bits) first.push_back(bits);
  return {first};
}

// How many floats away from the interpreter's a result may be.
uint64_t ToleranceOf(ScalarOp op, DType dtype) {
  if (!IsFloat(dtype) || std::ranges::count(MathFunctions(), op) == 0) return 0;
  return IsHalf(dtype) ? 1 : 4;
}

bool Agrees(const OpVariant& variant, uint64_t tolerance, uint64_t actual, uint64_t expected) {
  if (actual == expected) return true;
  if (!IsFloat(variant.result) || variant.op == kBitcast || variant.op == kSelect) return false;
  const double x = DecodeFloat(variant.result, actual);
  const double y = DecodeFloat(variant.result, expected);
  if (!std::isfinite(x) || !std::isfinite(y)) return std::isnan(x) && std::isnan(y);
  return (actual ^ expected) < SignBit(variant.result) &&
         std::max(actual, expected) - std::min(actual, expected) <= tolerance;
}

void ExpectAgreement(const OpVariant& variant, uint64_t tolerance,
                     const std::vector<Column>& operands, const Column& actual,
                     const Column& expected) {
  for (size_t i = 0; i < expected.size(); ++i) {
    ASSERT_TRUE(Agrees(variant, tolerance, actual[i], expected[i]))
        << ToString(variant)
        << absl::StrFormat(": %#x, %#x gave %#x, not %#x", operands.front()[i], operands.back()[i],
                           actual[i], expected[i]);
  }
}

Column Interpret(const OpVariant& variant, const std::vector<Column>& operands) {
  Column results;
  std::vector<uint64_t> row(operands.size());
  for (size_t i = 0; i < operands[0].size(); ++i) {
    for (size_t k = 0; k < row.size(); ++k) row[k] = operands[k][i];
    results.push_back(EvaluateScalar(variant.op, variant.operand, variant.result, row));
  }
  return results;
}

// Each dtype that the op takes, with each that it can give, as scalar code for the lowest level.
std::vector<OpVariant> SignaturesOf(ScalarOp op) {
  std::vector<OpVariant> variants;
  for (int i = 0; i < kDTypeCount * kDTypeCount; ++i) {
    const auto operand = static_cast<DType>(i / kDTypeCount);
    const auto result = static_cast<DType>(i % kDTypeCount);
    const bool gives = op == kBitcast
                           ? result != kBool && SizeOf(result) == SizeOf(operand)
                           : op == kCast || result == (IsComparison(op) ? kBool : operand);
    if (Accepts(op, operand) && gives) variants.push_back({op, operand, result, CpuLevel::kV3, 1});
  }
  return variants;
}

class EveryOp : public testing::TestWithParam<int> {
 protected:
  static ScalarOp op() { return static_cast<ScalarOp>(GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(, EveryOp, testing::Range(0, kScalarOpCount), [](const auto& info) {
  return NameOf(static_cast<ScalarOp>(info.param));
});

TEST_P(EveryOp, MatchesTheInterpreterAndGivesOneResultAtEveryWidth) {
  ASSERT_FALSE(SignaturesOf(op()).empty());
  std::mt19937_64 random(GetParam());
  for (OpVariant variant : SignaturesOf(op())) {
    const std::vector<Column> operands = OperandsFor(op(), variant.operand);
    const Column scalar = CompiledOp(variant).Run(operands);
    ExpectAgreement(variant, ToleranceOf(op(), variant.operand), operands, scalar,
                    Interpret(variant, operands));
    const auto expect_same = [&](CpuLevel level, int lanes) {
      variant.level = level;
      variant.lanes = lanes;
      ExpectAgreement(variant, 0, operands, CompiledOp(variant).Run(operands), scalar);
    };
    for (const CpuLevel level : RunnableCpuLevels()) expect_same(level, NativeLanes(level));
    constexpr int kOtherLanes[] = {1, 2, 3, 4, 7, 24, 32, 64};
    const CpuLevel level = RunnableCpuLevels()[random() % RunnableCpuLevels().size()];
    expect_same(level, kOtherLanes[random() % std::size(kOtherLanes)]);
  }
}

TEST(EmitScalarOp, MixesScalarsWithVectors) {
  constexpr int kLanes = 4;
  for (int op = static_cast<int>(kAdd); op < kScalarOpCount; ++op) {
    for (OpVariant variant : SignaturesOf(static_cast<ScalarOp>(op))) {
      if (variant.operand != kInt32 && variant.operand != kUInt64 && variant.operand < kFloat32)
        continue;
      variant.lanes = kLanes;
      for (int scalar = 0; scalar < ArityOf(variant.op); ++scalar) {
        variant.scalar_operand = scalar;
        std::vector<Column> operands = OperandsFor(variant.op, variant.operand);
        Column& column = operands[scalar];
        for (size_t i = 0; i < column.size(); ++i) column[i] = column[i - i % kLanes];
        ExpectAgreement(variant, ToleranceOf(variant.op, variant.operand), operands,
                        CompiledOp(variant).Run(operands), Interpret(variant, operands));
      }
    }
  }
}

// As in ELU. AVX-512 folds the select into the op's last instruction.
TEST(EmitScalarOp, FeedsASelectBesideItsOwnOperand) {
  const CpuLevel level = RunnableCpuLevels().back();
  for (int index = 0; index < static_cast<int>(kEqual); ++index) {
    const auto op = static_cast<ScalarOp>(index);
    for (const DType dtype : {kInt32, kFloat32, kFloat64}) {
      for (int bypass = 0; Accepts(op, dtype) && bypass < ArityOf(op); ++bypass) {
        OpVariant variant = {op, dtype, dtype, level, NativeLanes(level)};
        const std::vector<Column> operands = OperandsFor(op, dtype);
        Column expected = CompiledOp(variant).Run(operands);
        for (size_t i = 0; i < expected.size(); ++i) {
          if (operands[bypass][i] % 2 == 1) expected[i] = operands[bypass][i];
        }
        variant.bypass = bypass;
        ExpectAgreement(variant, 0, operands, CompiledOp(variant).Run(operands), expected);
      }
    }
  }
}

// Constants, loads and stores do not count.
int OperationsIn(ScalarOp op) {
  const loop::Kernel kernel = KernelOf({op, kFloat32, kFloat32, CpuLevel::kV4, 16});
  return std::ranges::count(kernel.instructions, loop::Opcode::kApply, &loop::Instruction::opcode);
}

TEST(EmitScalarOp, KeepsTheFunctionsOfInnerLoopsShort) {
  EXPECT_LE(OperationsIn(kExp), 16);
  EXPECT_LE(OperationsIn(kTanh), 17);
  EXPECT_LE(OperationsIn(kErf), 20);
  EXPECT_LE(OperationsIn(kLog), 26);
}

}  // namespace
}  // namespace rondel::math
