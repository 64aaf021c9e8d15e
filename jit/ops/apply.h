// The one entry to the ops of table.pyi.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "jit/trace/tensor.h"
#include "jit/trace/tracer.h"

namespace rondel {

// How deeply lists may nest in an argument: an index that holds an array of the greatest rank.
inline constexpr int kMaxArgumentDepth = kMaxRank + 1;

// An rd_value and its items, with handles resolved.
struct Argument {
  struct None {};
  using List = std::vector<Argument>;
  struct Slice {
    List bounds;  // Start, stop and step.
  };
  struct Ellipsis {};

  // In the order of rd_value_kind.
  std::variant<None, Tensor, bool, int64_t, uint64_t, double, Dim, List, Slice, Ellipsis> value;
};

// The number of the op with this name, or -1.
int64_t FindOp(absl::string_view name);

// Records an op and returns its results. An error's message starts with the op and its operands.
absl::StatusOr<std::vector<Tensor>> ApplyOp(Tracer& tracer, int64_t op,
                                            absl::Span<const Argument> arguments);

// The dtype in which an op on tensors of these dtypes computes.
absl::StatusOr<DType> Promote(DType a, DType b);

}  // namespace rondel
