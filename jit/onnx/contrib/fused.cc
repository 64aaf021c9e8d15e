// Activations, norms and products, each with a neighbour fused in.

#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "jit/onnx/contrib/operators.h"
#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

// `y` may be null.
absl::StatusOr<Value> Plus(NodeContext& n, const Value& x, const Value& y) {
  return y ? n.Apply("add", {x, y}) : x;
}

template <bool kIsTanh>
Outputs BiasedGelu(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(const Value x, Plus(n, n.input(0), n.input(1)));
  return n.Apply("gelu", {x, kIsTanh ? 1 : 0});
}

Outputs QuickGelu(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectFloat("X", x));
  RD_ASSIGN_OR_RETURN(const Value gate, n.Apply("sigmoid", {x * n.Float("alpha", 1.702F)}));
  return x * gate;
}

double Epsilon(NodeContext& n) { return n.Float("epsilon", 1e-12F); }

absl::Status RefuseStatistics(NodeContext& n) {
  if (!n.wants_output(1) && !n.wants_output(2)) return absl::OkStatus();
  return UnsupportedError("its statistics are for training, which is out of scope");
}

Outputs SimplifiedNorm(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(RefuseStatistics(n));
  RD_ASSIGN_OR_RETURN(const DType stash, TypeAttribute(n, "stash_type", DType::kFloat32));
  RD_ASSIGN_OR_RETURN(const int axis, AxisAttribute(n, -1, x.rank()));
  RD_ASSIGN_OR_RETURN(
      const Value y,
      n.Apply("rms_norm", {stash == DType::kFloat64 ? build::Cast(x, stash) : x, n.input(1),
                           n.Float("epsilon", 1e-5F), AxesFrom(axis, x.rank())}));
  return build::Cast(y, n.input(1).dtype());
}

template <bool kIsSimplified>
Outputs SkipNorm(NodeContext& n) {
  RD_RETURN_IF_ERROR(RefuseStatistics(n));
  RD_ASSIGN_OR_RETURN(Value sum, Plus(n, n.input(0), n.input(1)));
  RD_ASSIGN_OR_RETURN(sum, Plus(n, sum, n.input(kIsSimplified ? 3 : 4)));
  RD_ASSIGN_OR_RETURN(const Value y,
                      kIsSimplified
                          ? n.Apply("rms_norm", {sum, n.input(2), Epsilon(n)})
                          : n.Apply("layer_norm", {sum, n.input(2), n.input(3), Epsilon(n)}));
  return Values{y, Value(), Value(), sum};
}

Outputs EmbedNorm(NodeContext& n) {
  const Value& ids = n.input(0);
  RD_RETURN_IF_ERROR(ExpectRank("input_ids", ids, 2));
  if (!n.has_input(2) || !n.has_input(3) || n.has_input(1) != n.has_input(4)) {
    return ValueError("an embedding is missing");
  }
  const Value positions = n.has_input(8) ? n.input(8) : build::Iota({ids.dim(1)});
  Value sum;
  for (const auto& [table, rows] : {std::pair(2, ids), {3, positions}, {4, n.input(1)}}) {
    if (!rows) continue;
    RD_ASSIGN_OR_RETURN(const Value embedded, n.Apply("embedding", {n.input(table), rows}));
    RD_ASSIGN_OR_RETURN(sum, Plus(n, embedded, sum));
  }
  RD_ASSIGN_OR_RETURN(const Value y,
                      n.Apply("layer_norm", {sum, n.input(5), n.input(6), Epsilon(n)}));
  // It only tells whether a later node takes the lengths.
  n.Int("mask_index_type");
  if (!n.has_input(7)) return Values{y, build::Integer(DType::kInt32, 0, {ids.dim(0)}), sum};
  RD_RETURN_IF_ERROR(ExpectShape(n, "mask", n.input(7), ids.shape()));
  const Value ones = build::Cast(n.input(7) == 1.0, DType::kInt32);
  return Values{y, build::Reduce(ScalarOp::kAdd, ones, {1}), sum};
}

Outputs FusedMatMul(NodeContext& n) {
  std::array<Value, 2> operands = {n.input(0), n.input(1)};
  for (const int side : {0, 1}) {
    Value& x = operands[side];
    const bool moves_batch = n.Flag(side == 0 ? "transBatchA" : "transBatchB");
    const bool transposes = n.Flag(side == 0 ? "transA" : "transB");
    if (moves_batch && x.rank() > 2) x = build::MoveAxis(x, 0, x.rank() - 2);
    if (transposes && x.rank() > 1) x = build::Transpose(x);
  }
  RD_ASSIGN_OR_RETURN(const Value product, n.Apply("matmul", {operands[0], operands[1]}));
  RD_RETURN_IF_ERROR(ExpectFloat("the product", product));
  const double alpha = n.Float("alpha", 1);
  return alpha == 1 ? product : product * alpha;
}

// The first `count` numbers in each of the rows, which have their low bits first.
absl::StatusOr<Value> Unpacked(NodeContext& n, const Value& bytes, int64_t bits, int64_t rows,
                               int64_t count) {
  if (bytes.dtype() != DType::kUInt8) return TypeError("packed numbers must be uint8");
  const int64_t per_byte = 8 / bits;
  const Dim width = CeilDiv(count, per_byte);
  RD_ASSIGN_OR_RETURN(const Value packed, n.Apply("reshape", {bytes, Shape{rows, width, 1}}));
  const Value shifts = build::Cast(build::Iota({per_byte}) * ops::FromDim(bits), DType::kUInt8);
  const Value numbers = build::Map(ScalarOp::kShiftRight, packed, shifts) &
                        build::Integer(DType::kUInt8, (int64_t{1} << bits) - 1);
  return build::SliceAxis(build::Reshape(numbers, {rows, width * per_byte}), 1, 0, count);
}

Outputs MatMulNBits(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(const int64_t depth, CountAttribute(n, "K"));
  RD_ASSIGN_OR_RETURN(const int64_t columns, CountAttribute(n, "N"));
  RD_ASSIGN_OR_RETURN(const int64_t block, CountAttribute(n, "block_size"));
  RD_ASSIGN_OR_RETURN(const int64_t bits, CountAttribute(n, "bits", 4));
  // It allows less precision, and never asks for it.
  n.Int("accuracy_level");
  if (bits > 8 || !std::has_single_bit(static_cast<uint64_t>(bits)) || n.has_input(4)) {
    return UnsupportedError("only 2, 4 or 8 bits, in blocks that are in order, are supported");
  }
  RD_RETURN_IF_ERROR(ExpectFloat("A", n.input(0)));
  const int64_t blocks = CeilDiv(depth, block).constant();
  const auto by_block = [&](const Value& x, int64_t size) {
    return n.Apply("reshape", {build::Cast(x, DType::kFloat32), Shape{columns, blocks, size}});
  };
  RD_ASSIGN_OR_RETURN(Value numbers, Unpacked(n, n.input(1), bits, columns, blocks * block));
  RD_ASSIGN_OR_RETURN(numbers, by_block(numbers, block));
  RD_ASSIGN_OR_RETURN(const Value scales, by_block(n.input(2), 1));
  Value zeros = build::Integer(DType::kFloat32, int64_t{1} << (bits - 1));
  if (const Value& given = n.input(3)) {
    RD_ASSIGN_OR_RETURN(zeros,
                        IsFloat(given.dtype()) ? given : Unpacked(n, given, bits, columns, blocks));
    RD_ASSIGN_OR_RETURN(zeros, by_block(zeros, 1));
  }
  const Value padded = build::Reshape((numbers - zeros) * scales, {columns, blocks * block});
  const Value weight = build::Cast(build::SliceAxis(padded, 1, 0, depth), n.input(0).dtype());
  return n.Apply("linear", {n.input(0), weight, n.input(5)});
}

constexpr char kNoStatistics[] = "It gives no statistics.";

constexpr Operator kOperators[] = {
    {"SimplifiedLayerNormalization", 1, 2, SimplifiedNorm, kNoStatistics},
    {"com.microsoft.BiasGelu", 1, 2, BiasedGelu<false>},
    {"com.microsoft.EmbedLayerNormalization", 1, 1, EmbedNorm},
    {"com.microsoft.FastGelu", 1, 1, BiasedGelu<true>},
    {"com.microsoft.FusedMatMul", 1, 2, FusedMatMul},
    {"com.microsoft.Gelu", 1, 1, BiasedGelu<false>},
    {"com.microsoft.MatMulNBits", 1, 3, MatMulNBits,
     "No g_idx. The weight is unpacked into floats once, as the model loads."},
    {"com.microsoft.QuickGelu", 1, 1, QuickGelu},
    {"com.microsoft.SkipLayerNormalization", 1, 3, SkipNorm<false>, kNoStatistics},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, 3, SkipNorm<true>, kNoStatistics},
};

}  // namespace

absl::Span<const Operator> FusedOperators() { return kOperators; }

}  // namespace rondel::onnx
