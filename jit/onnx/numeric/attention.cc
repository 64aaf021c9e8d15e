// Attention and rotary embeddings.

#include <cmath>
#include <optional>

#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/ops/indices.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using build::Cast;
using build::Reshape;
using build::Select;
using ops::FromDim;

// An input as [batch, heads, length, size]. Of rank 3, it has its heads side by side.
absl::StatusOr<Value> SplitHeads(NodeContext& n, const char* name, int index, const char* heads) {
  const Value& x = n.input(index);
  RD_RETURN_IF_ERROR(ExpectFloat(name, x));
  if (x.rank() != 3) {
    RD_RETURN_IF_ERROR(ExpectRank(name, x, 4));
    const int64_t stated = n.Int(heads, 0);
    RD_RETURN_IF_ERROR(
        ExpectShape(n, name, x, {x.dim(0), stated == 0 ? x.dim(1) : stated, x.dim(2), x.dim(3)}));
    return x;
  }
  RD_ASSIGN_OR_RETURN(const int64_t count, CountAttribute(n, heads));
  RD_ASSIGN_OR_RETURN(const Dim size, EqualParts(n, "the hidden size", x.dim(2), count));
  return build::MoveAxis(Reshape(x, {x.dim(0), x.dim(1), count, size}), 2, 1);
}

// Gives y the dtype and the arrangement of input 0.
Value MergeHeads(NodeContext& n, const Value& y) {
  Value narrow = Cast(y, n.input(0).dtype());
  if (n.input(0).rank() == 4) return narrow;
  return Reshape(build::MoveAxis(narrow, 1, 2), {y.dim(0), y.dim(2), y.dim(1) * y.dim(3)});
}

absl::StatusOr<Value> AfterPast(NodeContext& n, const char* name, int index, const Value& x) {
  const Value& past = n.input(index);
  if (!past) return x;
  RD_RETURN_IF_ERROR(ExpectRank(name, past, 4));
  RD_RETURN_IF_ERROR(ExpectShape(n, name, past, {x.dim(0), x.dim(1), past.dim(2), x.dim(3)}));
  return build::Concat({past, x}, 2);
}

// What attn_mask, is_causal and nonpad_kv_seqlen add to the scores, or null.
absl::StatusOr<Value> Bias(NodeContext& n, const TensorType& scores, const Dim& past, bool causal) {
  const Dim& keys = scores.shape[3];
  const Value never = build::Number(scores.dtype, -INFINITY);
  Value bias;
  const auto allow = [&](const Value& visible) {
    bias = Select(visible, bias ? bias : build::Number(scores.dtype, 0), never);
  };
  if (const Value& mask = n.input(3)) {
    RD_RETURN_IF_ERROR(ExpectMinRank("attn_mask", mask, 1));
    RD_RETURN_IF_ERROR(n.context().RequireLessEqual(mask.dim(-1), keys, [&] {
      return ValueError("attn_mask is for ", mask.dim(-1).ToString(), " keys, but there are ",
                        keys.ToString());
    }));
    if (mask.dtype() == DType::kBool) {
      allow(mask);
    } else {
      bias = Cast(mask, scores.dtype);
    }
    bias = ops::PadAxis(bias, never, mask.rank() - 1, 0, keys - mask.dim(-1));
    RD_RETURN_IF_ERROR(ops::RequireBroadcasts(n.context(), bias.shape(), scores.shape));
  }
  if (causal) allow(ops::DiagonalNumbers(scores.shape[2], keys) <= FromDim(past));
  if (const Value& lengths = n.input(6)) {
    RD_RETURN_IF_ERROR(ExpectInteger("nonpad_kv_seqlen", lengths));
    RD_RETURN_IF_ERROR(ExpectShape(n, "nonpad_kv_seqlen", lengths, {scores.shape[0]}));
    allow(build::Iota({keys}) < AlongAxis(Cast(lengths, DType::kInt64), 0, 4));
  }
  return bias;
}

// Attention in its separate steps, for when the scores are capped or are an output. Gives the
// result, and the scores at the stage that qk_matmul_output_mode names.
Outputs AttendInSteps(NodeContext& n, const Value& q, const Value& k, const Value& v,
                      const Value& bias, const Value& scale, const Dim& group, int64_t stage) {
  Values stages;
  stages.push_back(build::MatMul(q, build::Transpose(Stretched(k, 1, group))) * scale);
  stages.push_back(bias ? stages[0] + bias : stages[0]);
  const double cap = n.Float("softcap", 0);
  const Value is_hidden = stages[1] == -INFINITY;
  stages.push_back(cap > 0 ? Select(is_hidden, stages[1], Tanh(stages[1] / cap) * cap) : stages[1]);
  RD_ASSIGN_OR_RETURN(const Value weights, n.Apply("softmax", {stages[2], 3}));
  stages.push_back(Select(is_hidden, NumberLike(weights, 0), weights));
  return Values{build::MatMul(stages[3], Stretched(v, 1, group)), stages[stage]};
}

// How many heads of queries share each head of keys.
absl::StatusOr<int64_t> GroupSize(NodeContext& n, const Value& q, const Value& k) {
  if (q.dim(1) == k.dim(1)) return 1;
  RD_ASSIGN_OR_RETURN(const int64_t queries, n.Fix(q.dim(1)));
  RD_ASSIGN_OR_RETURN(const int64_t keys, n.Fix(k.dim(1)));
  if (queries > 0 && keys > 0 && queries % keys == 0) return queries / keys;
  return ValueError(queries, " heads of queries cannot share ", keys, " heads of keys");
}

Outputs Attention(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 1, 4}));
  RD_RETURN_IF_ERROR(ExpectOneType(n, {2, 5}));
  if (n.has_input(4) != n.has_input(5)) return ValueError("past_key and past_value go together");
  RD_ASSIGN_OR_RETURN(const Value q, SplitHeads(n, "Q", 0, "q_num_heads"));
  RD_ASSIGN_OR_RETURN(const Value new_k, SplitHeads(n, "K", 1, "kv_num_heads"));
  RD_ASSIGN_OR_RETURN(const Value new_v, SplitHeads(n, "V", 2, "kv_num_heads"));
  RD_ASSIGN_OR_RETURN(const Value k, AfterPast(n, "past_key", 4, new_k));
  RD_ASSIGN_OR_RETURN(const Value v, AfterPast(n, "past_value", 5, new_v));
  RD_RETURN_IF_ERROR(ExpectShape(n, "the keys", k, {q.dim(0), k.dim(1), k.dim(2), q.dim(3)}));
  RD_RETURN_IF_ERROR(ExpectShape(n, "the values", v, {q.dim(0), k.dim(1), k.dim(2), v.dim(3)}));
  RD_ASSIGN_OR_RETURN(const int64_t group, GroupSize(n, q, k));
  const int64_t stage = n.Int("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) return ValueError("qk_matmul_output_mode must be from 0 to 3");
  RD_ASSIGN_OR_RETURN(const DType precision, TypeAttribute(n, "softmax_precision", q.dtype()));
  const DType dtype = precision == DType::kFloat64 ? precision : WorkingType(q.dtype());

  const bool is_whole = n.Float("softcap", 0) <= 0 && !n.wants_output(3);
  const Dim past = k.dim(2) - new_k.dim(2);
  const bool causal = n.Flag("is_causal");
  // Rondel's own causal mask aligns the last query with the last key.
  const bool own_mask_fits = is_whole && new_k.dim(2) == q.dim(2);
  RD_ASSIGN_OR_RETURN(const Value bias, Bias(n, {dtype, {q.dim(0), q.dim(1), q.dim(2), k.dim(2)}},
                                             past, causal && !own_mask_fits));
  const std::optional<double> scale = n.Float("scale");
  if (is_whole) {
    RD_ASSIGN_OR_RETURN(
        const Value y,
        n.Apply("attention", {Cast(q, dtype), Cast(k, dtype), Cast(v, dtype), bias,
                              causal && own_mask_fits, scale ? Arg(*scale) : Arg(std::nullopt)}));
    return Values{MergeHeads(n, y), k, v};
  }
  const Value factor = scale ? build::Number(dtype, *scale) : 1.0 / Sqrt(FromDim(q.dim(3), dtype));
  RD_ASSIGN_OR_RETURN(
      const Values results,
      AttendInSteps(n, Cast(q, dtype), Cast(k, dtype), Cast(v, dtype), bias, factor, group, stage));
  return Values{MergeHeads(n, results[0]), k, v, Cast(results[1], q.dtype())};
}

// The cosines or sines for each position of x, as [batch, 1, length, half].
absl::StatusOr<Value> Angles(NodeContext& n, const char* name, int index, const Value& x,
                             const Dim& half, const Value& rows) {
  Value table = n.input(index);
  if (rows) table = build::Gather(table, rows, 0);
  RD_RETURN_IF_ERROR(ExpectRank(name, table, 3));
  RD_RETURN_IF_ERROR(
      ExpectShape(n, name, table, {table.dim(0) == 1 ? 1 : x.dim(0), x.dim(2), half}));
  return build::Unsqueeze(build::Widen(table), 1);
}

Outputs RotaryEmbedding(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectOneType(n, {0, 1, 2}));
  RD_ASSIGN_OR_RETURN(const Value x, SplitHeads(n, "X", 0, "num_heads"));
  const int64_t stated = n.Int("rotary_embedding_dim", 0);
  RD_RETURN_IF_ERROR(ExpectExtent("rotary_embedding_dim", stated, 0));
  const Dim width = stated == 0 ? x.dim(3) : stated;
  RD_RETURN_IF_ERROR(n.context().RequireLessEqual(width, x.dim(3), [&] {
    return ValueError("rotary_embedding_dim is over the size of a head, ", x.dim(3).ToString());
  }));
  RD_ASSIGN_OR_RETURN(const Dim half, EqualParts(n, "the number of rotated elements", width, 2));
  Value rows;
  if (n.has_input(3)) {
    RD_RETURN_IF_ERROR(ExpectRank("position_ids", n.input(3), 2));
    RD_RETURN_IF_ERROR(ExpectRank("cos_cache", n.input(1), 2));
    RD_RETURN_IF_ERROR(ExpectShape(n, "sin_cache", n.input(2), n.input(1).shape()));
    RD_ASSIGN_OR_RETURN(rows, ops::CheckedIndices(n.context(), n.input(3), n.input(1).dim(0)));
  }
  RD_ASSIGN_OR_RETURN(const Value cosines, Angles(n, "cos_cache", 1, x, half, rows));
  RD_ASSIGN_OR_RETURN(const Value sines, Angles(n, "sin_cache", 2, x, half, rows));

  // The two elements that turn together get an axis of their own.
  const int axis = n.Flag("interleaved") ? 4 : 3;
  const Shape leading = ops::SizesOf(x.shape(), 0, 3);
  Shape paired = ops::Joined(leading, {half});
  paired.insert(paired.begin() + axis, 2);
  const Value pairs = Reshape(build::Widen(build::SliceAxis(x, 3, 0, width)), paired);
  const Value signs = AlongAxis(Ramp(2, pairs.dtype()) * 2.0 - 1.0, axis, 5);
  const Value turned = pairs * build::Unsqueeze(cosines, axis) +
                       Reversed(pairs, axis) * (build::Unsqueeze(sines, axis) * signs);
  Value y = Cast(Reshape(turned, ops::Joined(leading, {width})), x.dtype());
  if (width != x.dim(3)) y = build::Concat({y, build::SliceAxis(x, 3, width, x.dim(3) - width)}, 3);
  return MergeHeads(n, y);
}

constexpr Operator kOperators[] = {
    {"Attention", 23, 3, Attention,
     "A masked key stays masked under `softcap`. A row with every key masked gives zeros"},
    {"RotaryEmbedding", 23, 3, RotaryEmbedding},
};

}  // namespace

absl::Span<const Operator> AttentionOperators() { return kOperators; }

}  // namespace rondel::onnx
