#include "jit/kernel/math/accuracy.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

namespace rondel::math {
namespace {

constexpr int64_t kBatch = 4096;

template <typename Wide>
struct Reference {
  ScalarOp op;
  Wide (*unary)(Wide) = nullptr;
  Wide (*binary)(Wide, Wide) = nullptr;
};

using enum ScalarOp;

template <typename Wide>
constexpr Reference<Wide> kReferences[] = {
    {kExp, std::exp},
    {kExpm1, std::expm1},
    {kLog, std::log},
    {kLog1p, std::log1p},
    {kLog2, std::log2},
    {kLog10, std::log10},
    {kSin, std::sin},
    {kCos, std::cos},
    {kTan, std::tan},
    {kAsin, std::asin},
    {kAcos, std::acos},
    {kAtan, std::atan},
    {kSinh, std::sinh},
    {kCosh, std::cosh},
    {kTanh, std::tanh},
    {kAsinh, std::asinh},
    {kAcosh, std::acosh},
    {kAtanh, std::atanh},
    {kErf, std::erf},
    {kPow, nullptr, std::pow},
    {kAtan2, nullptr, std::atan2},
    {kHypot, nullptr, std::hypot},
};

// In units of the spacing of T at the exact value. Infinity counts as the float after the largest.
template <typename T, typename Wide>
double UlpsBetween(T actual, Wide exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(actual) && std::isnan(exact)) return 0;
  if (std::isnan(actual) || std::isnan(exact)) return INFINITY;
  if (std::signbit(actual) != std::signbit(exact)) return INFINITY;
  static const Wide overflow = std::ldexp(Wide{1}, Limits::max_exponent);
  const Wide miss =
      std::min<Wide>(std::abs(actual), overflow) - std::min(std::abs(exact), overflow);
  if (miss == 0) return 0;
  const int exponent = std::ilogb(std::clamp<Wide>(std::abs(exact), Limits::min(), Limits::max()));
  return static_cast<double>(std::ldexp(std::abs(miss), Limits::digits - 1 - exponent));
}

template <typename T, typename Wide>
void Compare(const OpVariant& variant, const std::vector<Column>& operands, const Column& results,
             WorstCase& worst) {
  const auto reference = *std::ranges::find(kReferences<Wide>, variant.op, &Reference<Wide>::op);
  for (size_t i = 0; i < results.size(); ++i) {
    const double a = DecodeFloat(variant.operand, operands.front()[i]);
    const double b = DecodeFloat(variant.operand, operands.back()[i]);
    const double ulps = UlpsBetween(static_cast<T>(DecodeFloat(variant.result, results[i])),
                                    reference.unary ? reference.unary(a) : reference.binary(a, b));
    if (ulps > worst.ulps) worst = {ulps, a, b};
  }
}

class Sampler {
 public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): every run should find the same figures.
  explicit Sampler(const OpVariant& variant) : op_(variant.op), dtype_(variant.operand) {}

  std::vector<Column> NextBatch() {
    std::vector<Column> operands(ArityOf(op_));
    for (int64_t i = 0; i < kBatch; ++i) {
      const uint64_t first = EncodeFloat(dtype_, Draw());
      operands[0].push_back(first);
      if (operands.size() == 1) continue;
      operands[1].push_back(EncodeFloat(dtype_, DrawPartner(DecodeFloat(dtype_, first))));
    }
    return operands;
  }

 private:
  // From -1 up to 1.
  double Uniform() { return std::ldexp(static_cast<double>(static_cast<int64_t>(random_())), -63); }
  double Scaled(int lowest, int highest) {
    return std::ldexp(Uniform(), lowest + static_cast<int>(random_() % (highest - lowest + 1)));
  }

  double Draw() {
    switch (random_() % 8) {
      case 0:
      case 1:
        return DecodeFloat(dtype_, random_() >> (64 - 8 * SizeOf(dtype_)));
      case 2:
        return std::copysign(1 + Scaled(-52, 0), Uniform());
      case 3:
        return std::round(Scaled(1, 44)) * (std::numbers::pi / 2);
      case 4:
        return Scaled(-30, 44);
      case 5:
        return Scaled(4, 10);
      default:
        return Scaled(-1, 3);
    }
  }

  // Most unrelated pairs give a result that is trivial.
  double DrawPartner(double first) {
    if (random_() % 4 == 0) return Draw();
    if (op_ != kPow) return first * Scaled(-2, 4);
    const double exponent =
        1.1 * Uniform() * std::log(LimitsOf(dtype_).max) / std::log(std::abs(first));
    return first < 0 ? std::round(exponent) : exponent;
  }

  ScalarOp op_;
  DType dtype_;
  std::mt19937_64 random_;
};

}  // namespace

std::vector<ScalarOp> MathFunctions() {
  std::vector<ScalarOp> ops;
  for (const auto& reference : kReferences<double>) ops.push_back(reference.op);
  return ops;
}

WorstCase MeasureSamples(const OpVariant& variant, int64_t count) {
  const CompiledOp compiled(variant);
  const auto compare =
      variant.operand == DType::kFloat64 ? Compare<double, long double> : Compare<float, double>;
  Sampler sampler(variant);
  WorstCase worst;
  for (int64_t done = 0; done < count; done += kBatch) {
    const std::vector<Column> operands = sampler.NextBatch();
    compare(variant, operands, compiled.Run(operands), worst);
  }
  return worst;
}

WorstCase MeasureSweep(const OpVariant& variant, int64_t stride) {
  const CompiledOp compiled(variant);
  std::vector<Column> operands = {Column(kBatch)};
  WorstCase worst;
  for (uint64_t next = 0; next >> 32 == 0;) {
    for (uint64_t& bits : operands[0]) {
      bits = static_cast<uint32_t>(next);
      next += stride;
    }
    Compare<float, double>(variant, operands, compiled.Run(operands), worst);
  }
  return worst;
}

}  // namespace rondel::math
