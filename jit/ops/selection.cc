#include "jit/ops/selection.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "jit/graph/build.h"
#include "jit/ops/formulas.h"
#include "jit/ops/shapes.h"
#include "jit/ops/subscript.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

// Sees integers as polynomials, in which what is no sum or product is a symbol of its own.
class Polynomials {
 public:
  Dim Of(const Value& x, int depth = 0) {
    if (x->opcode() == Opcode::kConstant) return DecodeInteger(x.dtype(), x->ints()[0]);
    if (x->opcode() == Opcode::kDimValue) return x->dims()[0];
    const auto operand = [&](int i) { return Of(x->operand(i), depth + 1); };
    const ScalarOp op = x->operation().scalar_op;
    if (x->opcode() == Opcode::kReshape && depth < kMaxDepth) return operand(0);
    if (x->opcode() == Opcode::kMap && IsInteger(x->operand(0).dtype()) && depth < kMaxDepth) {
      if (op == ScalarOp::kCast && x.dtype() == DType::kInt64) return operand(0);
      if (op == ScalarOp::kAdd) return operand(0) + operand(1);
      if (op == ScalarOp::kSub) return operand(0) - operand(1);
      if (op == ScalarOp::kMul) {
        const Dim a = operand(0);
        const Dim b = operand(1);
        if (a.terms().size() <= 1 || b.terms().size() <= 1) return a * b;
      }
    }
    return Dim::Index(absl::StrCat("value", NumberOf(x, 0)), kMaxElements);
  }

 private:
  static constexpr int kMaxDepth = 8;

  // Equal for values that are computed in the same way, such as two loads with no store between.
  int NumberOf(const Value& x, int depth) {
    if (const auto found = numbers_.find(x.node()); found != numbers_.end()) return found->second;
    const bool is_leaf = x->operands().empty() && x->opcode() != Opcode::kConstant &&
                         x->opcode() != Opcode::kDimValue && x->opcode() != Opcode::kIota;
    Recipe recipe = {x->operation(), {}, is_leaf || depth == kMaxDepth ? x.node() : nullptr};
    if (x->opcode() == Opcode::kAddress) recipe.operation.text.clear();
    if (recipe.identity == nullptr) {
      for (const Value& operand : x->operands()) {
        recipe.operands.push_back(NumberOf(operand, depth + 1));
      }
    }
    const int number = static_cast<int>(std::ranges::find(recipes_, recipe) - recipes_.begin());
    if (number == std::ssize(recipes_)) recipes_.push_back(std::move(recipe));
    return numbers_[x.node()] = number;
  }

  struct Recipe {
    bool operator==(const Recipe&) const = default;

    Operation operation;
    std::vector<int> operands;
    // Of a value that is not looked into.
    const Node* identity;
  };

  const TraceLock lock_;
  std::vector<Recipe> recipes_;
  absl::flat_hash_map<const Node*, int> numbers_;
};

absl::StatusOr<Value> ReadBound(Context& c, const Argument& bound) {
  if (const std::optional<Dim> dim = AsSaturatedDim(bound)) return FromDim(*dim);
  const auto* tensor = std::get_if<Tensor>(&bound.value);
  if (tensor == nullptr || !IsInteger(tensor->dtype()) || ElementCount(tensor->shape()) != 1) {
    return TypeError("a slice with a tensor needs one integer for each end, not ", Describe(bound));
  }
  return build::Cast(build::Reshape(c.Read(*tensor), {}), DType::kInt64);
}

bool HasTensor(const Argument::Slice& slice) {
  return std::ranges::any_of(slice.bounds, [](const Argument& bound) {
    return std::holds_alternative<Tensor>(bound.value);
  });
}

// The indices along one axis of the reference.
struct Pick {
  static constexpr int kInArrays = -1;

  Value indices;
  // The result's axis that they run along, not counting those of the arrays.
  int axis = kInArrays;
  bool is_in_range = false;
  bool is_all = false;
};

class Selector {
 public:
  Selector(Context& c, Selection base) : c_(c), base_(std::move(base)) {}

  absl::Status Add(const Item& item, int ellipsis_length) {
    const bool is_advanced =
        std::holds_alternative<Dim>(item) || std::holds_alternative<Value>(item);
    if (is_advanced && !follows_advanced_) place_ = place_ ? 0 : static_cast<int>(shape_.size());
    follows_advanced_ = is_advanced;
    if (const auto* index = std::get_if<Dim>(&item)) {
      const Dim wrapped = Wrapped(*index, size());
      const bool is_in_range = ProvablyNonNegative(wrapped) && ProvablyLess(wrapped, size());
      picks_.push_back({FromDim(wrapped), Pick::kInArrays, is_in_range});
    } else if (const auto* slice = std::get_if<const Argument::Slice*>(&item)) {
      if (HasTensor(**slice)) return AddMovingSlice(**slice);
      RD_ASSIGN_OR_RETURN(const Range range, ResolveSlice(**slice, size()));
      AddRange(range);
    } else if (const auto* array = std::get_if<Value>(&item)) {
      if (array->dtype() == DType::kBool) {
        return TypeError("cannot index a reference with bools; use load_masked or store_masked");
      }
      RD_ASSIGN_OR_RETURN(arrays_, BroadcastTogether(c_, arrays_, array->shape()));
      picks_.push_back({build::Cast(*array, DType::kInt64)});
    } else if (std::holds_alternative<Argument::None>(item)) {
      shape_.emplace_back(1);
    } else {
      for (int i = 0; i < ellipsis_length; ++i) AddRange({0, size()});
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Selection> Finish(const Value& mask) {
    while (picks_.size() < base_.covered_axes.size()) AddRange({0, size()});
    const int place = place_.value_or(0);
    Selection result = base_;
    Shape& shape = result.type.shape = shape_;
    shape.insert(shape.begin() + place, arrays_.begin(), arrays_.end());
    RD_RETURN_IF_ERROR(CheckLimits(shape));
    if (mask) RD_RETURN_IF_ERROR(RequireBroadcasts(c_, mask.shape(), shape));

    const bool covers_block = std::ranges::count(base_.covered_axes, Selection::kPartial) == 0;
    result.covered_axes.assign(shape.size(), Selection::kPartial);
    result.is_whole = false;
    for (size_t i = 0; i < picks_.size(); ++i) {
      Pick& pick = picks_[i];
      const int axis = pick.axis < place ? pick.axis : pick.axis + static_cast<int>(arrays_.size());
      const int later_axes = static_cast<int>(
          pick.axis == Pick::kInArrays ? shape_.size() - place : shape.size() - 1 - axis);
      if (pick.indices.rank() > 0) pick.indices = WithTrailingAxes(pick.indices, later_axes);
      if (!covers_block) continue;
      result.indices[base_.covered_axes[i]] = pick.indices;
      if (pick.is_all) result.covered_axes[axis] = base_.covered_axes[i];
    }
    if (!covers_block) LookUp(result.indices, mask);
    return result;
  }

 private:
  const Dim& size() const { return base_.type.shape[picks_.size()]; }

  void AddSlice(const Value& start, const Dim& length, int64_t step, bool is_in_range) {
    const Value steps = build::Iota({length});
    const Value offsets = step == 1 ? steps : steps * FromDim(step);
    picks_.push_back({start ? start + offsets : offsets, static_cast<int>(shape_.size()),
                      is_in_range, !start && step == 1 && length == size()});
    shape_.push_back(length);
  }

  void AddRange(const Range& range) {
    AddSlice(range.start == 0 ? Value() : FromDim(range.start), range.length, range.step,
             /*is_in_range=*/true);
  }

  absl::Status AddMovingSlice(const Argument::Slice& slice) {
    if (slice.bounds.size() != 3) return TypeError("a slice needs a start, a stop and a step");
    RD_ASSIGN_OR_RETURN(const Value start, ReadBound(c_, slice.bounds[0]));
    RD_ASSIGN_OR_RETURN(const Value stop, ReadBound(c_, slice.bounds[1]));
    const bool has_step = !std::holds_alternative<Argument::None>(slice.bounds[2].value);
    const Dim step = has_step ? AsSaturatedDim(slice.bounds[2]).value_or(0) : 1;
    if (!step.is_constant() || step.constant() < 1 || step.constant() > kMaxElements) {
      return ValueError("a slice with a tensor needs a positive integer for its step");
    }
    const Dim span = [&] {
      Polynomials polynomials;
      return polynomials.Of(stop) - polynomials.Of(start);
    }();
    bool is_known = true;
    span.ForEachSymbol([&](const AtomRef& x) { is_known &= x->kind != Atom::Kind::kIndex; });
    if (!is_known) {
      return ValueError(
          "a slice's length must not depend on tensors; write it as start:start + length");
    }
    RD_RETURN_IF_ERROR(CheckSize(c_, "slice's length", span));
    AddSlice(start, CeilDiv(span, step), step.constant(), /*is_in_range=*/false);
    return absl::OkStatus();
  }

  // The reference is itself a pick from its block, so each new index looks up the old ones.
  void LookUp(std::vector<Value>& indices, const Value& mask) {
    const Shape& sizes = base_.type.shape;
    for (size_t axis = 0; axis < picks_.size(); ++axis) {
      if (picks_[axis].is_in_range) continue;
      Value& picked = picks_[axis].indices;
      if (mask) picked = build::Select(mask, picked, FromDim(0));
      picked = build::Check(
          picked, (0.0 <= picked) & (picked < FromDim(sizes[axis])),
          absl::StrCat("index {} is out of range for axis ", axis, " of a part of ",
                       c_.tracer().kernel()->NameOf(base_), ", of size ", sizes[axis].ToString()));
    }
    for (Value& old : indices) {
      Value position;
      for (int axis = 0; axis < old.rank(); ++axis) {
        const Pick& pick = picks_[sizes.size() - old.rank() + axis];
        if (old.dim(axis) == 1 && pick.is_in_range) continue;
        // Even an index that picks nothing new must be checked.
        const Value term = old.dim(axis) == 1 ? pick.indices * FromDim(0) : pick.indices;
        position = position ? position * FromDim(old.dim(axis)) + term : term;
      }
      old = position ? build::Gather(Flatten(old), position, 0) : build::Reshape(old, {});
    }
  }

  Context& c_;
  const Selection base_;
  std::vector<Pick> picks_;
  // Of the slices and the new axes; and what the arrays broadcast to, which goes in at `place_`.
  Shape shape_;
  Shape arrays_;
  std::optional<int> place_;
  bool follows_advanced_ = false;
};

}  // namespace

bool IsReference(const Context& c, const Tensor& x) {
  return c.tracer().kernel() != nullptr && c.tracer().kernel()->IsReference(x);
}

absl::StatusOr<KernelRecording*> KernelOf(const Context& c) {
  if (KernelRecording* const kernel = c.tracer().kernel()) return kernel;
  return JitError("it is only for the body of a kernel");
}

absl::StatusOr<Selection> SelectAll(Context& c, const Tensor& reference) {
  RD_ASSIGN_OR_RETURN(const KernelRecording* const kernel, KernelOf(c));
  std::optional<Selection> selection = kernel->SelectionOf(c.tracer(), reference);
  if (selection) return *std::move(selection);
  return TypeError("a ", reference.type().ToString(), " is a value, where a reference is needed");
}

absl::StatusOr<Selection> Select(Context& c, const Tensor& reference, const Index& index,
                                 const Value& mask) {
  RD_ASSIGN_OR_RETURN(Selection all, SelectAll(c, reference));
  RD_ASSIGN_OR_RETURN(const Items read, ReadItems(c, index, reference.rank()));
  Selector selector(c, std::move(all));
  for (const Item& item : read.items) RD_RETURN_IF_ERROR(selector.Add(item, read.unnamed_axes));
  return selector.Finish(mask);
}

}  // namespace rondel::ops
