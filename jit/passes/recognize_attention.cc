// Reads backwards from a product: perhaps a guard against NaN, a softmax, masks, scales, and the
// product of queries and keys. Reshapes that keep the rows whole may come anywhere between.
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "jit/graph/attention.h"
#include "jit/graph/build.h"
#include "jit/graph/compose_views.h"
#include "jit/passes/match.h"
#include "jit/passes/passes.h"

namespace rondel {
namespace {

using match::IsMap;

// Bounds the search, which tries both sides of each sum.
constexpr size_t kMaxStepsOnScores = 8;
constexpr int kMaxViews = 8;

// Such a factor may move across a product: it makes no 0 or infinity of an everyday number.
bool IsModerate(double factor) { return std::abs(factor) >= 0x1p-12 && std::abs(factor) <= 0x1p12; }

Shape WithMatrix(Shape shape, const Dim& rows, const Dim& columns) {
  shape.end()[-2] = rows;
  shape.end()[-1] = columns;
  return shape;
}

bool ReshapesKeeping(const Value& x, int last_axes) {
  if (x->opcode() != Opcode::kReshape) return false;
  const Value& source = x->operand(0);
  return x.rank() >= last_axes && source.rank() >= last_axes &&
         std::equal(x.shape().end() - last_axes, x.shape().end(), source.shape().end() - last_axes);
}

bool Transposes(const Value& x) {
  if (x->opcode() != Opcode::kPermute || x.rank() < 2) return false;
  std::vector<int64_t> axes = x->ints();
  std::swap(axes.end()[-2], axes.end()[-1]);
  return absl::c_is_sorted(axes);
}

Value FoldedView(const Value& x, const Operation& view) {
  const std::optional<Operation> both = ComposeViews(x->operation(), view);
  return both ? build::View(x->operand(0), *both) : build::View(x, view);
}

// Cancels a transpose that an exporter made between two reshapes of the batch.
Value Transposed(const Value& x) {
  if (ReshapesKeeping(x, 2) && Transposes(x->operand(0))) {
    const Shape shape = WithMatrix(x.shape(), x.dim(-1), x.dim(-2));
    return FoldedView(x->operand(0)->operand(0), build::ReshapeOf(x.type(), shape));
  }
  return FoldedView(x, build::Transpose(x)->operation());
}

// Takes a constant factor out of queries or keys, from under their views too.
Value Unscaled(const Value& x, double& scale, int depth = 0) {
  if (const auto multiple = match::AsMultiple(x);
      multiple && IsModerate(multiple->second) && multiple->first.type() == x.type()) {
    scale *= multiple->second;
    return multiple->first;
  }
  if (!IsView(x->opcode()) || depth == kMaxViews) return x;
  const Value source = Unscaled(x->operand(0), scale, depth + 1);
  return source.node() == x->operand(0).node() ? x : Value(x->operation(), {source});
}

// Matches in the old graph, where uses can be counted, and builds from the values of the new.
class Matcher {
 public:
  Matcher(absl::Span<const int> uses, absl::Span<const Value> rewritten)
      : uses_(uses), rewritten_(rewritten) {}

  // Gives a null value if the product does not end an attention.
  Value Rewrite(const Value& result) {
    if (result->opcode() != Opcode::kMatMul || !IsFloat(result.dtype())) return {};
    const Value& weights = result->operand(0);
    const Value scores = UnderSoftmax(UnderGuard(UnderReshape(weights)));
    if (!scores || !FindProduct(scores)) return {};
    // Scores that several sets of values share would be computed for each.
    const Shape rows = WithMatrix(result.shape(), weights.dim(-2), weights.dim(-1));
    if (rows.size() != weights.shape().size()) return {};
    for (int axis = 0; axis < weights.rank(); ++axis) {
      if (weights.dim(axis) == 1 && rows[axis] != 1) return {};
    }
    if (steps_.back().value.dim(-2) != weights.dim(-2) || !IsSelfContained(result)) return {};
    return Build(result);
  }

 private:
  // A node on the way from the softmax down to the product, and the operand that leads on.
  struct Step {
    Value value;
    int side = 0;
  };

  Value UnderReshape(const Value& x) {
    if (!ReshapesKeeping(x, 1)) return x;
    reshapes_weights_ = true;
    inner_.push_back(x);
    return x->operand(0);
  }

  // where(isnan(x), 0, x)
  Value UnderGuard(const Value& x) {
    if (!IsMap(x, ScalarOp::kSelect)) return x;
    const Value& test = x->operand(0);
    const Value& weights = x->operand(2);
    if (!IsMap(test, ScalarOp::kNotEqual) || test->operand(0).node() != weights.node() ||
        test->operand(1).node() != weights.node() || match::NumberIn(x->operand(1)) != 0.0 ||
        !match::KeepsShapeOf(x, weights)) {
      return x;
    }
    kind_ = SoftmaxKind::kNanToZero;
    inner_.insert(inner_.end(), {x, test});
    return UnderReshape(weights);
  }

  // Whether `column` has one element for each row of x: its sum or its maximum.
  bool ReducesRows(const Value& column, ScalarOp op, const Value& x) {
    if (column->opcode() != Opcode::kReshape) return false;
    const Value& reduce = column->operand(0);
    Shape shape = x.shape();
    if (shape.empty()) return false;
    shape.back() = 1;
    inner_.insert(inner_.end(), {column, reduce});
    return match::IsReduce(reduce, op) && reduce->operand(0).node() == x.node() &&
           reduce->ints() == std::vector<int64_t>{x.rank() - 1} && column.shape() == shape;
  }

  // Without its shift by the maximum, a softmax overflows where attention does not.
  Value UnderSoftmax(const Value& x) {
    if (!IsMap(x, ScalarOp::kDiv) && !IsMap(x, ScalarOp::kMul)) return {};
    Value powers = x->operand(0);
    Value total = x->operand(1);
    if (IsMap(x, ScalarOp::kMul)) {
      if (!IsMap(powers, ScalarOp::kExp)) std::swap(powers, total);
      if (!IsMap(total, ScalarOp::kDiv) || match::NumberIn(total->operand(0)) != 1.0 ||
          total.type() != total->operand(1).type()) {
        return {};
      }
      inner_.push_back(total);
      total = total->operand(1);
    }
    if (!IsMap(powers, ScalarOp::kExp) || !ReducesRows(total, ScalarOp::kAdd, powers)) return {};
    const Value& shifted = powers->operand(0);
    if (!IsMap(shifted, ScalarOp::kSub) ||
        !ReducesRows(shifted->operand(1), ScalarOp::kMax, shifted->operand(0))) {
      return {};
    }
    inner_.insert(inner_.end(), {x, powers, shifted});
    return shifted->operand(0);
  }

  // A mask that is applied before a scale would have to be scaled too.
  bool FindProduct(const Value& x, bool may_mask = true) {
    if (steps_.size() == kMaxStepsOnScores) return false;
    if (x->opcode() == Opcode::kMatMul ||
        (Transposes(x) && x->operand(0)->opcode() == Opcode::kMatMul)) {
      steps_.push_back({x});
      return true;
    }
    const auto follow = [&](int side, bool masks) {
      if (x->opcode() == Opcode::kMap && !match::KeepsShapeOf(x, x->operand(side))) return false;
      steps_.push_back({x, side});
      if (FindProduct(x->operand(side), masks)) return true;
      steps_.pop_back();
      return false;
    };
    if (ReshapesKeeping(x, 1)) return follow(0, may_mask);
    if (may_mask && IsMap(x, ScalarOp::kAdd)) return follow(0, true) || follow(1, true);
    if (may_mask && IsMap(x, ScalarOp::kSub)) return follow(0, true);
    if (may_mask && IsMap(x, ScalarOp::kSelect)) return follow(1, true) || follow(2, true);
    if (const auto multiple = match::AsMultiple(x); multiple && IsModerate(multiple->second)) {
      return follow(x->operand(0).node() == multiple->first.node() ? 0 : 1, false);
    }
    // A factor that is known only at run time may be anything, so it must be the only one.
    if (!may_mask || !IsMap(x, ScalarOp::kMul)) return false;
    for (const int side : {0, 1}) {
      if (ElementCount(x->operand(1 - side).shape()) == 1 &&
          x->operand(side)->opcode() == Opcode::kMatMul) {
        return follow(side, false);
      }
    }
    return false;
  }

  // Whether nothing else needs the scores, the weights or anything between them.
  bool IsSelfContained(const Value& result) const {
    absl::flat_hash_set<const Node*> nodes;
    for (const Value& value : inner_) nodes.insert(value.node());
    for (const Step& step : steps_) nodes.insert(step.value.node());
    if (const Value& last = steps_.back().value; Transposes(last)) {
      nodes.insert(last->operand(0).node());
    }
    absl::flat_hash_map<const Node*, int> uses = {{result->operand(0).node(), 1}};
    for (const Node* node : nodes) {
      for (const Value& operand : node->operands()) ++uses[operand.node()];
    }
    const auto is_operand_too = [&](const Step& step) {
      const auto inner = [&](const Value& operand) { return nodes.contains(operand.node()); };
      return absl::c_count_if(step.value->operands(), inner) > 1;
    };
    return absl::c_all_of(nodes, [&](const Node* node) { return uses[node] == uses_[node->id]; }) &&
           absl::c_none_of(steps_, is_operand_too);
  }

  // Of the shapes that the scores take, the one with the most axes, as splitting an axis is free.
  Shape FinestShape(const Value& weights) const {
    Shape finest = weights.shape();
    for (const Step& step : steps_) {
      const Value& x = step.value;
      if (x.rank() > std::ssize(finest) && x.dim(-2) == weights.dim(-2)) finest = x.shape();
    }
    return finest;
  }

  Value Build(const Value& result) const {
    const DType dtype = result.dtype();
    const Shape shape = FinestShape(result->operand(0));
    const auto reshapes = [](const Value& x) { return x->opcode() == Opcode::kReshape; };
    const bool is_reshaped = reshapes_weights_ || absl::c_any_of(steps_, [&](const Step& step) {
                               return reshapes(step.value);
                             });
    // Takes what broadcasts to one shape to something that broadcasts to the other.
    const auto moved = [&](const Value& x, const Shape& from, const Shape& to) {
      if (!is_reshaped || from == to || x.rank() == 0) return x;
      return FoldedView(build::Broadcast(x, from), build::ReshapeOf(x.type(), to));
    };
    const auto batched = [&](const Value& x, const Value& product) {
      return moved(x, WithMatrix(product.shape(), x.dim(-2), x.dim(-1)),
                   WithMatrix(shape, x.dim(-2), x.dim(-1)));
    };

    double factor = 1;
    Value scale;
    Value bias;
    Value visible;
    for (auto step = steps_.rbegin() + 1; step != steps_.rend(); ++step) {
      const Value& x = step->value;
      if (reshapes(x)) continue;
      const auto operand = [&](int i) { return moved(New(x->operand(i)), x.shape(), shape); };
      if (IsMap(x, ScalarOp::kSelect)) {
        const Value keeps = step->side == 1 ? operand(0) : ~operand(0);
        bias = build::Select(keeps, bias ? bias : build::Number(dtype, 0), operand(3 - step->side));
        visible = visible ? visible & keeps : keeps;
      } else if (IsMap(x, ScalarOp::kAdd) || IsMap(x, ScalarOp::kSub)) {
        const Value term = IsMap(x, ScalarOp::kAdd) ? operand(1 - step->side) : -operand(1);
        bias = bias ? bias + term : term;
      } else if (const auto multiple = match::AsMultiple(x)) {
        factor *= multiple->second;
      } else {
        scale = build::Reshape(New(x->operand(1 - step->side)), {});
      }
    }

    const Value& scores = steps_.back().value;
    const bool is_swapped = Transposes(scores);
    const Value& product = is_swapped ? scores->operand(0) : scores;
    Value q = New(product->operand(0));
    Value k = New(product->operand(1));
    if (!scale && IsModerate(factor)) {
      q = Unscaled(q, factor);
      k = Unscaled(k, factor);
    }
    k = Transposed(k);
    if (is_swapped) std::swap(q, k);

    const Value v = New(result->operand(1));
    std::vector<Value> operands = {batched(q, product), batched(k, product), batched(v, result),
                                   scale ? scale : build::Number(dtype, factor),
                                   bias ? bias : build::Number(dtype, 0)};
    if (visible) operands.push_back(visible);
    const Shape attended =
        is_reshaped ? WithMatrix(shape, result.dim(-2), result.dim(-1)) : result.shape();
    const Value attention({.opcode = Opcode::kAttention,
                           .type = {dtype, attended},
                           .ints = {static_cast<int64_t>(kind_)}},
                          operands);
    return build::Reshape(attention, result.shape());
  }

  const Value& New(const Value& old) const { return rewritten_[old->id]; }

  const absl::Span<const int> uses_;
  const absl::Span<const Value> rewritten_;
  SoftmaxKind kind_ = SoftmaxKind::kPlain;
  bool reshapes_weights_ = false;
  // The nodes from the softmax up to the last product.
  std::vector<Value> inner_;
  std::vector<Step> steps_;
};

}  // namespace

Graph RecognizeAttention(const Graph& graph) {
  std::vector<int> uses(graph.size());
  for (const Value& value : graph.nodes()) {
    for (const Value& operand : value->operands()) ++uses[operand->id];
  }
  for (const Graph::Output& output : graph.outputs()) ++uses[output.value->id];

  std::vector<Value> rewritten;
  std::vector<Value> operands;
  for (const Value& value : graph.nodes()) {
    operands.clear();
    for (const Value& operand : value->operands()) operands.push_back(rewritten[operand->id]);
    const Value attention = Matcher(uses, rewritten).Rewrite(value);
    rewritten.push_back(attention ? attention : Value(value->operation(), operands));
  }
  return graph.WithValues(rewritten);
}

}  // namespace rondel
