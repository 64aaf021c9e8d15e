// Winograd's convolution with a 3×3 window (Lavin and Gray, 2015). It evaluates a patch of the
// image and the window as polynomials at a few points, multiplies the values, and interpolates.
#pragma once

#include <cstdint>
#include <vector>

namespace rondel {

// The points are 0, then plus and minus each of these, then infinity. These lose half as many bits
// as the textbook's 1 and 2. `side` is that of a patch of the result: 2 or 4.
inline std::vector<double> WinogradMagnitudes(int64_t side) {
  return side == 2 ? std::vector<double>{1} : std::vector<double>{0.625, 1.5};
}

}  // namespace rondel
