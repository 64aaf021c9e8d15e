// Resize and Upsample. Each axis is resampled by itself, from a few taps for each element.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "absl/numeric/int128.h"
#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Cast;
using build::Select;

enum class Mode { kNearest, kLinear, kCubic };
enum class Mapping {
  kHalfPixel,
  kSymmetric,
  kPytorch,
  kAlignCorners,
  kAsymmetric,
  kShifted,
  kCrop
};
// The last is the rule before opset 11: down when enlarging, and up when shrinking.
enum class Rounding { kHalfDown, kHalfUp, kDown, kUp, kByScale };
enum class Aspect { kStretch, kNotLarger, kNotSmaller };

struct Method {
  Mode mode;
  Mapping mapping = Mapping::kAsymmetric;
  Rounding rounding = Rounding::kByScale;
  double cubic_a = 0;
  bool antialias = false;
  bool exclude_outside = false;
  double extrapolation = 0;
};

// What becomes of one axis. Its scale is a fraction, so that sizes may be symbolic, and so that a
// coordinate on the border between two elements is exactly there.
struct Scaling {
  int axis;
  Dim size;
  Dim numerator;
  Dim denominator;
  // For Mapping::kCrop, as float64 scalars.
  Value crop_start = {};
  Value crop_end = {};
};

Value Real(const Dim& dim) { return ops::FromDim(dim, DType::kFloat64); }

// The first convergent of the scale's continued fraction that rounds to it: 7/10 for 0.7f.
std::pair<int64_t, int64_t> AsFraction(float scale) {
  std::pair<int64_t, int64_t> previous = {0, 1};
  std::pair<int64_t, int64_t> current = {1, 0};
  // Euclid's algorithm on the exact value.
  constexpr int kFractionBits = 60;
  absl::uint128 a(std::ldexp(static_cast<double>(scale), kFractionBits));
  absl::uint128 b = absl::uint128(1) << kFractionBits;
  while (true) {
    const auto whole = static_cast<int64_t>(a / b);
    previous = std::exchange(current, {whole * current.first + previous.first,
                                       whole * current.second + previous.second});
    const double value = static_cast<double>(current.first) / static_cast<double>(current.second);
    if (static_cast<float>(value) == scale) return current;
    a = std::exchange(b, a % b);
  }
}

absl::Status ExpectOneForEach(const char* name, size_t count, const Ints& axes) {
  if (count == axes.size()) return absl::OkStatus();
  return ValueError(name, " must have ", axes.size(), " numbers, not ", count);
}

absl::StatusOr<std::vector<Scaling>> ByScales(const Value& x, const Ints& axes,
                                              const std::vector<double>& scales) {
  RD_RETURN_IF_ERROR(ExpectOneForEach("scales", scales.size(), axes));
  std::vector<Scaling> scalings;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!(scales[i] >= 1.0 / kMaxExtent && scales[i] <= kMaxExtent)) {
      return ValueError("a scale must be from 1/", kMaxExtent, " to ", kMaxExtent, ", not ",
                        scales[i]);
    }
    const int axis = static_cast<int>(axes[i]);
    const auto [numerator, denominator] = AsFraction(static_cast<float>(scales[i]));
    scalings.push_back(
        {axis, FloorDiv(x.dim(axis) * numerator, denominator), numerator, denominator});
  }
  return scalings;
}

absl::StatusOr<std::vector<Scaling>> BySizes(NodeContext& n, const Ints& axes, Aspect aspect) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const Shape sizes, n.InputDims(3));
  RD_RETURN_IF_ERROR(ExpectOneForEach("sizes", sizes.size(), axes));
  RD_RETURN_IF_ERROR(ops::CheckShape(n.context(), sizes));
  std::vector<Scaling> scalings;
  scalings.reserve(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    scalings.push_back({static_cast<int>(axes[i]), sizes[i], sizes[i], x.shape()[axes[i]]});
  }
  if (aspect == Aspect::kStretch || scalings.empty()) return scalings;

  for (Scaling& scaling : scalings) {
    RD_ASSIGN_OR_RETURN(scaling.numerator, n.Fix(scaling.numerator));
    RD_ASSIGN_OR_RETURN(scaling.denominator, n.Fix(scaling.denominator));
    if (scaling.denominator == 0) return ValueError("an empty input has no aspect ratio");
  }
  const auto [least, most] = std::ranges::minmax(scalings, {}, [](const Scaling& scaling) {
    return static_cast<double>(scaling.numerator.constant()) /
           static_cast<double>(scaling.denominator.constant());
  });
  const Scaling& chosen = aspect == Aspect::kNotLarger ? least : most;
  for (Scaling& scaling : scalings) {
    const Dim twice = 2 * scaling.denominator * chosen.numerator;
    scaling = {scaling.axis, FloorDiv(twice + chosen.denominator, 2 * chosen.denominator),
               chosen.numerator, chosen.denominator};
  }
  return scalings;
}

// Where on the input's axis each element of the output's lies.
Value Coordinates(const Scaling& s, const Dim& extent, Mapping mapping) {
  const Value i = Ramp(s.size);
  const Value numerator = Real(s.numerator);
  const Value denominator = Real(s.denominator);
  const Value last = Real(extent - 1);
  const Value zero = Real(0);
  const Value centre = (i * 2.0 + 1.0) * denominator - numerator;
  switch (mapping) {
    case Mapping::kHalfPixel:
      return centre / (numerator * 2.0);
    case Mapping::kSymmetric:
      // Half of what the size lost when it was rounded comes off each end.
      return (centre + Real(extent) * numerator - Real(s.size) * denominator) / (numerator * 2.0);
    case Mapping::kPytorch:
      return Select(1.0 < Real(s.size), centre / (numerator * 2.0), zero);
    case Mapping::kAlignCorners:
      return i * last / Real(Max(s.size - 1, 1));
    case Mapping::kAsymmetric:
      return i * denominator / numerator;
    case Mapping::kShifted:
      return (i + 0.5) * denominator / numerator;
    case Mapping::kCrop:
      break;
  }
  return Select(1.0 < Real(s.size),
                s.crop_start * last + i * (s.crop_end - s.crop_start) * last / Real(s.size - 1),
                (s.crop_start + s.crop_end) * 0.5 * last);
}

// Whether taking the nearest element only repeats each a whole number of times.
bool OnlyRepeats(const Scaling& s, const Dim& extent, const Method& method) {
  const Dim copies = FloorDiv(s.numerator, Max(s.denominator, 1));
  if (!copies.is_constant() || copies * s.denominator != s.numerator || copies * extent != s.size) {
    return false;
  }
  if (method.mapping == Mapping::kAsymmetric) {
    return method.rounding == Rounding::kDown || method.rounding == Rounding::kByScale;
  }
  return method.mapping <= Mapping::kPytorch && method.rounding <= Rounding::kHalfUp;
}

Value Nearest(const Value& x, const Scaling& s, const Value& at, Rounding rounding) {
  const auto ceiling = [](const Value& real) { return build::Map(ScalarOp::kCeil, real); };
  Value whole = Floor(at);
  if (rounding == Rounding::kHalfDown) whole = ceiling(at - 0.5);
  if (rounding == Rounding::kHalfUp) whole = Floor(at + 0.5);
  if (rounding == Rounding::kUp) whole = ceiling(at);
  if (rounding == Rounding::kByScale) {
    whole = Select(Real(s.numerator) < Real(s.denominator), ceiling(at), whole);
  }
  return build::Gather(x, NearestInside(Cast(whole, DType::kInt64), x.dim(s.axis)), s.axis);
}

Value Interpolated(const Value& x, const Scaling& s, const Value& at, const Method& method) {
  const Dim& extent = x.dim(s.axis);
  Dim radius = method.mode == Mode::kCubic ? 2 : 1;
  if (method.antialias) radius = Max(CeilDiv(radius * s.denominator, Max(s.numerator, 1)), radius);
  // These are [taps, size].
  const Value places = Floor(at) + build::Unsqueeze(Ramp(2 * radius) - Real(radius - 1), 1);
  const Value indices = Cast(places, DType::kInt64);
  Value distances = Abs(places - at);
  if (method.antialias) {
    distances = distances * ops::Smaller(Real(s.numerator) / Real(s.denominator), Real(1));
  }
  Value weights = method.mode == Mode::kCubic ? CubicWeight(distances, method.cubic_a)
                                              : LinearWeight(distances);
  if (method.exclude_outside) weights = Select(IsInside(indices, extent), weights, Real(0));
  if (method.exclude_outside || method.antialias) {
    weights = weights / build::Reduce(ScalarOp::kAdd, weights, {0});
  }
  const Value taps = build::Gather(x, NearestInside(indices, extent), s.axis);
  const Value factors = ops::WithTrailingAxes(Cast(weights, x.dtype()), x.rank() - 1 - s.axis);
  return build::Reduce(ScalarOp::kAdd, taps * factors, {s.axis});
}

Outputs Resample(NodeContext& n, std::vector<Scaling> scalings, const Method& method) {
  const DType dtype = n.input(0).dtype();
  const bool blends = method.mode != Mode::kNearest;
  if (blends) RD_RETURN_IF_ERROR(ExpectNumber("X", n.input(0)));
  Value x = blends ? AsReal(n.input(0)) : n.input(0);
  Value is_outside;
  // The last axis costs most for each element, so it goes first, before the others have grown.
  std::ranges::sort(scalings, std::greater(), &Scaling::axis);
  for (const Scaling& s : scalings) {
    const Dim extent = x.dim(s.axis);
    const bool crops = method.mapping == Mapping::kCrop;
    if (!crops && s.numerator == s.denominator) continue;
    RD_RETURN_IF_ERROR(ops::CheckSize(n.context(), "size", s.size));
    RD_RETURN_IF_ERROR(n.context().RequireLessEqual(Min(s.size, 1), extent, [&] {
      return ValueError("axis ", s.axis, " is empty, so it cannot be resized");
    }));
    if (!blends && OnlyRepeats(s, extent, method)) {
      x = Stretched(x, s.axis, FloorDiv(s.numerator, Max(s.denominator, 1)));
      continue;
    }
    const Value at = Coordinates(s, extent, method.mapping);
    x = blends ? Interpolated(x, s, at, method) : Nearest(x, s, at, method.rounding);
    if (!crops) continue;
    const Value beyond = AlongAxis((at < 0.0) | (Real(extent - 1) < at), s.axis, x.rank());
    is_outside = is_outside ? is_outside | beyond : beyond;
  }
  if (is_outside) {
    x = Select(is_outside, Cast(build::Number(DType::kFloat64, method.extrapolation), x.dtype()),
               x);
  }
  return Cast(blends && IsInteger(dtype) ? Round(x) : x, dtype);
}

absl::StatusOr<Method> ReadMethod(NodeContext& n) {
  Method method;
  RD_ASSIGN_OR_RETURN(method.mode, Choice<Mode>(n, "mode", {"nearest", "linear", "cubic"}));
  RD_ASSIGN_OR_RETURN(
      method.mapping,
      Choice<Mapping>(n, "coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  RD_ASSIGN_OR_RETURN(method.rounding, Choice<Rounding>(n, "nearest_mode",
                                                        {"round_prefer_floor", "round_prefer_ceil",
                                                         "floor", "ceil"}));
  method.cubic_a = n.Float("cubic_coeff_a", -0.75);
  method.antialias = n.Flag("antialias");
  method.exclude_outside = n.Flag("exclude_outside");
  method.extrapolation = n.Float("extrapolation_value", 0);
  return method;
}

Outputs Resize(NodeContext& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const Method method, ReadMethod(n));
  RD_ASSIGN_OR_RETURN(
      const Aspect aspect,
      Choice<Aspect>(n, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  RD_ASSIGN_OR_RETURN(
      const Ints axes,
      ops::NormalizeAxes(n.IntList("axes").value_or(AxesFrom(0, x.rank())), x.rank()));
  // Opset 11 leaves an input out by making it empty.
  const auto is_given = [&](int i) {
    return n.has_input(i) && ElementCount(n.input(i).shape()) != 0;
  };
  if (is_given(2) == is_given(3)) return ValueError("it needs either scales or sizes");
  std::vector<Scaling> scalings;
  if (is_given(2)) {
    RD_ASSIGN_OR_RETURN(const std::vector<double> scales, n.InputFloats(2));
    RD_ASSIGN_OR_RETURN(scalings, ByScales(x, axes, scales));
  } else {
    RD_ASSIGN_OR_RETURN(scalings, BySizes(n, axes, aspect));
  }
  if (method.mapping == Mapping::kCrop) {
    if (!is_given(1)) return ValueError("tf_crop_and_resize needs a roi");
    const int64_t count = std::ssize(axes);
    RD_RETURN_IF_ERROR(ExpectShape(n, "roi", n.input(1), {2 * count}));
    const Value roi = Cast(n.input(1), DType::kFloat64);
    for (int64_t i = 0; i < count; ++i) {
      scalings[i].crop_start = Pick(roi, 0, i);
      scalings[i].crop_end = Pick(roi, 0, count + i);
    }
  }
  return Resample(n, std::move(scalings), method);
}

// Resize was this too, in opset 10.
Outputs Upsample(NodeContext& n) {
  const Value& x = n.input(0);
  RD_ASSIGN_OR_RETURN(const Mode mode, Choice<Mode>(n, "mode", {"nearest", "linear"}));
  std::vector<double> scales;
  if (n.opset() < 9) {
    scales = n.FloatList("scales").value_or(scales);
  } else {
    RD_ASSIGN_OR_RETURN(scales, n.InputFloats(1));
  }
  RD_ASSIGN_OR_RETURN(std::vector<Scaling> scalings, ByScales(x, AxesFrom(0, x.rank()), scales));
  return Resample(n, std::move(scalings), {mode});
}

constexpr Operator kOperators[] = {
    {"Resize", 10, 2, Upsample, "", 10},
    {"Resize", 11, 1, Resize},
    {"Upsample", 7, 1, Upsample, "", 8},
    {"Upsample", 9, 2, Upsample},
};

}  // namespace

absl::Span<const Operator> ResizeOperators() { return kOperators; }

}  // namespace rondel::onnx
