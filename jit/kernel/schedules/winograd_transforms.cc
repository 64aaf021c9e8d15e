#include "jit/kernel/schedules/winograd_transforms.h"

#include <cmath>

#include "jit/graph/winograd.h"

namespace rondel::kernel {
namespace {

using loop::Reg;

// `sum` may be null.
Reg AddMultiple(Reg sum, double factor, Reg x) {
  if (!sum) return factor == 1 ? x : x * factor;
  if (std::abs(factor) == 1) return factor > 0 ? sum + x : sum - x;
  return Fma(x, Like(x, factor), sum);
}

// Every other pixel from `first` on, weighted by the coefficients of the product of `t - m * m`
// over the magnitudes m other than `omitted`.
Reg Weighted(absl::Span<const Reg> pixels, int first, absl::Span<const double> magnitudes,
             double omitted) {
  std::vector<double> coefficients = {1};
  for (const double magnitude : magnitudes) {
    if (magnitude == omitted) continue;
    coefficients.insert(coefficients.begin(), 0);
    for (size_t i = 0; i + 1 < coefficients.size(); ++i)
      coefficients[i] -= magnitude * magnitude * coefficients[i + 1];
  }
  Reg sum;
  for (size_t i = coefficients.size(); i-- > 0;)
    sum = AddMultiple(sum, coefficients[i], pixels[first + 2 * i]);
  return sum;
}

}  // namespace

std::vector<Reg> ToPoints(absl::Span<const Reg> pixels) {
  const std::vector<double> magnitudes = WinogradMagnitudes(std::ssize(pixels) - 2);
  std::vector<Reg> values = {Weighted(pixels, 0, magnitudes, 0)};
  for (const double magnitude : magnitudes) {
    const Reg even = Weighted(pixels, 2, magnitudes, magnitude);
    const Reg odd = Weighted(pixels, 1, magnitudes, magnitude);
    values.insert(values.end(),
                  {AddMultiple(even, magnitude, odd), AddMultiple(even, -magnitude, odd)});
  }
  values.push_back(Weighted(pixels, 1, magnitudes, 0));
  return values;
}

std::vector<Reg> FromPoints(absl::Span<const Reg> products) {
  std::vector<Reg> pixels(products.size() - 2);
  pixels.front() = products.front();
  pixels.back() = products.back();
  const Reg* pair = &products[1];
  for (const double magnitude : WinogradMagnitudes(std::ssize(pixels))) {
    const Reg parts[] = {pair[0] + pair[1], pair[0] - pair[1]};
    for (size_t i = 0; i < pixels.size(); ++i)
      pixels[i] = AddMultiple(pixels[i], std::pow(magnitude, i), parts[i % 2]);
    pair += 2;
  }
  return pixels;
}

}  // namespace rondel::kernel
