// Each op checks its arguments before it takes a key, so one that fails leaves the sequence alone.

#include <cmath>
#include <numbers>

#include "jit/ops/formulas.h"
#include "jit/ops/ops.h"
#include "jit/ops/promotion.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

using build::Map;

// The random bits of one draw.
class Draw {
 public:
  Draw(Context& c, const Shape& shape)
      : key_(c.tracer().NextRandomKey()),
        counters_(build::Cast(build::Iota(shape), DType::kUInt64)) {}

  // Two independent uint64s for each element.
  Value Bits() const { return Map(ScalarOp::kThreefry, key_, counters_); }
  Value MoreBits() const { return Map(ScalarOp::kThreefry, key_, ~counters_); }

 private:
  Value key_;
  Value counters_;
};

int PrecisionOf(DType dtype) { return 1 - std::ilogb(LimitsOf(dtype).epsilon); }

// The highest `count` bits as a fraction from 0 up to 1, in float32 or float64.
Value Fraction(const Value& bits, int count, DType dtype) {
  const Value top = Map(ScalarOp::kShiftRight, bits, build::Integer(DType::kUInt64, 64 - count));
  const Value whole = build::Cast(top, SignedOfSize(SizeOf(dtype)));
  return build::Cast(whole, dtype) * std::ldexp(1.0, -count);
}

// Exponentially distributed with mean 1, and neither 0 nor infinite.
Value Exponential(const Value& bits, DType dtype) {
  const int count = PrecisionOf(dtype) - 1;
  return -Map(ScalarOp::kLog, Fraction(bits, count, dtype) + std::ldexp(0.5, -count));
}

DType WideOf(DType dtype) { return dtype == DType::kFloat64 ? dtype : DType::kFloat32; }

// Inverts the cumulative distribution.
Value SampleWithReplacement(const Draw& draw, const Value& weights) {
  const int last = weights.rank() - 1;
  const Value running = build::Scan(ScalarOp::kAdd, build::Cast(weights, DType::kFloat64));
  const Value total = build::SliceAxis(running, last, weights.dim(last) - 1, 1);
  const Value targets =
      Fraction(draw.Bits(), PrecisionOf(DType::kFloat64), DType::kFloat64) * total;
  const Value picks = CountBelow(SortKeys(running), SortKeys(targets), /*count_equal=*/true);
  return Smaller(picks, FromDim(weights.dim(last) - 1));
}

// Runs a race in which each index arrives after an exponential time, at the rate of its weight.
Value SampleWithoutReplacement(const Draw& draw, const Value& weights, const Dim& count) {
  const Value log_times =
      Map(ScalarOp::kLog, Exponential(draw.Bits(), weights.dtype())) - Map(ScalarOp::kLog, weights);
  return build::ArgSort(SortKeys(log_times), count);
}

}  // namespace

Result Rand(Context& c, const Shape& shape, std::optional<DType> dtype) {
  const DType type = dtype.value_or(DType::kFloat32);
  RD_RETURN_IF_ERROR(CheckFloat(type));
  RD_RETURN_IF_ERROR(CheckShape(c, shape));
  // With no more bits than the dtype holds, nothing rounds up to 1.
  return build::Cast(Fraction(Draw(c, shape).Bits(), PrecisionOf(type), WideOf(type)), type);
}

Result Randn(Context& c, const Shape& shape, std::optional<DType> dtype) {
  const DType type = dtype.value_or(DType::kFloat32);
  RD_RETURN_IF_ERROR(CheckFloat(type));
  RD_RETURN_IF_ERROR(CheckShape(c, shape));
  // The Box-Muller transform. For float32, the two halves of one word are enough.
  const DType wide = WideOf(type);
  const Draw draw(c, shape);
  const Value bits = draw.Bits();
  const Value other_bits =
      wide == DType::kFloat64 ? draw.MoreBits()
                              : Map(ScalarOp::kShiftLeft, bits, build::Integer(DType::kUInt64, 32));
  const Value radius = Map(ScalarOp::kSqrt, Exponential(bits, wide) * 2.0);
  const Value angle = Fraction(other_bits, PrecisionOf(wide), wide) * (2 * std::numbers::pi);
  return build::Cast(radius * Map(ScalarOp::kCos, angle), type);
}

Result Randint(Context& c, const Dim& low, const Dim& high, const Shape& shape,
               std::optional<DType> dtype) {
  const DType type = dtype.value_or(DType::kInt64);
  if (!IsInteger(type)) return TypeError("expected an integer dtype, got ", NameOf(type));
  const auto empty = [&] {
    return ValueError("low, ", low.ToString(), ", must be below high, ", high.ToString());
  };
  if (low == high) return empty();
  RD_RETURN_IF_ERROR(c.RequireLessEqual(low, high - 1, empty));
  RD_RETURN_IF_ERROR(Fill(c, low, type).status());
  RD_RETURN_IF_ERROR(Fill(c, high - 1, type).status());
  RD_RETURN_IF_ERROR(CheckShape(c, shape));
  // The remainder favours low numbers by at most (high - low) / 2^64.
  const Value start = FromDim(low, DType::kUInt64);
  const Value span = FromDim(high, DType::kUInt64) - start;
  return build::Cast(start + Map(ScalarOp::kMod, Draw(c, shape).Bits(), span), type);
}

Result Multinomial(Context& c, const Tensor& weights, const Dim& num_samples, bool replacement) {
  RD_RETURN_IF_ERROR(CheckMinRank("weights", weights, 1));
  RD_RETURN_IF_ERROR(CheckSize(c, "num_samples", num_samples));
  const int last = weights.rank() - 1;
  const Dim needed = replacement ? 1 : num_samples;
  RD_RETURN_IF_ERROR(c.RequireLessEqual(needed, weights.dim(last), [&] {
    return ValueError("cannot draw ", num_samples.ToString(), " samples from ",
                      weights.dim(last).ToString(), " weights",
                      replacement ? "" : " without replacement");
  }));
  Shape shape = weights.shape();
  shape[last] = num_samples;
  RD_RETURN_IF_ERROR(CheckLimits(shape));

  const Value value = ReadWide(c, weights);
  const Value picks = replacement
                          ? SampleWithReplacement(Draw(c, shape), value)
                          : SampleWithoutReplacement(Draw(c, value.shape()), value, num_samples);
  const Value is_valid = build::Reduce(ScalarOp::kMin, (0.0 <= value) & (value < INFINITY), {last},
                                       /*keep_axes=*/true);
  return build::Check(picks, is_valid & (0.0 < GatherAlong(value, picks, last)),
                      "multinomial: cannot draw index {}: weights must be finite and not negative, "
                      "and enough of them must be positive");
}

}  // namespace rondel::ops
