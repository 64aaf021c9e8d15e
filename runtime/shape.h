#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "runtime/dim.h"
#include "runtime/dtype.h"

namespace rondel {

inline constexpr int kMaxRank = 16;
// Far above any real tensor, and low enough that no offset in bytes overflows.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;

using Shape = std::vector<Dim>;

Dim ElementCount(absl::Span<const Dim> shape);

// Whether the sizes that are known, zeros aside, multiply to more than kMaxElements.
bool IsOversized(absl::Span<const Dim> shape);

// Such as "[batch, 50]".
std::string ToString(absl::Span<const Dim> shape);

struct TensorType {
  int rank() const { return static_cast<int>(shape.size()); }
  Dim ByteSize() const { return ElementCount(shape) * SizeOf(dtype); }
  // Such as "float32[batch, 50]".
  std::string ToString() const;

  friend bool operator==(const TensorType&, const TensorType&) = default;

  DType dtype = DType::kFloat32;
  Shape shape;
};

}  // namespace rondel
