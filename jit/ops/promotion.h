// Which dtype an op computes in, and how its operands get there.
#pragma once

#include <initializer_list>
#include <optional>

#include "jit/ops/arguments.h"

namespace rondel::ops {

enum class Kind { kBool, kInteger, kFloat };
Kind KindOf(DType dtype);

// A tensor's dtype, or the one that a scalar has on its own.
DType DTypeOf(const Operand& operand);

// The dtype itself if it is a float, and else the default one.
inline DType FloatFor(DType dtype) { return IsFloat(dtype) ? dtype : DType::kFloat32; }

// Promotes the tensors' dtypes. A scalar counts only if its kind is higher than all of theirs.
absl::StatusOr<DType> CommonType(const Operand& a, const Operand& b);
absl::StatusOr<DType> CommonType(absl::Span<const Tensor> tensors);
// Leaves out the tensors that are absent.
absl::StatusOr<DType> CommonType(const Tensor& first,
                                 std::initializer_list<std::optional<Tensor>> others);

// Refuses a dtype that the scalar op does not take.
absl::Status CheckAccepts(ScalarOp op, DType dtype);
absl::Status CheckFloat(DType dtype);
// Refuses an operand of a higher kind than the dtype, such as a float for an integer.
absl::Status CheckKindFits(const Operand& operand, DType dtype);

// A scalar that is out of an integer dtype's range is an error.
absl::StatusOr<Value> Fill(Context& c, const Scalar& scalar, DType dtype, Shape shape = {});
absl::StatusOr<Value> ReadAs(Context& c, const Operand& operand, DType dtype);

// The operand in the dtype that it is written as, less its leading axes of size 1.
absl::StatusOr<Value> ReadSource(Context& c, const Operand& source, DType dtype, size_t rank);

// The tensor as float32 or float64, in which composite ops compute so that they round only once.
Value ReadWide(Context& c, const Tensor& x);

}  // namespace rondel::ops
