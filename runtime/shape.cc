#include "runtime/shape.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace rondel {

Dim ElementCount(absl::Span<const Dim> shape) {
  Dim count = 1;
  for (const Dim& dim : shape) count = count * dim;
  return count;
}

bool IsOversized(absl::Span<const Dim> shape) {
  int64_t count = 1;
  for (const Dim& dim : shape) {
    const int64_t size = std::max<int64_t>(dim.BoundValue().value_or(1), 1);
    if (__builtin_mul_overflow(count, size, &count)) return true;
  }
  return count > kMaxElements;
}

std::string ToString(absl::Span<const Dim> shape) {
  const auto append = [](std::string* out, const Dim& dim) { out->append(dim.ToString()); };
  return absl::StrCat("[", absl::StrJoin(shape, ", ", append), "]");
}

std::string TensorType::ToString() const { return NameOf(dtype) + rondel::ToString(shape); }

}  // namespace rondel
