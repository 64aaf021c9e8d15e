// The fast Fourier transform. Numbers are float64, and have their parts on the last axis: one for a
// real number, or two for a complex one.
#pragma once

#include <cstdint>

#include "jit/graph/node.h"

namespace rondel::onnx {

inline constexpr int64_t kMaxFourierLength = int64_t{1} << 28;

// These take [..., length, parts], of a constant length from 1 up to the limit, and give
// [..., length, 2]. Time and memory grow as length * log(length).
Value Fourier(const Value& x);
Value InverseFourier(const Value& x);

}  // namespace rondel::onnx
