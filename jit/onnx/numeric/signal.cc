// Spectra, windows and filter banks. All of them compute in float64.

#include <initializer_list>
#include <numbers>

#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/fourier.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Cast;
using build::Map;
using build::Select;

Value Real(const Dim& dim) { return ops::FromDim(dim, DType::kFloat64); }

// Input 0, whose last axis holds the parts of each number.
absl::StatusOr<Value> ReadSignal(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectFloat("the signal", x));
  RD_RETURN_IF_ERROR(ExpectMinRank("the signal", x, 2));
  RD_ASSIGN_OR_RETURN(const int64_t parts, n.Fix(x.dim(-1)));
  if (parts != 1 && parts != 2)
    return ValueError("the last axis must have size 1 or 2, not ", parts);
  return Cast(x, DType::kFloat64);
}

absl::StatusOr<int64_t> FixLength(NodeContext& n, const Dim& length) {
  RD_ASSIGN_OR_RETURN(const int64_t fixed, n.Fix(length));
  if (fixed >= 1 && fixed <= kMaxFourierLength) return fixed;
  return ValueError("a transform's length must be from 1 to ", kMaxFourierLength, ", not ", fixed);
}

absl::StatusOr<Value> Spectrum(const Value& x, bool onesided) {
  if (!onesided) return Fourier(x);
  if (x.dim(-1) != 1) return ValueError("a complex signal has no one-sided spectrum");
  return WithLength(Fourier(x), x.rank() - 2, FloorDiv(x.dim(-2), 2) + 1);
}

// The real signal of some length that has a one-sided spectrum.
Value FromOneSide(const Value& x, int64_t length) {
  const int axis = x.rank() - 2;
  // Each frequency stands for its mirror image too, unless it is its own.
  const Value twice = Ramp(length / 2 + 1) * 2.0;
  const Value copies = Select((twice == 0.0) | (twice == Real(length)), Real(1), Real(2));
  const Value both = WithLength(x, axis, length / 2 + 1) * build::Unsqueeze(copies, 1);
  return WithLength(InverseFourier(WithLength(both, axis, length)), axis + 1, 1);
}

Outputs Dft(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(Value x, ReadSignal(n));
  int64_t given_axis = n.opset() < 20 ? n.Int("axis", 1) : -2;
  if (n.has_input(2)) {
    RD_ASSIGN_OR_RETURN(given_axis, n.InputInt(2));
  }
  RD_ASSIGN_OR_RETURN(const int axis, ops::NormalizeAxis(given_axis, x.rank()));
  const int place = x.rank() - 2;
  if (axis > place) return ValueError("the last axis holds the parts of numbers, not a signal");
  const bool inverse = n.Flag("inverse");
  const bool onesided = n.Flag("onesided");
  Dim wanted = inverse && onesided ? 2 * (x.dim(axis) - 1) : x.dim(axis);
  if (n.has_input(1)) {
    RD_ASSIGN_OR_RETURN(wanted, n.InputDim(1));
  }
  RD_ASSIGN_OR_RETURN(const int64_t length, FixLength(n, wanted));
  x = build::MoveAxis(x, axis, place);
  if (!inverse) {
    RD_ASSIGN_OR_RETURN(x, Spectrum(WithLength(x, place, length), onesided));
  } else {
    x = onesided ? FromOneSide(x, length) : InverseFourier(WithLength(x, place, length));
  }
  return Cast(build::MoveAxis(x, place, axis), n.input(0).dtype());
}

Outputs Stft(NodeContext& n) {
  Value signal;
  if (n.input(0).rank() == 2) {
    // PyTorch leaves out the last axis of a real signal.
    RD_RETURN_IF_ERROR(ExpectFloat("the signal", n.input(0)));
    signal = build::Unsqueeze(Cast(n.input(0), DType::kFloat64), 2);
  } else {
    RD_ASSIGN_OR_RETURN(signal, ReadSignal(n));
    RD_RETURN_IF_ERROR(ExpectRank("the signal", signal, 3));
  }
  RD_ASSIGN_OR_RETURN(const int64_t step, n.InputInt(1));
  RD_RETURN_IF_ERROR(ExpectExtent("frame_step", step, 1));
  const Value& window = n.input(2);
  if (window) RD_RETURN_IF_ERROR(ExpectRank("window", window, 1));
  Dim wanted = window ? window.dim(0) : signal.dim(1);
  if (n.has_input(3)) {
    RD_ASSIGN_OR_RETURN(wanted, n.InputDim(3));
  }
  RD_ASSIGN_OR_RETURN(const int64_t length, FixLength(n, wanted));
  RD_RETURN_IF_ERROR(n.context().RequireLessEqual(length, signal.dim(1), [&] {
    return ValueError("a frame of ", length, " does not fit a signal of ",
                      signal.dim(1).ToString());
  }));
  Value frames = build::Window(signal, 1, length, step, 1);
  if (window) {
    RD_RETURN_IF_ERROR(ExpectShape(n, "window", window, {length}));
    frames = frames * Cast(window, DType::kFloat64);
  }
  RD_ASSIGN_OR_RETURN(const Value y, Spectrum(build::Transpose(frames), n.Flag("onesided", true)));
  return Cast(y, n.input(0).dtype());
}

Outputs AsOutputType(NodeContext& n, const Value& y) {
  RD_ASSIGN_OR_RETURN(const DType dtype, TypeAttribute(n, "output_datatype", DType::kFloat32));
  return Cast(y, dtype);
}

absl::StatusOr<Dim> SizeInput(NodeContext& n, const char* name, int index) {
  RD_ASSIGN_OR_RETURN(Dim size, n.InputDim(index));
  RD_RETURN_IF_ERROR(ops::CheckSize(n.context(), name, size));
  return size;
}

// The sum over k of coefficient k times the cosine that turns k times across the window.
Outputs CosineWindow(NodeContext& n, std::initializer_list<double> coefficients) {
  RD_ASSIGN_OR_RETURN(const Dim size, SizeInput(n, "size", 0));
  const Dim period = n.Flag("periodic", true) ? size : size - 1;
  const Value angles = Ramp(size) * (2 * std::numbers::pi) / Real(period);
  Value sum = Real(0);
  double turns = 0;
  for (const double coefficient : coefficients) {
    sum = sum + Map(ScalarOp::kCos, angles * turns++) * coefficient;
  }
  return AsOutputType(n, sum);
}

Outputs HannWindow(NodeContext& n) { return CosineWindow(n, {0.5, -0.5}); }
Outputs HammingWindow(NodeContext& n) { return CosineWindow(n, {25.0 / 46, -21.0 / 46}); }
Outputs BlackmanWindow(NodeContext& n) { return CosineWindow(n, {0.42, -0.5, 0.08}); }

Outputs MelWeightMatrix(NodeContext& n) {
  constexpr double kCornerHertz = 700;
  RD_ASSIGN_OR_RETURN(const Dim bands, SizeInput(n, "num_mel_bins", 0));
  RD_ASSIGN_OR_RETURN(const Dim length, SizeInput(n, "dft_length", 1));
  RD_ASSIGN_OR_RETURN(const Value rate, ScalarInput(n, "sample_rate", 2));
  RD_ASSIGN_OR_RETURN(const Value lowest, ScalarInput(n, "lower_edge_hertz", 3));
  RD_ASSIGN_OR_RETURN(const Value highest, ScalarInput(n, "upper_edge_hertz", 4));
  // The mel scale, but for a factor that cancels.
  const auto pitch = [&](const Value& hertz) {
    return Map(ScalarOp::kLog1p, Cast(hertz, DType::kFloat64) / kCornerHertz);
  };
  const Value step = (pitch(highest) - pitch(lowest)) / Real(bands + 2);
  const Value hertz = Map(ScalarOp::kExpm1, Ramp(bands + 2) * step + pitch(lowest)) * kCornerHertz;
  const Value edges = Floor(hertz * Real(length + 1) / Cast(rate, DType::kFloat64));
  const Value left = build::SliceAxis(edges, 0, 0, bands);
  const Value peak = build::SliceAxis(edges, 0, 1, bands);
  const Value right = build::SliceAxis(edges, 0, 2, bands);
  const Value bins = build::Unsqueeze(Ramp(FloorDiv(length, 2) + 1), 1);
  const Value slope =
      Select(bins < peak, (bins - left) / (peak - left), (right - bins) / (right - peak));
  return AsOutputType(n, Select(bins == peak, Real(1), ops::Larger(slope, Real(0))));
}

constexpr char kLengthNote[] = "Compiles for each length of transform, up to 2^28";

constexpr Operator kOperators[] = {
    {"BlackmanWindow", 17, 1, BlackmanWindow},   {"DFT", 17, 1, Dft, kLengthNote},
    {"HammingWindow", 17, 1, HammingWindow},     {"HannWindow", 17, 1, HannWindow},
    {"MelWeightMatrix", 17, 5, MelWeightMatrix}, {"STFT", 17, 2, Stft, kLengthNote},
};

}  // namespace

absl::Span<const Operator> SignalOperators() { return kOperators; }

}  // namespace rondel::onnx
