// Whole blocks of attention, and the rotary embedding that goes with them.

#include <array>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <vector>

#include "jit/onnx/contrib/operators.h"
#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using ops::FromDim;

// Refuses the flags that are set and the inputs that are present.
absl::Status Refuse(NodeContext& n, std::initializer_list<const char*> flags,
                    std::initializer_list<int> inputs) {
  for (const char* flag : flags) {
    if (n.Flag(flag)) return UnsupportedError(flag, " is not supported");
  }
  for (const int index : inputs) {
    if (n.has_input(index)) return UnsupportedError("input ", index, " is not supported");
  }
  return absl::OkStatus();
}

// From [batch, length, heads * size] to [batch, heads, length, size].
absl::StatusOr<Value> Heads(NodeContext& n, const Value& x, const Dim& heads) {
  if (x.rank() != 3) return UnsupportedError("queries, keys and values must have rank 3");
  RD_RETURN_IF_ERROR(ExpectFloat("each of Q, K and V", x));
  RD_ASSIGN_OR_RETURN(const Value split,
                      n.Apply("reshape", {x, Shape{x.dim(0), x.dim(1), heads, -1}}));
  return build::Permute(split, {0, 2, 1, 3});
}

Value SideBySide(const Value& x) {
  return build::Reshape(build::Permute(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

// Cuts the last axis into queries, keys and values.
absl::StatusOr<std::array<Value, 3>> Thirds(NodeContext& n, const Value& x, const Shape& sizes) {
  RD_RETURN_IF_ERROR(ExpectMinRank("the packed input", x, 1));
  RD_RETURN_IF_ERROR(ops::CheckShape(n.context(), sizes));
  RD_RETURN_IF_ERROR(n.context().RequireEqual(sizes[0] + sizes[1] + sizes[2], x.dim(-1), [&] {
    return ValueError(x.type().ToString(), " does not hold parts of ", ToString(sizes));
  }));
  const int axis = x.rank() - 1;
  return std::array{build::SliceAxis(x, axis, 0, sizes[0]),
                    build::SliceAxis(x, axis, sizes[0], sizes[1]),
                    build::SliceAxis(x, axis, sizes[0] + sizes[1], sizes[2])};
}

// The mask may be null.
absl::StatusOr<Value> Attend(NodeContext& n, const std::array<Value, 3>& qkv, const Value& mask,
                             bool is_causal) {
  const double scale = n.Float("scale", 0);
  RD_ASSIGN_OR_RETURN(const Value heads,
                      n.Apply("attention", {qkv[0], qkv[1], qkv[2], mask, is_causal,
                                            scale != 0 ? Arg(scale) : Arg(std::nullopt)}));
  return SideBySide(heads);
}

// What Attention and MultiHeadAttention add to their scores, or null. The mask has a length for
// each example, or a flag for each of its keys, or for each of its queries and keys.
absl::StatusOr<Value> ScoreBias(NodeContext& n, const Value& keys, const Value& mask,
                                const Value& bias) {
  const double hidden = n.Float("mask_filter_value", -10000);
  if (!mask) return bias;
  RD_RETURN_IF_ERROR(ExpectInteger("the mask", mask));
  if (mask.rank() < 1 || mask.rank() > 3)
    return UnsupportedError("the mask has rank ", mask.rank());
  RD_RETURN_IF_ERROR(n.context().RequireEqual(mask.dim(0), keys.dim(0), [] {
    return UnsupportedError("the mask must have one row for each example");
  }));
  Value visible =
      mask.rank() > 1 ? 0.0 < mask : Ramp(keys.dim(2), mask.dtype()) < build::Unsqueeze(mask, 1);
  while (visible.rank() < 4) visible = build::Unsqueeze(visible, 1);
  const Value added = build::Select(visible, NumberLike(keys, 0), NumberLike(keys, hidden));
  return bias ? n.Apply("add", {added, bias}) : added;
}

Outputs Attention(NodeContext& n) {
  RD_RETURN_IF_ERROR(Refuse(n, {"do_rotary", "past_present_share_buffer"}, {6}));
  RD_ASSIGN_OR_RETURN(const int64_t heads, CountAttribute(n, "num_heads"));
  // It matters only with do_rotary.
  n.Int("rotary_embedding_dim");
  RD_RETURN_IF_ERROR(ExpectRank("weights", n.input(1), 2));
  const Ints given = n.IntList("qkv_hidden_sizes").value_or(Ints());
  const Shape sizes = given.size() == 3 ? Shape(given.begin(), given.end())
                                        : Shape(3, FloorDiv(n.input(1).dim(1), 3));
  RD_ASSIGN_OR_RETURN(const Value packed,
                      n.Apply("linear", {n.input(0), build::Transpose(n.input(1)), n.input(2)}));
  RD_ASSIGN_OR_RETURN(auto qkv, Thirds(n, packed, sizes));
  for (int i = 0; i < 3; ++i) {
    RD_ASSIGN_OR_RETURN(qkv[i], Heads(n, qkv[i], heads));
    if (i == 0 || !n.has_input(4)) continue;
    RD_ASSIGN_OR_RETURN(const Value past, n.Apply("getitem", {n.input(4), i - 1}));
    RD_ASSIGN_OR_RETURN(qkv[i], n.Apply("concat", {std::vector{past, qkv[i]}, 2}));
  }
  RD_ASSIGN_OR_RETURN(const Value bias, ScoreBias(n, qkv[1], n.input(3), n.input(5)));
  RD_ASSIGN_OR_RETURN(Value y, Attend(n, qkv, bias, n.Flag("unidirectional")));
  if (!n.wants_output(1)) return y;
  RD_ASSIGN_OR_RETURN(const Value present, n.Apply("stack", {std::vector{qkv[1], qkv[2]}}));
  return Values{y, present};
}

Outputs MultiHeadAttention(NodeContext& n) {
  RD_RETURN_IF_ERROR(Refuse(n, {}, {8, 9}));
  if (!n.has_input(1) || !n.has_input(2) || n.input(0).rank() != 3 || n.wants_output(3)) {
    return UnsupportedError("packed inputs, and the scores as an output, are not supported");
  }
  RD_ASSIGN_OR_RETURN(const int64_t heads, CountAttribute(n, "num_heads"));
  std::array<Value, 3> qkv = {n.input(0), n.input(1), n.input(2)};
  std::array<Value, 3> biases;
  // Keys and values that come in heads already are a cache, and have had their bias.
  const bool is_cached = qkv[1].rank() == 4 && qkv[2].rank() == 4;
  if (const Value& bias = n.input(3)) {
    RD_RETURN_IF_ERROR(ExpectRank("bias", bias, 1));
    const Dim& size = qkv[0].dim(2);
    RD_ASSIGN_OR_RETURN(biases, Thirds(n, bias, {size, size, bias.dim(0) - size * 2}));
  }
  for (int i = 0; i < (is_cached ? 1 : 3); ++i) {
    RD_ASSIGN_OR_RETURN(qkv[i], biases[i] ? n.Apply("add", {qkv[i], biases[i]}) : qkv[i]);
    RD_ASSIGN_OR_RETURN(qkv[i], Heads(n, qkv[i], heads));
    if (i == 0 || !n.has_input(5 + i)) continue;
    RD_ASSIGN_OR_RETURN(qkv[i], n.Apply("concat", {std::vector{n.input(5 + i), qkv[i]}, 2}));
  }
  RD_ASSIGN_OR_RETURN(const Value bias, ScoreBias(n, qkv[1], n.input(4), n.input(5)));
  RD_ASSIGN_OR_RETURN(const Value y, Attend(n, qkv, bias, n.Flag("unidirectional")));
  return Values{y, qkv[1], qkv[2]};
}

struct Rotation {
  // [batch or 1, length].
  Value positions;
  // [positions, half of the rotated size].
  Value cosines;
  Value sines;
  bool is_interleaved;
};

// For x in heads.
absl::StatusOr<Value> Rotated(NodeContext& n, const Value& x, const Rotation& rotation) {
  if (!rotation.cosines || !rotation.sines) return ValueError("the rotary tables are missing");
  RD_RETURN_IF_ERROR(ExpectRank("cos_cache", rotation.cosines, 2));
  RD_RETURN_IF_ERROR(ExpectShape(n, "sin_cache", rotation.sines, rotation.cosines.shape()));
  RD_RETURN_IF_ERROR(ExpectRank("the positions", rotation.positions, 2));
  RD_RETURN_IF_ERROR(
      ops::RequireBroadcasts(n.context(), rotation.positions.shape(), {x.dim(0), x.dim(2)}));
  const Dim& half = rotation.cosines.dim(1);
  RD_RETURN_IF_ERROR(n.context().RequireLessEqual(
      half * 2, x.dim(3), [] { return ValueError("the rotary tables are wider than a head"); }));
  std::array<Value, 2> angles = {rotation.cosines, rotation.sines};
  for (Value& table : angles) {
    RD_ASSIGN_OR_RETURN(table, n.Apply("embedding", {table, rotation.positions}));
    table = build::Unsqueeze(build::Cast(table, x.dtype()), 1);
  }
  const int64_t step = rotation.is_interleaved ? 2 : 1;
  const Value a = build::SliceAxis(x, 3, 0, half, step);
  const Value b = build::SliceAxis(x, 3, rotation.is_interleaved ? 1 : half, half, step);
  const int pair_axis = rotation.is_interleaved ? 4 : 3;
  const Value pairs = build::Concat({build::Unsqueeze(a * angles[0] - b * angles[1], pair_axis),
                                     build::Unsqueeze(b * angles[0] + a * angles[1], pair_axis)},
                                    pair_axis);
  Value turned = build::Reshape(pairs, {x.dim(0), x.dim(1), x.dim(2), half * 2});
  if (half * 2 == x.dim(3)) return turned;
  return build::Concat({turned, build::SliceAxis(x, 3, half * 2, x.dim(3) - half * 2)}, 3);
}

Outputs RotaryEmbedding(NodeContext& n) {
  RD_RETURN_IF_ERROR(Refuse(n, {"is_packed_batching"}, {}));
  if (n.Float("scale", 1) != 1) return UnsupportedError("a scale is not supported");
  RD_RETURN_IF_ERROR(ExpectFloat("input", n.input(0)));
  RD_RETURN_IF_ERROR(ExpectRank("cos_cache", n.input(2), 2));
  RD_RETURN_IF_ERROR(ExpectInteger("position_ids", n.input(1)));
  const Dim size = n.input(2).dim(1) * 2;
  if (const int64_t stated = n.Int("rotary_embedding_dim", 0); stated != 0 && size != stated) {
    return UnsupportedError("the rotary tables must be half as wide as rotary_embedding_dim");
  }
  const int64_t heads = n.Int("num_heads", 0);
  Value x = n.input(0);
  if (x.rank() == 3) {
    RD_ASSIGN_OR_RETURN(x, Heads(n, x, heads > 0 ? heads : FloorDiv(x.dim(2), size)));
  }
  RD_RETURN_IF_ERROR(ExpectRank("input", x, 4));
  Value positions = n.input(1);
  if (positions.rank() < 2) {
    RD_ASSIGN_OR_RETURN(const Value first, ScalarInput(n, "position_ids", 1));
    positions = build::Iota({1, x.dim(2)}) + build::Cast(first, DType::kInt64);
  }
  RD_ASSIGN_OR_RETURN(x, Rotated(n, x, {positions, n.input(2), n.input(3), n.Flag("interleaved")}));
  return n.input(0).rank() == 3 ? SideBySide(x) : x;
}

// A cache of `length` rows: those of the past before each example's start, the new ones, and zeros.
absl::StatusOr<Value> Cached(NodeContext& n, const Value& past, const Value& added,
                             const Value& starts, const Dim& length) {
  const Value rows = build::Iota({1, 1, length, 1});
  const Value offsets = rows - starts;
  const Value zero = NumberLike(added, 0);
  const Value within = ops::Smaller(ops::Larger(offsets, FromDim(0)), FromDim(added.dim(2) - 1));
  Value fresh =
      build::Select(offsets < FromDim(added.dim(2)), ops::GatherAlong(added, within, 2), zero);
  if (!past) return fresh;
  RD_RETURN_IF_ERROR(
      ExpectShape(n, "the past", past, {added.dim(0), added.dim(1), past.dim(2), added.dim(3)}));
  const Value old =
      ops::PadAxis(build::Cast(past, added.dtype()), zero, 2, 0, length - past.dim(2));
  return build::Select(offsets < 0.0, old, fresh);
}

Outputs GroupQueryAttention(NodeContext& n) {
  RD_RETURN_IF_ERROR(Refuse(n, {"qk_output"}, {11, 12, 13, 14, 15, 16}));
  if (n.Float("softcap", 0) != 0 || n.Int("smooth_softmax", 0) == 1) {
    return UnsupportedError("only a plain softmax is supported");
  }
  RD_ASSIGN_OR_RETURN(const int64_t heads, CountAttribute(n, "num_heads"));
  RD_ASSIGN_OR_RETURN(const int64_t groups, CountAttribute(n, "kv_num_heads"));
  RD_RETURN_IF_ERROR(ExpectRank("query", n.input(0), 3));
  std::array<Value, 3> qkv = {n.input(0), n.input(1), n.input(2)};
  if (!qkv[1] || !qkv[2]) {
    const Dim size = FloorDiv(qkv[0].dim(2), heads + 2 * groups);
    RD_ASSIGN_OR_RETURN(qkv, Thirds(n, qkv[0], {size * heads, size * groups, size * groups}));
  }
  const Dim batch = n.input(0).dim(0);
  const Dim count = n.input(0).dim(1);
  for (int i = 0; i < 3; ++i) {
    RD_ASSIGN_OR_RETURN(qkv[i], Heads(n, qkv[i], i == 0 ? heads : groups));
    const Shape expected = {batch, qkv[i].dim(1), count, qkv[0].dim(3)};
    RD_RETURN_IF_ERROR(ExpectShape(n, "each of Q, K and V", qkv[i], expected));
    if (i > 0 && n.has_input(2 + i)) RD_RETURN_IF_ERROR(ExpectRank("the past", n.input(2 + i), 4));
  }
  if (!n.has_input(5) || n.has_input(3) != n.has_input(4)) return ValueError("an input is missing");
  RD_ASSIGN_OR_RETURN(const Dim total, n.InputDim(6));
  const auto too_few = [] { return ValueError("there must be queries, and as many keys"); };
  RD_RETURN_IF_ERROR(n.context().RequireLessEqual(1, count, too_few));
  RD_RETURN_IF_ERROR(n.context().RequireLessEqual(count, total, too_few));
  Dim length = total;
  for (const int past : {3, 4})
    length = n.has_input(past) ? Max(length, n.input(past).dim(2)) : length;

  // Each example has its own number of keys, and its queries are the last of them.
  RD_ASSIGN_OR_RETURN(Value ends, n.Apply("reshape", {n.input(5), Shape{batch, 1, 1, 1}}));
  ends = build::Cast(ends, DType::kInt64) + 1.0;
  const Value starts = ops::Larger(ends - FromDim(count), FromDim(0));
  const Value places = starts + build::Iota({count, 1});
  const Rotation rotation = {n.has_input(9) ? n.input(9) : build::Reshape(places, {batch, count}),
                             n.input(7), n.input(8), n.Flag("rotary_interleaved")};
  for (int i = 0; i < 3; ++i) {
    RD_ASSIGN_OR_RETURN(qkv[i],
                        n.Flag("do_rotary") && i < 2 ? Rotated(n, qkv[i], rotation) : qkv[i]);
    RD_ASSIGN_OR_RETURN(qkv[i], i > 0 ? Cached(n, n.input(2 + i), qkv[i], starts, length) : qkv[i]);
  }
  const Value distances = places - build::Iota({length});
  Value mask = 0.0 <= distances;
  if (const int64_t window = n.Int("local_window_size", -1); window > 0) {
    mask = mask & (distances < FromDim(window));
  }
  if (const Value& bias = n.input(10)) {
    RD_ASSIGN_OR_RETURN(mask, n.Apply("where", {mask, bias, -HUGE_VAL}));
  }
  RD_ASSIGN_OR_RETURN(const Value y, Attend(n, qkv, mask, /*is_causal=*/false));
  return Values{y, qkv[1], qkv[2]};
}

constexpr Operator kOperators[] = {
    {"com.microsoft.Attention", 1, 2, Attention,
     "No rotary embedding, shared cache, or mask of start positions."},
    {"com.microsoft.GroupQueryAttention", 1, 1, GroupQueryAttention,
     "No soft cap, sink, norm or quantised cache."},
    {"com.microsoft.MultiHeadAttention", 1, 1, MultiHeadAttention,
     "No packed inputs, shared cache, or mask of start positions."},
    {"com.microsoft.RotaryEmbedding", 1, 4, RotaryEmbedding, "No packed batches."},
};

}  // namespace

absl::Span<const Operator> FusedAttentionOperators() { return kOperators; }

}  // namespace rondel::onnx
