#pragma once

#include <xmmintrin.h>

namespace rondel {

// While it lives, floats round to nearest, keep subnormals and trap on nothing. In that mode
// already, it leaves the flags of exceptions raised, as any function does.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if (WasOdd()) _mm_setcsr(_MM_MASK_MASK);
  }
  ~DefaultFloatMode() {
    if (WasOdd()) _mm_setcsr(saved_);
  }

 private:
  bool WasOdd() const { return (saved_ & ~_MM_EXCEPT_MASK) != _MM_MASK_MASK; }

  const unsigned saved_ = _mm_getcsr();
};

}  // namespace rondel
