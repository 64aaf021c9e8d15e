#include "jit/onnx/host/host_values.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "jit/onnx/limits.h"
#include "jit/onnx/literals.h"

namespace rondel::onnx {
namespace {

using Index = std::vector<Dim>;

// Small values are worked out as their nodes are imported, so few chains are followed far.
constexpr int kMaxDepth = 1024;
constexpr int64_t kEffortOfDifferences = 1024;
// No dim of a model has such a name.
constexpr char kSupposed[] = "?";

Dim PositionOf(const Index& index, const Shape& shape) {
  Dim position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    position = position * shape[axis] + index[axis];
  return position;
}

Index IndexAt(Dim position, const Shape& shape) {
  Index index(shape.size());
  for (size_t axis = shape.size(); axis-- > 1;) {
    index[axis] = Mod(position, shape[axis]);
    position = FloorDiv(position, shape[axis]);
  }
  if (!index.empty()) index[0] = position;
  return index;
}

Index BroadcastFrom(const Index& index, const Shape& shape) {
  Index inner(index.end() - std::min(std::ssize(shape), std::ssize(index)), index.end());
  for (size_t axis = 0; axis < inner.size(); ++axis) {
    if (shape[axis] == 1) inner[axis] = 0;
  }
  return inner;
}

// The index in a view's operand.
Index Through(const Node& view, Index index) {
  const Shape& source = view.operand(0).shape();
  const std::vector<int64_t>& ints = view.ints();
  Index inner(source.size());
  switch (view.opcode()) {
    case Opcode::kReshape:
      return IndexAt(PositionOf(index, view.type().shape), source);
    case Opcode::kBroadcast:
      return BroadcastFrom(index, source);
    case Opcode::kPermute:
      for (size_t axis = 0; axis < index.size(); ++axis) inner[ints[axis]] = index[axis];
      return inner;
    case Opcode::kSlice:
      for (size_t axis = 0; axis < index.size(); ++axis) {
        inner[axis] = view.dims()[axis] + index[axis] * ints[axis];
      }
      return inner;
    default:
      index[ints[0]] = index[ints[0]] * ints[1] + index.back() * ints[2];
      index.pop_back();
      return index;
  }
}

std::optional<int64_t> CountOf(const Shape& shape) {
  const Dim count = ElementCount(shape);
  if (!count.is_constant() || count.constant() > kMaxHostElements) return std::nullopt;
  return count.constant();
}

std::optional<Element> Tainted(std::optional<Element> element, bool is_provisional) {
  if (element) element->is_provisional |= is_provisional;
  return element;
}

bool IsFollowed(Opcode opcode) {
  return (opcode <= Opcode::kReduce && opcode != Opcode::kUninitialized) ||
         opcode == Opcode::kScan || opcode == Opcode::kBarrier;
}

}  // namespace

void HostValues::Bind(const Value& placeholder, const Value& value, bool is_weight) {
  bindings_.try_emplace(placeholder.node(), Binding{placeholder, value, is_weight});
}

std::optional<std::vector<Element>> HostValues::Elements(const Value& value, int64_t effort) {
  const std::optional<int64_t> count = CountOf(value.shape());
  if (!count) return std::nullopt;
  last_step_ = steps_ + effort;
  std::vector<Element> elements;
  for (int64_t position = 0; position < *count; ++position) {
    std::optional<Element> element = At(value, IndexAt(position, value.shape()));
    if (!element) return std::nullopt;
    elements.push_back(*std::move(element));
  }
  return elements;
}

std::optional<std::vector<Dim>> HostValues::Differences(const Value& start, const Value& end) {
  if (start.type() != end.type() || !IsSigned(start.dtype())) return std::nullopt;
  supposed_.emplace();
  const absl::Cleanup forget = [&] { supposed_.reset(); };
  const auto starts = Elements(start, kEffortOfDifferences);
  const auto ends = Elements(end, kEffortOfDifferences);
  if (!starts || !ends) return std::nullopt;
  std::vector<Dim> differences;
  bool is_known = true;
  for (size_t i = 0; i < starts->size(); ++i) {
    differences.push_back(*(*ends)[i].AsDim() - *(*starts)[i].AsDim());
    differences.back().ForEachSymbol(
        [&](const AtomRef& symbol) { is_known &= !absl::StartsWith(symbol->name, kSupposed); });
  }
  return is_known ? std::optional(differences) : std::nullopt;
}

HostValues::Needs HostValues::NeedsOf(const Value& value) {
  Needs needs;
  const auto note = [&](const AtomRef& atom) {
    if (!absl::c_linear_search(needs.symbols, Dim(atom))) needs.symbols.emplace_back(atom);
  };
  absl::flat_hash_set<const Node*> seen = {value.node()};
  for (std::vector<const Node*> stack = {value.node()}; !stack.empty(); ++steps_) {
    const Node* const node = stack.back();
    stack.pop_back();
    if (!IsFollowed(node->opcode())) return {.is_within_reach = false};
    for (const std::vector<Dim>* dims : {&node->type().shape, &node->dims()}) {
      for (const Dim& dim : *dims) dim.ForEachSymbol(note);
    }
    absl::Span<const Value> sources = node->operands();
    if (const auto bound = bindings_.find(node); bound != bindings_.end()) {
      sources = {&bound->second.value, 1};
    } else if (node->opcode() == Opcode::kParameter) {
      needs.parameters.push_back(node);
    }
    for (const Value& source : sources) {
      if (seen.insert(source.node()).second) stack.push_back(source.node());
    }
  }
  return needs;
}

std::optional<Element> HostValues::At(const Value& value, const Index& index) {
  if (std::ssize(index) != value.rank()) return std::nullopt;
  std::pair<const Node*, Index> key = {value.node(), index};
  for (const Memo* memo : {&memo_, supposed_ ? &*supposed_ : nullptr}) {
    if (memo == nullptr) continue;
    if (const auto found = memo->find(key); found != memo->end()) return found->second.second;
  }
  std::optional<Element> element;
  if (++steps_ <= last_step_ && depth_ < kMaxDepth) {
    ++depth_;
    element = Compute(value, index);
    --depth_;
  }
  if (!element && supposed_ && IsSigned(value.dtype())) {
    const Dim symbol = Dim::Symbol(absl::StrCat(kSupposed, steps_++), -kMaxElements, kMaxElements);
    element = Element::Ratio(value.dtype(), symbol);
  }
  if (element) (supposed_ ? *supposed_ : memo_).try_emplace(std::move(key), value, *element);
  return element;
}

std::optional<Element> HostValues::Compute(const Value& value, const Index& index) {
  const Node& node = *value.node();
  if (IsView(node.opcode())) return At(node.operand(0), Through(node, index));
  switch (node.opcode()) {
    case Opcode::kParameter:
      return Bound(value, index);
    case Opcode::kBuffer: {
      const Dim position = PositionOf(index, value.shape());
      if (!position.is_constant() || position.constant() < 0 ||
          position.constant() >= ElementCount(value.shape()).constant()) {
        return std::nullopt;
      }
      return Element::Constant(value.dtype(), BitsAt(value, position.constant()));
    }
    case Opcode::kConstant:
      return Element::Constant(value.dtype(), node.ints()[0]);
    case Opcode::kDimValue:
      return Element::Ratio(value.dtype(), node.dims()[0]);
    case Opcode::kIota:
      return Element::Ratio(value.dtype(), PositionOf(index, value.shape()));
    case Opcode::kMap:
      return Map(node, index);
    case Opcode::kCheck: {
      const std::optional<Element> ok = At(node.operand(1), index);
      return ok && ok->bits == 1 ? Tainted(At(node.operand(0), index), ok->is_provisional)
                                 : std::nullopt;
    }
    case Opcode::kPad:
      return Pad(node, index);
    case Opcode::kConcat:
      return Concat(node, index);
    case Opcode::kGather:
      return Gather(node, index);
    case Opcode::kScatter:
      return Scatter(node, index);
    case Opcode::kReduce:
      return Reduce(node, index);
    case Opcode::kScan:
      return Scan(node, index);
    case Opcode::kBarrier:
      return At(node.operand(0), index);
    default:
      return std::nullopt;
  }
}

std::optional<Element> HostValues::Bound(const Value& placeholder, const Index& index) {
  const auto found = bindings_.find(placeholder.node());
  if (found == bindings_.end()) return std::nullopt;
  return Tainted(At(found->second.value, index), found->second.is_weight);
}

std::optional<Element> HostValues::Map(const Node& node, const Index& index) {
  const ScalarOp op = node.operation().scalar_op;
  const auto read = [&](const Value& x) { return At(x, BroadcastFrom(index, x.shape())); };
  std::vector<Element> operands;
  for (const Value& operand : node.operands()) {
    std::optional<Element> element = read(operand);
    if (!element) return std::nullopt;
    if (op == ScalarOp::kSelect && operands.empty() && element->bits) {
      return Tainted(read(node.operand(*element->bits != 0 ? 1 : 2)), element->is_provisional);
    }
    operands.push_back(*std::move(element));
  }
  std::optional<Element> result = ApplyScalar(op, node.type().dtype, operands);
  if (!result || result->bits) return result;
  return Tainted(
      Element::Ratio(result->dtype, facts_.Simplify(result->numerator), result->denominator),
      result->is_provisional);
}

std::optional<Element> HostValues::Pad(const Node& node, Index index) {
  const Value& x = node.operand(0);
  bool is_inside = true;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim& at = index[axis] = index[axis] - node.dims()[axis];
    if (ProvablyLess(at, 0) || ProvablyLessEqual(x.dim(axis), at)) return At(node.operand(1), {});
    is_inside &= ProvablyNonNegative(at) && ProvablyLess(at, x.dim(axis));
  }
  return is_inside ? At(x, index) : std::nullopt;
}

std::optional<Element> HostValues::Concat(const Node& node, Index index) {
  const auto axis = static_cast<int>(node.ints()[0]);
  for (const Value& piece : node.operands()) {
    if (ProvablyLess(index[axis], piece.dim(axis)) || &piece == &node.operands().back()) {
      return At(piece, index);
    }
    if (!ProvablyLessEqual(piece.dim(axis), index[axis]) || ++steps_ > last_step_) break;
    index[axis] = index[axis] - piece.dim(axis);
  }
  return std::nullopt;
}

std::optional<Element> HostValues::Gather(const Node& node, const Index& index) {
  const auto first = index.begin() + node.ints()[0];
  const auto last = first + node.operand(1).rank();
  const std::optional<Element> chosen = At(node.operand(1), Index(first, last));
  if (!chosen || !chosen->AsDim()) return std::nullopt;
  Index inner(index.begin(), first);
  inner.push_back(*chosen->AsDim());
  inner.insert(inner.end(), last, index.end());
  return Tainted(At(node.operand(0), inner), chosen->is_provisional);
}

std::optional<Element> HostValues::Scatter(const Node& node, const Index& index) {
  const Value& positions = node.operand(1);
  const Dim wanted = PositionOf(index, node.type().shape);
  const std::optional<int64_t> count = CountOf(positions.shape());
  if (!count || !wanted.is_constant()) return std::nullopt;
  bool is_provisional = false;
  for (int64_t i = *count; i-- > 0;) {
    const Index place = IndexAt(i, positions.shape());
    const std::optional<Element> position = At(positions, place);
    if (!position || !position->bits || ++steps_ > last_step_) return std::nullopt;
    is_provisional |= position->is_provisional;
    if (position->AsDim() == wanted) return Tainted(At(node.operand(2), place), is_provisional);
  }
  return Tainted(At(node.operand(0), index), is_provisional);
}

std::optional<Element> HostValues::Combine(ScalarOp op, const Element& total, const Value& x,
                                           const Index& index) {
  const std::optional<Element> next = ++steps_ <= last_step_ ? At(x, index) : std::nullopt;
  return next ? ApplyScalar(op, x.dtype(), {total, *next}) : std::nullopt;
}

std::optional<Element> HostValues::Reduce(const Node& node, const Index& index) {
  const Value& x = node.operand(0);
  const ScalarOp op = node.operation().scalar_op;
  Shape reduced;
  for (const int64_t axis : node.ints()) reduced.push_back(x.shape()[axis]);
  const std::optional<int64_t> count = CountOf(reduced);
  if (!count) return std::nullopt;
  std::optional<Element> total = Element::Constant(x.dtype(), IdentityOf(op, x.dtype()));
  for (int64_t i = 0; total && i < *count; ++i) {
    const Index along = IndexAt(i, reduced);
    Index inner = index;
    for (size_t k = 0; k < along.size(); ++k)
      inner.insert(inner.begin() + node.ints()[k], along[k]);
    total = i == 0 ? At(x, inner) : Combine(op, *total, x, inner);
  }
  return total;
}

std::optional<Element> HostValues::Scan(const Node& node, Index index) {
  const Dim last = std::exchange(index.back(), 0);
  if (!last.is_constant()) return std::nullopt;
  std::optional<Element> total = At(node.operand(0), index);
  for (int64_t i = 1; total && i <= last.constant(); ++i) {
    index.back() = i;
    total = Combine(node.operation().scalar_op, *total, node.operand(0), index);
  }
  return total;
}

}  // namespace rondel::onnx
