// Compares each primitive and conversion, on every dtype, with the same sum done in C++.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "jit/codegen/test_kernel.h"
#include "jit/kernel/builder.h"
#include "jit/kernel/fold.h"

namespace rondel {
namespace {

using loop::Builder;
using loop::Primitive;
using loop::Reg;
using Elements = std::vector<uint64_t>;

// Holds any element exactly.
using Exact = long double;

Exact ValueOf(DType dtype, uint64_t bits) {
  if (IsFloat(dtype)) return DecodeFloat(dtype, bits);
  return IsSigned(dtype) ? Exact(DecodeInteger(dtype, bits)) : Exact(bits);
}

// The ends of each range, and numbers at and beside the ties of narrower dtypes.
Elements HardCases(DType dtype) {
  Elements cases;
  if (IsFloat(dtype)) {
    const FloatLimits limits = LimitsOf(dtype);
    for (double x : {0.0, 0.5, 1.5, 2.5, 127.9, 255.0, 65520.0, 1 + 0x1p-8, 1 + 0x1p-11, 0x1p-25,
                     0x1p31, 0x1p63, limits.smallest_normal, limits.max, HUGE_VAL, double{NAN}}) {
      for (int step : {-1, 0, 1}) {
        for (double sign : {1, -1}) cases.push_back(EncodeFloat(dtype, sign * x) + step);
      }
    }
  } else {
    for (uint64_t x : {0UL, 5UL, MaxInteger(dtype), 0x101UL, 0x801UL, 65520UL, 0x101UL << 22,
                       0x101UL << 54, 0x101UL << 55, 0x1000001UL << 38, 0x1000001UL << 39}) {
      for (int step : {-1, 0, 1}) cases.insert(cases.end(), {x + step, step - x});
    }
  }
  const uint64_t all_ones =
      MaxInteger(IsFloat(dtype) || IsSigned(dtype) ? UnsignedOfSize(SizeOf(dtype)) : dtype);
  for (uint64_t& bits : cases) bits &= all_ones;
  return cases;
}

template <typename T>
uint64_t ApplyToFloats(Primitive primitive, DType dtype, T a, T b, T c) {
  switch (primitive) {
    case Primitive::kAdd:
      return EncodeFloat(dtype, a + b);
    case Primitive::kSub:
      return EncodeFloat(dtype, a - b);
    case Primitive::kMul:
      return EncodeFloat(dtype, a * b);
    case Primitive::kDiv:
      return EncodeFloat(dtype, a / b);
    case Primitive::kFma:
      return EncodeFloat(dtype, std::fma(a, b, c));
    case Primitive::kNeg:
      return EncodeFloat(dtype, -a);
    case Primitive::kAbs:
      return EncodeFloat(dtype, std::abs(a));
    case Primitive::kSqrt:
      return EncodeFloat(dtype, std::sqrt(a));
    case Primitive::kFloor:
      return EncodeFloat(dtype, std::floor(a));
    case Primitive::kCeil:
      return EncodeFloat(dtype, std::ceil(a));
    case Primitive::kTrunc:
      return EncodeFloat(dtype, std::trunc(a));
    case Primitive::kRoundEven:
      return EncodeFloat(dtype, std::nearbyint(a));
    case Primitive::kMin:
      return EncodeFloat(dtype, a < b ? a : b);
    case Primitive::kMax:
      return EncodeFloat(dtype, a > b ? a : b);
    case Primitive::kEqual:
      return a == b;
    case Primitive::kNotEqual:
      return a != b;
    case Primitive::kLess:
      return a < b;
    default:
      return a <= b;
  }
}

// For integers the reference is the builder's own folding, which this checks in turn.
uint64_t ApplyToBits(Primitive primitive, DType dtype, uint64_t a, uint64_t b, uint64_t c) {
  const auto value = [&](uint64_t bits) { return DecodeFloat(dtype, bits); };
  if (dtype == DType::kFloat32) {
    return ApplyToFloats<float>(primitive, dtype, value(a), value(b), value(c));
  }
  if (dtype == DType::kFloat64)
    return ApplyToFloats(primitive, dtype, value(a), value(b), value(c));
  const auto fold = [&](Primitive binary, uint64_t x, uint64_t y) {
    return loop::FoldConstants(binary, dtype, x, y).value();
  };
  if (primitive == Primitive::kFma) return fold(Primitive::kAdd, fold(Primitive::kMul, a, b), c);
  if (primitive == Primitive::kNeg) return fold(Primitive::kSub, 0, a);
  if (primitive == Primitive::kAbs) return ValueOf(dtype, a) < 0 ? fold(Primitive::kSub, 0, a) : a;
  return fold(primitive, a, b);
}

// Nothing where the result is unspecified.
std::optional<uint64_t> ConvertBits(uint64_t bits, DType from, DType to) {
  const Exact x = ValueOf(from, bits);
  if (to == DType::kBool) return x != 0;
  if (to == DType::kFloat64) return EncodeFloat(to, static_cast<double>(x));
  if (to == DType::kFloat32) return EncodeFloat(to, static_cast<float>(x));
  if (IsHalf(to)) {
    if (IsFloat(from) || x == 0) return EncodeFloat(to, static_cast<double>(x));
    const Exact unit = std::ldexp(Exact{LimitsOf(to).epsilon}, std::ilogb(x));
    return EncodeFloat(to, static_cast<double>(std::nearbyint(x / unit) * unit));
  }
  if (!IsFloat(from)) return EncodeInteger(to, DecodeInteger(from, bits));
  const Exact whole = std::trunc(x);
  if (!(whole >= MinInteger(to) && whole <= MaxInteger(to))) return std::nullopt;
  return EncodeInteger(to, whole < 0 ? static_cast<int64_t>(whole) : static_cast<uint64_t>(whole));
}

// One kernel with many results, each of which is checked on every element.
class Arithmetic : public ::testing::TestWithParam<std::tuple<CpuLevel, int>> {
 protected:
  static constexpr int kCount = 3 * 5 * 64;

  struct Input {
    Elements elements;
    Reg reg;
  };
  using Reference = std::function<std::optional<uint64_t>(int element)>;

  Reg NewBuffer(DType dtype) {
    buffers_.emplace_back(kCount * SizeOf(dtype), 0);
    return b_.Offset(b_.Buffer(buffers_.size() - 1, false), dtype, b_.Scalar(0));
  }

  // Draws from `pool`, all of which appears.
  Input NewInput(DType dtype, const Elements& pool) {
    Input input{Elements(kCount), b_.Load(NewBuffer(dtype), dtype, lanes_)};
    for (int i = 0; i < kCount; ++i) input.elements[i] = pool[i % pool.size()];
    std::ranges::shuffle(input.elements, random_);
    for (int i = 0; i < kCount; ++i) {
      std::memcpy(&buffers_.back()[i * SizeOf(dtype)], &input.elements[i], SizeOf(dtype));
    }
    return input;
  }

  void Expect(std::string name, Reg reg, Reference reference) {
    b_.Store(NewBuffer(reg.dtype()), reg);
    results_.push_back({std::move(name), reg.dtype(), buffers_.size() - 1, std::move(reference)});
  }

  void ExpectPrimitive(Primitive primitive, const std::vector<const Input*>& in) {
    std::vector<Reg> regs(in.size());
    std::ranges::transform(in, regs.begin(), &Input::reg);
    const DType dtype = regs[0].dtype();
    Expect(absl::StrCat("primitive ", static_cast<int>(primitive), " of ", NameOf(dtype)),
           b_.Apply(primitive, regs), [=](int i) {
             return ApplyToBits(primitive, dtype, in[0]->elements[i],
                                in[1 % in.size()]->elements[i], in.back()->elements[i]);
           });
  }

  // Finishes the kernel, which handles `lanes_` elements from the one that its scalar names.
  void RunAndCompare() {
    TestKernel kernel(b_.Finish(), std::get<0>(GetParam()));
    std::vector<const void*> pointers(buffers_.size());
    std::ranges::transform(buffers_, pointers.begin(), [](auto& bytes) { return bytes.data(); });
    for (int first = 0; first < kCount; first += lanes_) kernel.Run(pointers, {first});
    for (const Result& result : results_) Compare(result);
    buffers_.clear();
    results_.clear();
  }

  Builder b_;

 private:
  struct Result {
    std::string name;
    DType dtype;
    size_t buffer;
    Reference reference;
  };

  void Compare(const Result& result) const {
    const int size = SizeOf(result.dtype);
    const auto is_nan = [&](uint64_t bits) { return std::isnan(ValueOf(result.dtype, bits)); };
    for (int i = 0; i < kCount; ++i) {
      uint64_t actual = 0;
      std::memcpy(&actual, &buffers_[result.buffer][i * size], size);
      const std::optional<uint64_t> expected = result.reference(i);
      if (!expected || (is_nan(actual) && is_nan(*expected))) continue;
      ASSERT_EQ(actual, *expected) << result.name << ", element " << i;
    }
  }

  const int lanes_ = std::get<1>(GetParam());
  std::minstd_rand random_{static_cast<unsigned>(lanes_)};
  std::vector<std::vector<char>> buffers_;
  std::vector<Result> results_;
};

TEST_P(Arithmetic, PrimitivesAreExact) {
  using enum Primitive;
  for (int number = 0; number < kDTypeCount; ++number) {
    const auto dtype = static_cast<DType>(number);
    Elements pool = HardCases(dtype);
    const Input x = NewInput(dtype, pool), y = NewInput(dtype, pool), z = NewInput(dtype, pool);
    const Input which = NewInput(DType::kBool, {0, 1});
    Expect(absl::StrCat("select of ", NameOf(dtype)), Select(which.reg, x.reg, y.reg),
           [&](int i) { return (which.elements[i] != 0 ? x : y).elements[i]; });
    if (!IsHalf(dtype)) {
      for (Primitive p : {kNeg, kAbs}) ExpectPrimitive(p, {&x});
      for (Primitive p : {kAdd, kSub, kMul, kMin, kMax, kEqual, kNotEqual, kLess, kLessEqual}) {
        ExpectPrimitive(p, {&x, &y});
      }
      ExpectPrimitive(kFma, {&x, &y, &z});
    }
    if (IsFloat(dtype) && !IsHalf(dtype)) {
      for (Primitive p : {kSqrt, kFloor, kCeil, kTrunc, kRoundEven}) ExpectPrimitive(p, {&x});
      ExpectPrimitive(kDiv, {&x, &y});
    }
    if (!IsFloat(dtype)) {
      for (Primitive p : {kAnd, kOr, kXor}) ExpectPrimitive(p, {&x, &y});
    }
    Input divisor, count;
    if (IsInteger(dtype)) {
      std::erase_if(pool, [&](uint64_t bits) { return bits == 0 || ValueOf(dtype, bits) == -1; });
      divisor = NewInput(dtype, pool);
      count = NewInput(dtype, {0, 1, 5, 8UL * SizeOf(dtype) - 1});
      for (Primitive p : {kDiv, kRem}) ExpectPrimitive(p, {&x, &divisor});
      for (Primitive p : {kShiftLeft, kShiftRight}) ExpectPrimitive(p, {&x, &count});
    }
    RunAndCompare();
  }
}

TEST_P(Arithmetic, ConversionsRoundOnce) {
  for (int source = 0; source < kDTypeCount; ++source) {
    const auto from = static_cast<DType>(source);
    const Input x = NewInput(from, HardCases(from));
    for (int destination = 0; destination < kDTypeCount; ++destination) {
      const auto to = static_cast<DType>(destination);
      Expect(absl::StrCat(NameOf(from), " to ", NameOf(to)), b_.Convert(x.reg, to),
             [&, to](int i) { return ConvertBits(x.elements[i], from, to); });
    }
    RunAndCompare();
  }
}

TEST_P(Arithmetic, NeitherContractsNorSkipsARounding) {
  constexpr DType kF32 = DType::kFloat32;
  const Elements pool = HardCases(kF32);
  const Input x = NewInput(kF32, pool), y = NewInput(kF32, pool), z = NewInput(kF32, pool);
  const auto product = [&](int i) {
    return ApplyToBits(Primitive::kMul, kF32, x.elements[i], y.elements[i], 0);
  };
  Expect("x * y + z", x.reg * y.reg + z.reg,
         [&](int i) { return ApplyToBits(Primitive::kAdd, kF32, product(i), z.elements[i], 0); });
  for (DType half : {DType::kFloat16, DType::kBFloat16}) {
    Expect(NameOf(half), b_.Convert(b_.Convert(z.reg, half), kF32), [&, half](int i) {
      return ConvertBits(*ConvertBits(z.elements[i], kF32, half), half, kF32);
    });
  }
  RunAndCompare();
}

// LLVM 22 gets some of these wrong with AVX-512, depending on the order of their operands.
TEST_P(Arithmetic, MergesBitsUnderASelect) {
  constexpr DType kU32 = DType::kUInt32;
  constexpr uint64_t kMask = 0x80000000;
  for (int variant = 0; variant < 8; ++variant) {
    const Input x = NewInput(kU32, HardCases(kU32)), y = NewInput(kU32, HardCases(kU32));
    const Input which = NewInput(DType::kBool, {0, 1});
    const uint32_t mask = variant % 2 == 0 ? kMask : ~kMask;
    const Input& kept = variant / 2 % 2 == 0 ? x : y;
    const Reg left = x.reg & b_.Bits(kU32, mask);
    const Reg right = y.reg & b_.Bits(kU32, ~mask);
    const Reg merged = variant < 4 ? left | right : left + right;
    Expect(absl::StrCat("variant ", variant), Select(which.reg, merged, kept.reg), [&](int i) {
      return which.elements[i] != 0 ? (x.elements[i] & mask) | (y.elements[i] & ~mask)
                                    : kept.elements[i];
    });
    RunAndCompare();
  }
}

INSTANTIATE_TEST_SUITE_P(EachLevelAndWidth, Arithmetic,
                         ::testing::Combine(::testing::ValuesIn(RunnableCpuLevels()),
                                            ::testing::Values(1, 2, 3, 4, 8, 16, 20, 32, 64)));

}  // namespace
}  // namespace rondel
