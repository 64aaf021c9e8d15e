// The variants of kAttention, which let it stand for spelled-out attention with no change to any
// special value.
#pragma once

#include <cstdint>

#include "jit/graph/node.h"

namespace rondel {

// What becomes of a row that has no softmax, as all its scores are -inf, or one is +inf or NaN.
// It is the node's only int, and the first of these if there is none. With no keys, each gives 0.
enum class SoftmaxKind : uint8_t {
  kZeroIfHidden,  // The result is 0 if all are -inf, and else NaN.
  kPlain,         // The result is NaN.
  kNanToZero,     // The weights are 0, so the result is too, but for a value that is not finite.
};
inline constexpr int kSoftmaxKindCount = static_cast<int>(SoftmaxKind::kNanToZero) + 1;

inline SoftmaxKind SoftmaxKindOf(const Operation& attention) {
  return static_cast<SoftmaxKind>(attention.ints.empty() ? 0 : attention.ints[0]);
}

// An optional last operand, of bools that broadcast to the scores. Where it is false, the score is
// the bias alone, even if the product of the query and the key is not finite.
inline constexpr int kVisibleOperand = 5;

}  // namespace rondel
