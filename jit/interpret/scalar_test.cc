#include "jit/interpret/scalar.h"

#include <cmath>

#include "gtest/gtest.h"

namespace rondel {
namespace {

using enum DType;
using enum ScalarOp;

int64_t OnIntegers(ScalarOp op, DType dtype, int64_t a, int64_t b) {
  return DecodeInteger(
      dtype, EvaluateScalar(op, dtype, dtype, {EncodeInteger(dtype, a), EncodeInteger(dtype, b)}));
}

double OnFloats(ScalarOp op, DType dtype, double a, double b) {
  return DecodeFloat(
      dtype, EvaluateScalar(op, dtype, dtype, {EncodeFloat(dtype, a), EncodeFloat(dtype, b)}));
}

int64_t Truncated(double x, DType dtype) {
  return DecodeInteger(dtype, EvaluateScalar(kCast, kFloat64, dtype, {EncodeFloat(kFloat64, x)}));
}

TEST(EvaluateScalar, IntegerDivisionFloorsAndNeverTraps) {
  EXPECT_EQ(OnIntegers(kFloorDiv, kInt32, -7, 2), -4);
  EXPECT_EQ(OnIntegers(kMod, kInt32, -7, 2), 1);
  EXPECT_EQ(OnIntegers(kMod, kInt32, 7, -2), -1);
  EXPECT_EQ(OnIntegers(kFloorDiv, kUInt8, 7, 0), 0);
  EXPECT_EQ(OnIntegers(kMod, kInt8, 7, 0), 0);
  EXPECT_EQ(OnIntegers(kFloorDiv, kInt64, INT64_MIN, -1), INT64_MIN);
  EXPECT_EQ(OnIntegers(kFloorDiv, kUInt64, -1, 2), INT64_MAX);
}

TEST(EvaluateScalar, IntegerPowersWrap) {
  EXPECT_EQ(OnIntegers(kPow, kInt8, 3, 5), -13);
  EXPECT_EQ(OnIntegers(kPow, kInt32, 0, 0), 1);
  EXPECT_EQ(OnIntegers(kPow, kInt32, 3, -1), 0);
  EXPECT_EQ(OnIntegers(kPow, kInt32, -1, -3), -1);
}

TEST(EvaluateScalar, EvenPowersIgnoreTheSignOfTheBase) {
  EXPECT_EQ(OnFloats(kPow, kFloat64, -INFINITY, -0x1p63), 0);
  EXPECT_EQ(OnFloats(kPow, kFloat64, -2, 4), 16);
  EXPECT_EQ(OnFloats(kPow, kFloat64, -2, 3), -8);
}

TEST(EvaluateScalar, OversizedShiftsGiveZeroOrTheSign) {
  EXPECT_EQ(OnIntegers(kShiftLeft, kInt8, 1, 8), 0);
  EXPECT_EQ(OnIntegers(kShiftLeft, kInt64, 1, -1), 0);
  EXPECT_EQ(OnIntegers(kShiftRight, kInt16, -5, 99), -1);
  EXPECT_EQ(OnIntegers(kShiftRight, kInt16, -5, 1), -3);
  EXPECT_EQ(OnIntegers(kShiftRight, kUInt8, 200, 8), 0);
}

TEST(EvaluateScalar, FloatDivisionAgreesWithNumPy) {
  EXPECT_EQ(OnFloats(kFloorDiv, kFloat64, 1, 0.1), 9);
  EXPECT_EQ(OnFloats(kMod, kFloat64, 1, 0.1), 0.09999999999999995);
  EXPECT_EQ(OnFloats(kFloorDiv, kFloat32, -1, INFINITY), -1);
  EXPECT_EQ(OnFloats(kMod, kFloat32, -1, INFINITY), INFINITY);
  EXPECT_EQ(OnFloats(kFloorDiv, kFloat32, -1, 0), -INFINITY);
  EXPECT_TRUE(std::signbit(OnFloats(kMod, kFloat32, 4, -2)));
}

TEST(EvaluateScalar, NanPassesThroughMaxAndMin) {
  for (const ScalarOp op : {kMax, kMin}) {
    EXPECT_TRUE(std::isnan(OnFloats(op, kFloat16, NAN, 1)));
    EXPECT_TRUE(std::isnan(OnFloats(op, kFloat16, 1, NAN)));
  }
}

TEST(EvaluateScalar, CastsSaturate) {
  EXPECT_EQ(Truncated(300, kInt8), 127);
  EXPECT_EQ(Truncated(-1.9, kInt8), -1);
  EXPECT_EQ(Truncated(-1.9, kUInt8), 0);
  EXPECT_EQ(Truncated(0x1p63, kInt64), INT64_MAX);
  EXPECT_EQ(Truncated(-INFINITY, kInt64), INT64_MIN);
  EXPECT_EQ(Truncated(NAN, kInt32), 0);
  EXPECT_EQ(Truncated(NAN, kBool), 1);
}

TEST(EvaluateScalar, CastsRoundOnce) {
  const uint64_t just_above_a_tie = (uint64_t{257} << 55) + 1;
  EXPECT_EQ(DecodeFloat(kBFloat16, EvaluateScalar(kCast, kUInt64, kBFloat16, {just_above_a_tie})),
            258 * 0x1p55);
}

// The known answers of Random123. Compiled code is compared with this function bit for bit.
TEST(EvaluateScalar, ThreefryGivesThePublishedAnswers) {
  const auto threefry = [](uint64_t key, uint64_t counter) {
    return EvaluateScalar(kThreefry, kUInt64, kUInt64, {key, counter});
  };
  EXPECT_EQ(threefry(0, 0), 0x99ba4efe'6b200159);
  EXPECT_EQ(threefry(UINT64_MAX, UINT64_MAX), 0xbb002be7'1cb996fc);
  EXPECT_EQ(threefry(0x03707344'13198a2e, 0x85a308d3'243f6a88), 0x483df7a0'c4923a9c);
}

}  // namespace
}  // namespace rondel
