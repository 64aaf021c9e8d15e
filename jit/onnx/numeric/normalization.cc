// The normalisations.

#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/onnx/numeric/slides.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Cast;

double Epsilon(NodeContext& n) { return n.Float("epsilon", 1e-5F); }

// Over some axes, which are kept.
struct Moments {
  Moments(const Value& x, const Ints& axes)
      : mean(ops::MeanOver(x, axes, /*keep_axes=*/true)),
        deviation(x - mean),
        variance(ops::MeanOver(deviation * deviation, axes, /*keep_axes=*/true)) {}

  Value mean;
  Value deviation;
  Value variance;
};

Value InverseRoot(const Value& variance, double epsilon) { return 1.0 / Sqrt(variance + epsilon); }

// Input 0 in float32, or in float64 if it is that or stash_type asks for it.
absl::StatusOr<Value> Stashed(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectFloat("X", n.input(0)));
  RD_ASSIGN_OR_RETURN(const DType stash, TypeAttribute(n, "stash_type", DType::kFloat32));
  if (!IsFloat(stash)) return TypeError("stash_type must be a float, not ", NameOf(stash));
  return stash == DType::kFloat64 ? Cast(n.input(0), stash) : build::Widen(n.input(0));
}

// An input with an element for each index of x's axis 1, in x's dtype, that broadcasts to x.
absl::StatusOr<Value> PerChannel(NodeContext& n, const char* name, int index, const Value& x) {
  RD_RETURN_IF_ERROR(ExpectFloat(name, n.input(index)));
  RD_RETURN_IF_ERROR(ExpectShape(n, name, n.input(index), {x.dim(1)}));
  return AlongAxis(Cast(n.input(index), x.dtype()), 1, x.rank());
}

// Applies the scale and the bias of inputs 1 and 2, and gives the result the type of input 0.
Outputs ScaleChannels(NodeContext& n, const Value& x) {
  RD_ASSIGN_OR_RETURN(const Value scale, PerChannel(n, "scale", 1, x));
  RD_ASSIGN_OR_RETURN(const Value bias, PerChannel(n, "B", 2, x));
  return build::Reshape(Cast(x * scale + bias, n.input(0).dtype()), n.input(0).shape());
}

// An input that broadcasts to x, in x's dtype.
absl::StatusOr<Value> PerElement(NodeContext& n, const char* name, int index, const Value& x) {
  RD_RETURN_IF_ERROR(ExpectFloat(name, n.input(index)));
  RD_RETURN_IF_ERROR(ops::RequireBroadcasts(n.context(), n.input(index).shape(), x.shape()));
  return Cast(n.input(index), x.dtype());
}

Outputs BatchNormalization(NodeContext& n) {
  const Value& given = n.input(0);
  RD_RETURN_IF_ERROR(ExpectFloat("X", given));
  RD_RETURN_IF_ERROR(ExpectMinRank("X", given, 1));
  if (n.opset() < 9 && !n.Flag("spatial", true))
    return UnsupportedError("spatial=0 is not supported");
  const bool trains = n.opset() >= 14 && n.Flag("training_mode");
  for (int index = 1; index < n.output_count() && !trains; ++index) {
    if (n.wants_output(index))
      return UnsupportedError("statistics need training_mode, of opset 14");
  }
  const Value x = build::Widen(given.rank() == 1 ? build::Unsqueeze(given, 1) : given);
  RD_ASSIGN_OR_RETURN(const Value scale, PerChannel(n, "scale", 1, x));
  RD_ASSIGN_OR_RETURN(const Value bias, PerChannel(n, "B", 2, x));
  RD_ASSIGN_OR_RETURN(const Value mean, PerChannel(n, "input_mean", 3, x));
  RD_ASSIGN_OR_RETURN(const Value variance, PerChannel(n, "input_var", 4, x));
  const double momentum = n.Float("momentum", 0.9F);
  const auto normalize = [&](const Value& deviation, const Value& spread) {
    const Value y = deviation * (scale / Sqrt(spread + Epsilon(n))) + bias;
    return build::Reshape(Cast(y, given.dtype()), given.shape());
  };
  if (!trains) return normalize(x - mean, variance);
  const Moments batch(x, ops::OtherAxes({1}, x.rank()));
  const auto running = [&](const Value& old, const Value& now) {
    return Cast(ops::Flatten(old * momentum + now * (1 - momentum)), n.input(3).dtype());
  };
  return Values{normalize(batch.deviation, batch.variance), running(mean, batch.mean),
                running(variance, batch.variance)};
}

absl::StatusOr<Value> Standardized(NodeContext& n, const Value& x, int first_axis) {
  return n.Apply("layer_norm",
                 {x, std::nullopt, std::nullopt, Epsilon(n), AxesFrom(first_axis, x.rank())});
}

Outputs InstanceNormalization(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectImages(n, 1));
  RD_ASSIGN_OR_RETURN(const Value y, Standardized(n, build::Widen(n.input(0)), 2));
  return ScaleChannels(n, y);
}

Outputs GroupNormalization(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectImages(n, 0));
  RD_ASSIGN_OR_RETURN(const Value x, Stashed(n));
  RD_ASSIGN_OR_RETURN(const int64_t groups, CountAttribute(n, "num_groups"));
  RD_ASSIGN_OR_RETURN(const Dim each, EqualParts(n, "the number of channels", x.dim(1), groups));
  const Value grouped = build::Reshape(x, {x.dim(0), groups, each, ElementCount(SpatialSizes(x))});
  RD_ASSIGN_OR_RETURN(const Value y, Standardized(n, grouped, 2));
  // Before opset 21, the scale and the bias were for each group.
  return ScaleChannels(n, n.opset() < 21 ? y : build::Reshape(y, x.shape()));
}

Outputs LayerNormalization(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(const Value x, Stashed(n));
  RD_ASSIGN_OR_RETURN(const int axis, AxisAttribute(n, -1, x.rank()));
  RD_ASSIGN_OR_RETURN(Value y, Standardized(n, x, axis));
  RD_ASSIGN_OR_RETURN(const Value scale, PerElement(n, "Scale", 1, x));
  y = y * scale;
  if (n.has_input(2)) {
    RD_ASSIGN_OR_RETURN(const Value bias, PerElement(n, "B", 2, x));
    y = y + bias;
  }
  RD_ASSIGN_OR_RETURN(const DType stash, TypeAttribute(n, "stash_type", DType::kFloat32));
  const Moments row(x, AxesFrom(axis, x.rank()));
  return Values{Cast(y, n.input(0).dtype()), Cast(row.mean, stash),
                Cast(InverseRoot(row.variance, Epsilon(n)), stash)};
}

Outputs RmsNormalization(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(const Value x, Stashed(n));
  RD_ASSIGN_OR_RETURN(const int axis, AxisAttribute(n, -1, x.rank()));
  RD_ASSIGN_OR_RETURN(const Value scale, PerElement(n, "scale", 1, x));
  RD_ASSIGN_OR_RETURN(const Value y,
                      n.Apply("rms_norm", {x, std::nullopt, Epsilon(n), AxesFrom(axis, x.rank())}));
  return Cast(y * scale, n.input(1).dtype());
}

Outputs MeanVarianceNormalization(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectFloat("X", x));
  Ints axes = n.IntList("axes").value_or(Ints{0, 2, 3});
  if (axes.empty()) axes = AxesFrom(0, x.rank());
  RD_ASSIGN_OR_RETURN(axes, ops::SortedAxes(axes, x.rank()));
  const Moments moments(build::Widen(x), axes);
  return Cast(moments.deviation / (Sqrt(moments.variance) + 1e-9), x.dtype());
}

Outputs LpNormalization(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectFloat("the input", n.input(0)));
  const Value x = build::Widen(n.input(0));
  RD_ASSIGN_OR_RETURN(const int axis, AxisAttribute(n, -1, x.rank()));
  const int64_t p = n.Int("p", 2);
  if (p != 1 && p != 2) return ValueError("p must be 1 or 2, not ", p);
  const Value sum = build::Reduce(ScalarOp::kAdd, p == 1 ? Abs(x) : x * x, {axis}, true);
  const Value norm = p == 1 ? sum : Sqrt(sum);
  return Cast(build::Select(norm == 0.0, norm, x / norm), n.input(0).dtype());
}

Outputs LocalResponseNormalization(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectImages(n, 0));
  const Value x = build::Widen(n.input(0));
  RD_ASSIGN_OR_RETURN(const int64_t size, CountAttribute(n, "size"));
  const Slide slide = {.size = size, .before = (size - 1) / 2, .after = size / 2};
  const int last = x.rank() - 1;
  const Value sums =
      build::MoveAxis(Pool(ScalarOp::kAdd, build::MoveAxis(x * x, 1, last), {slide}), last, 1);
  const Value base =
      sums * (n.Float("alpha", 1e-4F) / static_cast<double>(size)) + n.Float("bias", 1);
  RD_ASSIGN_OR_RETURN(const Value factor, n.Apply("pow", {base, -n.Float("beta", 0.75)}));
  return Cast(x * factor, n.input(0).dtype());
}

constexpr Operator kOperators[] = {
    {"BatchNormalization", 7, 5, BatchNormalization, "Only the first output; not `spatial=0`", 13},
    {"BatchNormalization", 14, 5, BatchNormalization},
    {"GroupNormalization", 18, 3, GroupNormalization},
    {"InstanceNormalization", 6, 3, InstanceNormalization},
    {"LRN", 1, 1, LocalResponseNormalization},
    {"LayerNormalization", 17, 2, LayerNormalization},
    {"LpNormalization", 1, 1, LpNormalization},
    {"MeanVarianceNormalization", 9, 1, MeanVarianceNormalization},
    {"RMSNormalization", 23, 2, RmsNormalization},
};

}  // namespace

absl::Span<const Operator> NormalizationOperators() { return kOperators; }

}  // namespace rondel::onnx
