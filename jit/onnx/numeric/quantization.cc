// Linear quantisation, and the products of quantised tensors.

#include <algorithm>
#include <cstdint>

#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/convolution.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Cast;

constexpr DType kFloat = DType::kFloat32;

// Rounds to a quantised dtype. The zero point may be null.
Value Quantized(const Value& scaled, const Value& zero, DType dtype) {
  const Value whole = Round(scaled);
  return Cast(zero ? whole + Cast(zero, whole.dtype()) : whole, dtype);
}

// The type of QuantizeLinear's result.
absl::StatusOr<ElementType> QuantizedType(NodeContext& n) {
  ElementType type = {DType::kUInt8};
  if (n.has_input(2)) type = {n.input(2).dtype(), n.PackedBits(2)};
  if (const int64_t stated = n.Int("output_dtype", 0); stated != 0) {
    RD_ASSIGN_OR_RETURN(const ElementType wanted, ElementTypeFromOnnx(stated));
    if (n.has_input(2) && wanted != type) {
      return TypeError("output_dtype must be the type of the zero point");
    }
    type = wanted;
  }
  if (!IsInteger(type.dtype)) return TypeError("it cannot quantise to ", NameOf(type.dtype));
  return type;
}

// A scale or a zero point, for the whole of x or for each index of one axis, in a shape that
// broadcasts to x's. It is null if the input is absent.
absl::StatusOr<Value> PerAxis(NodeContext& n, const char* name, int index, const Value& x,
                              int64_t given_axis) {
  const Value& given = n.input(index);
  if (!given) return given;
  if (ElementCount(given.shape()) == 1) return build::Reshape(given, {});
  RD_ASSIGN_OR_RETURN(const int axis, ops::NormalizeAxis(given_axis, x.rank()));
  RD_RETURN_IF_ERROR(ExpectShape(n, name, given, {x.dim(axis)}));
  return AlongAxis(given, axis, x.rank());
}

// The same for input 0, by the attributes axis and block_size.
absl::StatusOr<Value> PerBlock(NodeContext& n, const char* name, int index) {
  const Value& x = n.input(0);
  const int64_t given_axis = n.Int("axis", 1);
  const int64_t block = n.Int("block_size", 0);
  RD_RETURN_IF_ERROR(ExpectExtent("block_size", block, 0));
  if (block == 0 || !n.has_input(index)) return PerAxis(n, name, index, x, given_axis);
  RD_ASSIGN_OR_RETURN(const int axis, ops::NormalizeAxis(given_axis, x.rank()));
  Shape shape = x.shape();
  shape[axis] = CeilDiv(shape[axis], block);
  RD_RETURN_IF_ERROR(ExpectShape(n, name, n.input(index), shape));
  return build::SliceAxis(Stretched(n.input(index), axis, block), axis, 0, x.dim(axis));
}

Outputs QuantizeLinear(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectNumber("x", n.input(0)));
  RD_RETURN_IF_ERROR(ExpectNumber("y_scale", n.input(1)));
  RD_ASSIGN_OR_RETURN(const Value scale, PerBlock(n, "y_scale", 1));
  RD_ASSIGN_OR_RETURN(const Value zero, PerBlock(n, "y_zero_point", 2));
  RD_ASSIGN_OR_RETURN(const ElementType type, QuantizedType(n));
  RD_ASSIGN_OR_RETURN(DType precision, TypeAttribute(n, "precision", scale.dtype()));
  if (!IsFloat(precision)) precision = DType::kFloat64;
  // It concerns only 8-bit floats.
  n.Flag("saturate");
  const Value scaled = build::Widen(Cast(n.input(0), precision) / Cast(scale, precision));
  Value y = Quantized(scaled, zero, type.dtype);
  if (type.packed_bits == 0) return y;
  const int count = 1 << type.packed_bits;
  const int least = IsSigned(type.dtype) ? -count / 2 : 0;
  return Clamp(y, least, least + count - 1);
}

Outputs DequantizeLinear(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectInteger("x", n.input(0)));
  RD_RETURN_IF_ERROR(ExpectFloat("x_scale", n.input(1)));
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 2}));
  // The formula is the same for any number of bits.
  for (const int index : {0, 2}) n.PackedBits(index);
  RD_ASSIGN_OR_RETURN(const Value scale, PerBlock(n, "x_scale", 1));
  RD_ASSIGN_OR_RETURN(const Value zero, PerBlock(n, "x_zero_point", 2));
  RD_ASSIGN_OR_RETURN(const DType dtype, TypeAttribute(n, "output_dtype", scale.dtype()));
  if (!IsFloat(dtype)) return TypeError("output_dtype must be a float, not ", NameOf(dtype));
  const DType wide = WorkingType(dtype);
  const Value x = Cast(n.input(0), wide);
  return Cast((zero ? x - Cast(zero, wide) : x) * Cast(scale, wide), dtype);
}

Outputs DynamicQuantizeLinear(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectFloat("x", n.input(0)));
  const Value x = Cast(n.input(0), kFloat);
  const auto extreme = [&](ScalarOp op) {
    return build::Map(op, build::Reduce(op, x, AxesFrom(0, x.rank())), NumberLike(x, 0));
  };
  const Value least = extreme(ScalarOp::kMin);
  const Value range = extreme(ScalarOp::kMax) - least;
  const Value scale = build::Select(range == 0.0, NumberLike(x, 1), range / UINT8_MAX);
  const Value zero = Quantized(-least / scale, {}, DType::kUInt8);
  return Values{Quantized(x / scale, zero, DType::kUInt8), scale, zero};
}

// The places among a node's inputs of one quantised tensor and its zero point.
struct Operand {
  int values;
  int zero;
};

absl::Status ExpectBytes(NodeContext& n, const Operand& operand) {
  const DType dtype = n.input(operand.values).dtype();
  if (dtype != DType::kInt8 && dtype != DType::kUInt8) {
    return TypeError("input ", operand.values, " must hold int8 or uint8, not ", NameOf(dtype));
  }
  return ExpectOneType(n, {operand.values, operand.zero});
}

// Products of bytes are summed as floats, for which the kernels are fast. Float64 is exact for any
// number of them.
Value Centered(const Value& x, const Value& zero) {
  const Value wide = Cast(x, DType::kFloat64);
  return zero ? wide - Cast(zero, DType::kFloat64) : wide;
}

// Wraps, as a sum of int32 would.
Value AsInt32(const Value& sums) { return Cast(Cast(Round(sums), DType::kInt64), DType::kInt32); }

// Float32 is exact for this many products of signed bytes.
constexpr int64_t kExactDepth = (1 << 24) / (128 * 128);
// Each piece of that depth is a kernel.
constexpr int64_t kMaxPieces = 16;

// Bytes, or a zero point that may be null, moved into the range of int8.
Value Signed(const Value& x, DType source, DType dtype) {
  const Value given = x ? Cast(x, dtype) : build::Number(dtype, 0);
  return source == DType::kUInt8 ? given - 128.0 : given;
}

// (a - a_zero) @ (b - b_zero), for matrices of a constant depth. The zero points are multiplied
// out, since differences of bytes would be too large for float32.
Value ProductInPieces(const Value& a, const Value& a_zero, const Value& b, const Value& b_zero) {
  constexpr DType kInt = DType::kInt32;
  const int64_t depth = b.dim(-2).constant();
  const auto sums = [](const Value& x, int axis) {
    return build::Reduce(ScalarOp::kAdd, Signed(x, x.dtype(), kInt), {x.rank() + axis}, true);
  };
  const Value left_zero = Signed(a_zero, a.dtype(), kInt);
  const Value right_zero = Signed(b_zero, b.dtype(), kInt);
  Value total =
      left_zero * (right_zero * ops::FromDim(depth, kInt) - sums(b, -2)) - right_zero * sums(a, -1);
  for (int64_t start = 0; start < depth; start += kExactDepth) {
    const auto piece = [&](const Value& x, int axis) {
      const int64_t size = std::min(kExactDepth, depth - start);
      return Signed(build::SliceAxis(x, x.rank() + axis, start, size), x.dtype(), kFloat);
    };
    total = total + Cast(build::MatMul(piece(a, -1), piece(b, -2)), kInt);
  }
  return total;
}

// A scale or a zero point for the rows (axis -2) or the columns (-1) of matrices.
absl::StatusOr<Value> PerLine(NodeContext& n, const char* name, int index, const Value& x,
                              int axis) {
  const Value& given = n.input(index);
  if (!given || given.rank() < 2 || ElementCount(given.shape()) == 1) {
    return PerAxis(n, name, index, x, x.rank() < 2 ? -2 : axis);
  }
  RD_RETURN_IF_ERROR(ExpectMinRank("the matrix", x, 2));
  Shape lines = x.shape();
  lines[x.rank() - (axis == -1 ? 2 : 1)] = 1;
  RD_RETURN_IF_ERROR(ops::RequireBroadcasts(n.context(), given.shape(), lines));
  return given;
}

absl::StatusOr<Value> IntegerProduct(NodeContext& n, const Operand& left, const Operand& right) {
  const Value& a = n.input(left.values);
  const Value& b = n.input(right.values);
  RD_RETURN_IF_ERROR(ExpectBytes(n, left));
  RD_RETURN_IF_ERROR(ExpectBytes(n, right));

  RD_ASSIGN_OR_RETURN(const Value a_zero, PerLine(n, "a_zero_point", left.zero, a, -2));
  RD_ASSIGN_OR_RETURN(const Value b_zero, PerLine(n, "b_zero_point", right.zero, b, -1));
  RD_ASSIGN_OR_RETURN(const Value sums,
                      n.Apply("matmul", {Centered(a, a_zero), Centered(b, b_zero)}));
  if (a.rank() >= 2 && b.rank() >= 2 && b.dim(-2).is_constant() &&
      b.dim(-2).constant() <= kMaxPieces * kExactDepth) {
    return ProductInPieces(a, a_zero, b, b_zero);
  }
  return AsInt32(sums);
}

absl::StatusOr<Value> IntegerConvolution(NodeContext& n, const Operand& images,
                                         const Operand& filters) {
  const Value& x = n.input(images.values);
  const Value& w = n.input(filters.values);
  RD_RETURN_IF_ERROR(ExpectBytes(n, images));
  RD_RETURN_IF_ERROR(ExpectBytes(n, filters));
  RD_ASSIGN_OR_RETURN(const Convolution plan, PlanConvolution(n, x, w));
  Value x_zero;
  if (n.has_input(images.zero)) {
    RD_ASSIGN_OR_RETURN(x_zero, ScalarInput(n, "x_zero_point", images.zero));
  }
  RD_ASSIGN_OR_RETURN(const Value w_zero, PerAxis(n, "w_zero_point", filters.zero, w, 0));
  return AsInt32(Convolve(Centered(x, x_zero), Centered(w, w_zero), plan));
}

Outputs MatMulInteger(NodeContext& n) { return IntegerProduct(n, {0, 2}, {1, 3}); }
Outputs ConvInteger(NodeContext& n) { return IntegerConvolution(n, {0, 2}, {1, 3}); }

// Quantises sums of products by the scale and the zero point of inputs 6 and 7.
Outputs Requantize(NodeContext& n, const Value& sums, const Value& left, const Value& right) {
  RD_RETURN_IF_ERROR(ExpectInteger("y_zero_point", n.input(7)));
  RD_ASSIGN_OR_RETURN(const Value scale, ScalarInput(n, "y_scale", 6));
  RD_ASSIGN_OR_RETURN(const Value zero, ScalarInput(n, "y_zero_point", 7));
  const Value factor = Cast(left, kFloat) * Cast(right, kFloat) / Cast(scale, kFloat);
  return Quantized(Cast(sums, kFloat) * factor, zero, zero.dtype());
}

Outputs QLinearMatMul(NodeContext& n) {
  const Value& a = n.input(0);
  const Value& b = n.input(3);
  RD_ASSIGN_OR_RETURN(const Value sums, IntegerProduct(n, {0, 2}, {3, 5}));
  RD_ASSIGN_OR_RETURN(Value a_scale, PerLine(n, "a_scale", 1, a, -2));
  RD_ASSIGN_OR_RETURN(Value b_scale, PerLine(n, "b_scale", 4, b, -1));
  // The product has no axis for a vector.
  if (b.rank() == 1 && a_scale.rank() >= 2) a_scale = Pick(a_scale, a_scale.rank() - 1, 0);
  if (a.rank() == 1 && b_scale.rank() >= 2) b_scale = Pick(b_scale, b_scale.rank() - 2, 0);
  return Requantize(n, sums, a_scale, b_scale);
}

Outputs QLinearConv(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(Value sums, IntegerConvolution(n, {0, 2}, {3, 5}));
  if (n.has_input(8)) RD_RETURN_IF_ERROR(ExpectInteger("B", n.input(8)));
  RD_ASSIGN_OR_RETURN(sums, AddBias(n, sums, 8));
  RD_ASSIGN_OR_RETURN(const Value x_scale, ScalarInput(n, "x_scale", 1));
  RD_ASSIGN_OR_RETURN(const Value w_scale, PerAxis(n, "w_scale", 4, sums, 1));
  return Requantize(n, sums, x_scale, w_scale);
}

constexpr char kPackedNote[] = "Also integers of 4 and 2 bits, inside a model";
constexpr char kSpeedNote[] = "Exact, but no faster than floats";

constexpr Operator kOperators[] = {
    {"ConvInteger", 10, 2, ConvInteger, kSpeedNote},
    {"DequantizeLinear", 10, 2, DequantizeLinear, kPackedNote},
    {"DynamicQuantizeLinear", 11, 1, DynamicQuantizeLinear},
    {"MatMulInteger", 10, 2, MatMulInteger, kSpeedNote},
    {"QLinearConv", 10, 8, QLinearConv, kSpeedNote},
    {"QLinearMatMul", 10, 8, QLinearMatMul, kSpeedNote},
    {"QuantizeLinear", 10, 2, QuantizeLinear, kPackedNote},
};

}  // namespace

absl::Span<const Operator> QuantizationOperators() { return kOperators; }

}  // namespace rondel::onnx
