// What the builder can work out about bools and integers before a kernel runs.
#pragma once

#include <cstdint>
#include <optional>

#include "jit/kernel/loop_ir.h"

namespace rondel::loop {

// The bits of `primitive` on two constants, unless the result is undefined.
std::optional<uint64_t> FoldConstants(Primitive primitive, DType dtype, uint64_t a, uint64_t b);

// Whether `x primitive constant` is `x` for every `x`.
bool IsIdentity(Primitive primitive, DType dtype, uint64_t constant);

// The bits of `x primitive constant`, if they are the same for every `x`.
std::optional<uint64_t> FoldAbsorbing(Primitive primitive, DType dtype, uint64_t constant);

bool IsCommutative(Primitive primitive);

}  // namespace rondel::loop
