#include "jit/ops/promotion.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "jit/graph/build.h"
#include "runtime/errors.h"

namespace rondel {

absl::StatusOr<DType> Promote(DType a, DType b) {
  if (a == b) return a;
  if (ops::KindOf(a) != ops::KindOf(b)) return ops::KindOf(a) > ops::KindOf(b) ? a : b;
  if (IsHalf(a) && IsHalf(b)) return DType::kFloat32;
  if (IsSigned(a) == IsSigned(b)) return SizeOf(a) > SizeOf(b) ? a : b;
  const auto [with_sign, without] = IsSigned(a) ? std::pair(a, b) : std::pair(b, a);
  if (without == DType::kUInt64) {
    return TypeError("no dtype holds both ", NameOf(a), " and ", NameOf(b),
                     "; convert one with astype");
  }
  return SignedOfSize(std::max(SizeOf(with_sign), 2 * SizeOf(without)));
}

namespace ops {
namespace {

template <typename Number>
absl::Status DoesNotFit(const Number& number, DType dtype) {
  return ValueError(number, " does not fit in ", NameOf(dtype));
}

absl::StatusOr<Value> FillWithDim(Context& c, const Dim& dim, DType dtype, Shape shape) {
  if (IsInteger(dtype)) {
    const auto error = [&] { return DoesNotFit(dim.ToString(), dtype); };
    if (dtype != DType::kInt64) {
      RD_RETURN_IF_ERROR(c.RequireLessEqual(MinInteger(dtype), dim, error));
    }
    if (SizeOf(dtype) < 8) {
      RD_RETURN_IF_ERROR(c.RequireLessEqual(dim, static_cast<int64_t>(MaxInteger(dtype)), error));
    }
  }
  if (dim.is_constant()) return build::Integer(dtype, dim.constant(), std::move(shape));
  return build::Broadcast(build::Cast(build::DimValue(dim), dtype), std::move(shape));
}

absl::StatusOr<Value> FillWithReal(double real, DType dtype, Shape shape) {
  if (IsFloat(dtype)) return build::Number(dtype, real, std::move(shape));
  if (dtype == DType::kBool) return build::Integer(dtype, real != 0 ? 1 : 0, std::move(shape));
  const double whole = std::trunc(real);
  const double end = std::ldexp(1.0, std::bit_width(MaxInteger(dtype)));
  const bool fits = whole >= static_cast<double>(MinInteger(dtype)) && whole < end;
  if (!fits) return DoesNotFit(real, dtype);
  if (whole < 0) return build::Integer(dtype, static_cast<int64_t>(whole), std::move(shape));
  return build::ConstantBits(dtype, static_cast<uint64_t>(whole), std::move(shape));
}

}  // namespace

Kind KindOf(DType dtype) {
  if (dtype == DType::kBool) return Kind::kBool;
  return IsFloat(dtype) ? Kind::kFloat : Kind::kInteger;
}

DType DTypeOf(const Operand& operand) {
  if (const auto* tensor = std::get_if<Tensor>(&operand)) return tensor->dtype();
  const auto& scalar = std::get<Scalar>(operand);
  if (std::holds_alternative<bool>(scalar)) return DType::kBool;
  if (std::holds_alternative<Dim>(scalar)) return DType::kInt64;
  return std::holds_alternative<double>(scalar) ? DType::kFloat32 : DType::kUInt64;
}

absl::StatusOr<DType> CommonType(const Operand& a, const Operand& b) {
  const DType first = DTypeOf(a);
  const DType second = DTypeOf(b);
  if (a.index() == b.index() || KindOf(first) != KindOf(second)) return Promote(first, second);
  return std::holds_alternative<Tensor>(a) ? first : second;
}

absl::StatusOr<DType> CommonType(absl::Span<const Tensor> tensors) {
  // Starting from the highest kind keeps the outcome apart from the order: uint64 and int64 have no
  // common dtype, but with a float beside them they need none.
  DType dtype = DType::kBool;
  for (const Tensor& tensor : tensors) {
    if (KindOf(tensor.dtype()) > KindOf(dtype)) dtype = tensor.dtype();
  }
  for (const Tensor& tensor : tensors) {
    RD_ASSIGN_OR_RETURN(dtype, Promote(dtype, tensor.dtype()));
  }
  return dtype;
}

absl::StatusOr<DType> CommonType(const Tensor& first,
                                 std::initializer_list<std::optional<Tensor>> others) {
  Tensors present = {first};
  for (const std::optional<Tensor>& other : others) {
    if (other) present.push_back(*other);
  }
  return CommonType(present);
}

absl::Status CheckAccepts(ScalarOp op, DType dtype) {
  if (Accepts(op, dtype)) return absl::OkStatus();
  return TypeError("not defined for ", NameOf(dtype));
}

absl::Status CheckFloat(DType dtype) {
  if (IsFloat(dtype)) return absl::OkStatus();
  return TypeError("expected a float dtype, got ", NameOf(dtype));
}

absl::Status CheckKindFits(const Operand& operand, DType dtype) {
  if (KindOf(DTypeOf(operand)) <= KindOf(dtype)) return absl::OkStatus();
  return TypeError("cannot cast ", NameOf(DTypeOf(operand)), " to ", NameOf(dtype),
                   " implicitly; convert it with astype");
}

absl::StatusOr<Value> Fill(Context& c, const Scalar& scalar, DType dtype, Shape shape) {
  if (const auto* dim = std::get_if<Dim>(&scalar)) {
    return FillWithDim(c, *dim, dtype, std::move(shape));
  }
  if (const auto* large = std::get_if<uint64_t>(&scalar); large != nullptr && IsInteger(dtype)) {
    if (dtype != DType::kUInt64) return DoesNotFit(*large, dtype);
    return build::ConstantBits(dtype, *large, std::move(shape));
  }
  RD_ASSIGN_OR_RETURN(const double real, ToDouble(scalar));
  return FillWithReal(real, dtype, std::move(shape));
}

absl::StatusOr<Value> ReadAs(Context& c, const Operand& operand, DType dtype) {
  if (const auto* tensor = std::get_if<Tensor>(&operand)) return c.Read(*tensor, dtype);
  return Fill(c, std::get<Scalar>(operand), dtype);
}

absl::StatusOr<Value> ReadSource(Context& c, const Operand& source, DType dtype, size_t rank) {
  RD_RETURN_IF_ERROR(CheckKindFits(source, dtype));
  RD_ASSIGN_OR_RETURN(const Value value, ReadAs(c, source, dtype));
  Shape shape = value.shape();
  while (shape.size() > rank && shape.front() == 1) shape.erase(shape.begin());
  return build::Reshape(value, shape);
}

Value ReadWide(Context& c, const Tensor& x) { return build::Widen(c.Read(x, FloatFor(x.dtype()))); }

}  // namespace ops
}  // namespace rondel
