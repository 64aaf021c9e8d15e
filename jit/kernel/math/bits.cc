#include "jit/kernel/math/bits.h"

#include <array>

#include "jit/kernel/math/floats.h"

namespace rondel::math {
namespace {

int TopBit(Reg x) { return 8 * SizeOf(x.dtype()) - 1; }

// A negative count becomes a large one.
Reg AsUnsigned(Reg count) { return Bitcast(count, UnsignedOfSize(SizeOf(count.dtype()))); }

Reg Limited(Reg count) { return Bitcast(AtMost(AsUnsigned(count), TopBit(count)), count.dtype()); }

Reg ZeroIfOversized(Reg count, Reg shifted) {
  return Select(AsUnsigned(count) <= TopBit(count), shifted, 0);
}

std::array<Reg, 2> WordsOf(Reg x) {
  return {Convert(x, DType::kUInt32), Convert(x >> 32, DType::kUInt32)};
}

}  // namespace

Reg ShiftLeft(Reg x, Reg count) { return ZeroIfOversized(count, x << Limited(count)); }

Reg ShiftRight(Reg x, Reg count) {
  const Reg shifted = x >> Limited(count);
  return IsSigned(x.dtype()) ? shifted : ZeroIfOversized(count, shifted);
}

Reg Threefry(Reg key, Reg counter) {
  constexpr int kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  constexpr int kKeyParity = 0x1BD11BDA;
  constexpr int kInjections = 5;
  const auto [key_low, key_high] = WordsOf(key);
  const std::array keys = {key_low, key_high, key_low ^ key_high ^ kKeyParity};
  auto [low, high] = WordsOf(counter);
  for (int injection = 0;; ++injection) {
    low = low + keys[injection % 3];
    high = high + (keys[(injection + 1) % 3] + injection);
    if (injection == kInjections) break;
    for (const int rotation : kRotations[injection % 2]) {
      low = low + high;
      high = ((high << rotation) | (high >> (32 - rotation))) ^ low;
    }
  }
  return (Convert(high, DType::kUInt64) << 32) | Convert(low, DType::kUInt64);
}

}  // namespace rondel::math
