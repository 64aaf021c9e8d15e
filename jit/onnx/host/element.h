// One element of a tensor, as far as it is known while compiling.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "jit/graph/scalar_op.h"
#include "runtime/dim.h"
#include "runtime/dtype.h"

namespace rondel::onnx {

struct Element {
  static Element Constant(DType dtype, uint64_t bits) { return {dtype, bits}; }
  // Nothing if the dtype cannot follow a symbolic value.
  static std::optional<Element> Ratio(DType dtype, const Dim& numerator,
                                      const Dim& denominator = 1);

  // If it is a whole number. A bool is 0 or 1.
  std::optional<Dim> AsDim() const;

  DType dtype;
  // Unless it is symbolic.
  std::optional<uint64_t> bits = std::nullopt;
  // If it is. Only a float has a denominator, which is never negative.
  Dim numerator = 0;
  Dim denominator = 1;
  // Good for a shape, but not to stand in for data: it holds only until someone replaces a weight,
  // or only while a large product neither wraps nor rounds.
  bool is_provisional = false;
};

// Nothing if no dim expression gives what the op would.
std::optional<Element> ApplyScalar(ScalarOp op, DType result, absl::Span<const Element> operands);

// 1 where the relation holds, and else 0.
Dim IsLess(const Dim& a, const Dim& b);
Dim IsEqual(const Dim& a, const Dim& b);

}  // namespace rondel::onnx
