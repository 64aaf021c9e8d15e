#include "jit/onnx/numeric/fourier.h"

#include <bit>
#include <numbers>

#include "jit/onnx/numeric/formulas.h"
#include "jit/ops/shapes.h"

namespace rondel::onnx {
namespace {

using build::Iota;
using build::Reshape;
using ops::FromDim;

// Up to this length, a transform is one matrix product.
constexpr int64_t kMaxDirectLength = 64;

// exp(-2 pi i * steps / period), on a new last axis.
Value RootsOfUnity(const Value& steps, int64_t period) {
  const Value phases =
      build::Cast(build::Map(ScalarOp::kMod, steps, FromDim(period)), DType::kFloat64);
  const Value angles = phases * (2 * std::numbers::pi / static_cast<double>(period));
  return build::Map(ScalarOp::kCos,
                    ops::WithTrailingAxes(angles, 1) + Ramp(2) * (std::numbers::pi / 2));
}

Value AsComplex(const Value& x) { return WithLength(x, x.rank() - 1, 2); }
Value Conjugate(const Value& x) { return x * (1.0 - Ramp(x.dim(-1)) * 2.0); }
Value TimesI(const Value& x) { return Reversed(Conjugate(x), x.rank() - 1); }

Value Multiply(const Value& a, const Value& b) {
  const int last = b.rank() - 1;
  return a * build::SliceAxis(b, last, 0, 1) + TimesI(a) * build::SliceAxis(b, last, 1, 1);
}

// Each of these takes [rows, length, parts].

Value Directly(const Value& x, int64_t length) {
  const Value roots = RootsOfUnity(Iota({length, 1, 1}) * Iota({length}), length);
  const Value matrix = x.dim(2) == 1 ? roots : build::Concat({roots, TimesI(roots)}, 1);
  const Dim depth = length * x.dim(2);
  return build::MatMul(Reshape(x, {x.dim(0), depth}), Reshape(matrix, {depth, 2 * length}));
}

// Cooley and Tukey's: transforms down the columns of a matrix, and then along its rows.
Value ByFactors(const Value& x, int64_t tall, int64_t wide) {
  const auto swapped = [](const Value& y) { return build::Permute(y, {0, 2, 1, 3}); };
  const Value columns = Fourier(swapped(Reshape(x, {x.dim(0), tall, wide, x.dim(2)})));
  const Value twiddles = RootsOfUnity(Iota({wide, 1}) * Iota({tall}), tall * wide);
  return swapped(Fourier(swapped(Multiply(columns, twiddles))));
}

// Bluestein's, for a length with no small factor: a convolution, whose length may be any.
Value ByChirp(const Value& x, int64_t length) {
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
  const Value places = Iota({padded});
  const Value distances = ops::Smaller(places, FromDim(padded) - places);
  const Value chirp = RootsOfUnity(distances * distances, 2 * length);
  const Value front = WithLength(chirp, 0, length);
  const Value spectrum = Fourier(WithLength(Multiply(AsComplex(x), front), 1, padded));
  const Value convolved = InverseFourier(Multiply(spectrum, Fourier(Conjugate(chirp))));
  return Multiply(WithLength(convolved, 1, length), front);
}

Value OfRows(const Value& x) {
  const int64_t length = x.dim(1).constant();
  if (length <= kMaxDirectLength) return Directly(x, length);
  for (int64_t factor = kMaxDirectLength; factor > 1; --factor) {
    if (length % factor == 0 && factor * factor <= length) {
      return ByFactors(x, factor, length / factor);
    }
  }
  return ByChirp(x, length);
}

}  // namespace

Value Fourier(const Value& x) {
  const Shape batch = ops::SizesOf(x.shape(), 0, x.rank() - 2);
  return Reshape(OfRows(Reshape(x, {ElementCount(batch), x.dim(-2), x.dim(-1)})),
                 ops::Joined(batch, {x.dim(-2), 2}));
}

Value InverseFourier(const Value& x) {
  return Conjugate(Fourier(Conjugate(x))) / FromDim(x.dim(-2), DType::kFloat64);
}

}  // namespace rondel::onnx
