#include "jit/kernel/math/accuracy.h"

#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"
#include "gtest/gtest.h"
#include "jit/codegen/test_kernel.h"

namespace rondel::math {
namespace {

using enum DType;
using enum ScalarOp;

constexpr double kMaxUlps = 4;

void ExpectAccurate(const OpVariant& variant, const WorstCase& worst) {
  EXPECT_LE(worst.ulps, kMaxUlps) << ToString(variant)
                                  << absl::StrFormat(" at %a, %a", worst.first_operand,
                                                     worst.last_operand);
  // No function is exact everywhere, so a smaller error means that nothing was measured.
  EXPECT_GT(worst.ulps, 0.4) << ToString(variant);
}

std::vector<double> Evaluate(ScalarOp op, DType dtype,
                             const std::vector<std::vector<double>>& operands) {
  std::vector<Column> columns;
  for (const std::vector<double>& numbers : operands) {
    columns.emplace_back();
    for (const double number : numbers) columns.back().push_back(EncodeFloat(dtype, number));
  }
  const CpuLevel level = RunnableCpuLevels().back();
  std::vector<double> results;
  for (const uint64_t bits :
       CompiledOp({op, dtype, dtype, level, NativeLanes(level)}).Run(columns)) {
    results.push_back(DecodeFloat(dtype, bits));
  }
  return results;
}

TEST(Accuracy, HoldsForRandomOperands) {
  for (const CpuLevel level : RunnableCpuLevels()) {
    for (const ScalarOp op : MathFunctions()) {
      for (const DType dtype : {kFloat32, kFloat64}) {
        const OpVariant variant = {op, dtype, dtype, level, NativeLanes(level)};
        ExpectAccurate(variant, MeasureSamples(variant, 1 << 16));
      }
    }
  }
}

TEST(Accuracy, HoldsAcrossTheFloat32Range) {
  const CpuLevel level = RunnableCpuLevels().back();
  for (const ScalarOp op : MathFunctions()) {
    const OpVariant variant = {op, kFloat32, kFloat32, level, NativeLanes(level)};
    if (ArityOf(op) == 1) ExpectAccurate(variant, MeasureSweep(variant, 8191));
  }
}

class Exactness : public testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(, Exactness, testing::Values(kFloat32, kFloat64));

using Numbers = std::vector<double>;

TEST_P(Exactness, FunctionsReachTheirLimits) {
  EXPECT_EQ(Evaluate(kTanh, GetParam(), {{20, -20, 200, -INFINITY}}), Numbers({1, -1, 1, -1}));
  EXPECT_EQ(Evaluate(kErf, GetParam(), {{6, -6, 200, -INFINITY}}), Numbers({1, -1, 1, -1}));
  EXPECT_EQ(Evaluate(kExp, GetParam(), {{0, -750, -9e4, -INFINITY, 710}}),
            Numbers({1, 0, 0, 0, INFINITY}));
  EXPECT_EQ(Evaluate(kExpm1, GetParam(), {{-40, -INFINITY, 710}}), Numbers({-1, -1, INFINITY}));
  for (const ScalarOp op : {kCos, kCosh}) EXPECT_EQ(Evaluate(op, GetParam(), {{0}}), Numbers({1}));
}

TEST_P(Exactness, BoundedFunctionsStayWithinOne) {
  Numbers operands;
  for (int i = -200000; i <= 200000; ++i) operands.push_back(i * 1e-4);
  for (const ScalarOp op : {kTanh, kErf, kSin, kCos}) {
    for (const double result : Evaluate(op, GetParam(), {operands})) {
      ASSERT_LE(std::abs(result), 1) << NameOf(op);
    }
  }
}

TEST_P(Exactness, WholePowersComeOutWhole) {
  Numbers bases;
  Numbers exponents;
  Numbers powers;
  for (int base = -300; base <= 300; ++base) {
    double power = 1;
    for (int n = 0; n < 60 && std::abs(power) * LimitsOf(GetParam()).epsilon < 2; ++n) {
      bases.push_back(base);
      exponents.push_back(n);
      powers.push_back(power);
      power *= base;
    }
  }
  EXPECT_EQ(Evaluate(kPow, GetParam(), {bases, exponents}), powers);
  EXPECT_EQ(Evaluate(kPow, GetParam(), {{9, 16, 2}, {0.5, -0.25, -3}}), Numbers({3, 0.5, 0.125}));
}

TEST_P(Exactness, LogarithmsOfPowersOfTheirBaseAreWhole) {
  EXPECT_EQ(Evaluate(kLog2, GetParam(), {{0x1p-149, 0.5, 8, 0x1p127}}),
            Numbers({-149, -1, 3, 127}));
  EXPECT_EQ(Evaluate(kLog10, GetParam(), {{1, 10, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10}}),
            Numbers({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}));
}

TEST(Accuracy, CosineSurvivesTheWorstCancellation) {
  // Of all float64s, this one is nearest to a multiple of pi / 2.
  const double angle = std::ldexp(6381956970095103.0, 797);
  EXPECT_DOUBLE_EQ(Evaluate(kCos, kFloat64, {{angle}})[0],
                   static_cast<double>(std::cos(static_cast<long double>(angle))));
}

}  // namespace
}  // namespace rondel::math
