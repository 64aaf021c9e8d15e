#include "jit/kernel/schedules/formulas.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace rondel::kernel {
namespace {

using Kind = Formula::Kind;

// From the kept axes followed by the reduced ones, to the operand's order.
Index ReducedIndex(const Node& reduce, const Index& index) {
  Index result;
  auto kept = index.begin();
  auto reduced = index.begin() + reduce.type().rank();
  for (int64_t axis = 0; axis < std::ssize(index); ++axis) {
    result.push_back(absl::c_binary_search(reduce.ints(), axis) ? *reduced++ : *kept++);
  }
  return result;
}

int64_t CostOf(ScalarOp op) {
  if (op == ScalarOp::kThreefry) return 100;
  if (op >= ScalarOp::kExp && op <= ScalarOp::kErf) return 16;
  return op == ScalarOp::kSqrt || (op >= ScalarOp::kFloorDiv && op <= ScalarOp::kHypot) ? 8 : 1;
}

// Whether it is x - max(x) along some axes, as in a softmax.
bool IsLessItsMaximum(const Value& value) {
  if (value->opcode() != Opcode::kMap || value->operation().scalar_op != ScalarOp::kSub)
    return false;
  const Value& x = value->operand(0);
  const Value& spread = value->operand(1);
  const Value& top = spread->opcode() == Opcode::kReshape ? spread->operand(0) : spread;
  if (top->opcode() != Opcode::kReduce || top->operation().scalar_op != ScalarOp::kMax ||
      top->operand(0).node() != x.node()) {
    return false;
  }
  Shape kept = x.shape();
  for (const int64_t axis : top->ints()) kept[axis] = 1;
  return spread.rank() == 0 || spread.shape() == kept;
}

}  // namespace

int Formulas::ReadOperand(const Value& operand, const Index& index) {
  const int id = Element(operand, BroadcastIndex(index, operand.shape()), kNoFormula);
  ++formulas_[id].uses;
  return id;
}

Reading Formulas::Read(const Node& root, const Index& index) {
  const auto operand = [&](int i, const Index& at) { return ReadOperand(root.operand(i), at); };
  switch (root.opcode()) {
    case Opcode::kCheck:
      return {.element = operand(0, index), .ok = operand(1, index)};
    case Opcode::kReduce:
      return {operand(0, ReducedIndex(root, index))};
    case Opcode::kScan:
    case Opcode::kArgSort:
      return {operand(0, index)};
    case Opcode::kWinogradConv:
    case Opcode::kAttention:
      for (const Value& each : root.operands())
        ReadOperand(each, IndexOver(each.shape(), "operand"));
      return {};
    case Opcode::kMergeRuns:
      operand(1, index);
      return {operand(0, index)};
    case Opcode::kScatter: {
      Reading reading = {operand(2, index)};
      const int position = operand(1, index);
      const Dim count = ElementCount(root.type().shape);
      const bool has_mask = root.operands().size() > 3;
      reading.position = has_mask ? AsMaskedPosition(position, count) : AsDim(position, count);
      if (has_mask) reading.wanted = operand(3, index);
      if (root.ints()[0] == 2) {
        reading.wanted = Apply(ScalarOp::kLessEqual, DType::kBool,
                               {Add({Kind::kConstant, DType::kInt64}), position});
      }
      return reading;
    }
    case Opcode::kTiledMatMul: {
      Index at = index;
      at.erase(at.end() - 3);
      std::swap(at[at.size() - 2], at.back());
      operand(1, at);
      [[fallthrough]];
    }
    case Opcode::kPackedMatMul: {
      Index at = index;
      at.erase(at.end() - 2);
      return {operand(0, at)};
    }
    case Opcode::kSegmentReduce: {
      Index at(index.begin(), index.end() - 1);
      at.front() = index.back();
      return {.element = operand(0, at),
              .begin = operand(1, {index[0]}),
              .end = operand(2, {index[0]})};
    }
    default: {
      const int id = Inline(root, index, kNoFormula);
      ++formulas_[id].uses;
      return {id};
    }
  }
}

int Formulas::AddStore(const Node& root, Dim position) {
  return Add({Kind::kStore, root.type().dtype, std::move(position), &root});
}

int Formulas::Element(const Value& value, const Index& index, int guard) {
  const auto key = std::tuple<const Node*, Index, int>(value.node(), index, guard);
  if (const auto found = elements_.find(key); found != elements_.end()) return found->second;
  if (!residences_[value->id].is_root) {
    const int id = Inline(*value.node(), index, guard);
    return elements_[key] = id;
  }
  Formula load = {Kind::kLoad, value.dtype(), PositionOf(index, value.shape()), value.node()};
  if (guard != kNoFormula) load.operands = {guard};
  return elements_[key] = Add(std::move(load));
}

int Formulas::Inline(const Node& node, const Index& index, int guard) {
  const DType dtype = node.type().dtype;
  switch (node.opcode()) {
    case Opcode::kConstant:
      return Add(
          {.kind = Kind::kConstant, .dtype = dtype, .bits = static_cast<uint64_t>(node.ints()[0])});
    case Opcode::kUninitialized:
      return Add({Kind::kConstant, dtype});
    case Opcode::kDimValue:
      return Add({Kind::kIndex, dtype, node.dims()[0]});
    case Opcode::kIota:
      return Add({Kind::kIndex, dtype, PositionOf(index, node.type().shape)});
    case Opcode::kGather:
      return InlineGather(node, index, guard);
    case Opcode::kMaskedGather:
      return InlineMaskedGather(node, index, guard);
    case Opcode::kPad:
      return InlinePad(node, index, guard);
    case Opcode::kConcat:
      return InlineConcat(node, index, guard);
    case Opcode::kMap: {
      absl::InlinedVector<int, 3> operands;
      for (const Value& operand : node.operands()) {
        operands.push_back(Element(operand, BroadcastIndex(index, operand.shape()), guard));
      }
      const int id = Apply(node.operation().scalar_op, dtype, std::move(operands));
      formulas_[id].decays =
          formulas_[id].op == ScalarOp::kExp && IsLessItsMaximum(node.operand(0));
      return id;
    }
    default:
      return Element(node.operand(0), SourceIndex(node, index), guard);
  }
}

int Formulas::InlineGather(const Node& node, const Index& index, int guard) {
  const Value& source = node.operand(0);
  const Value& indices = node.operand(1);
  const auto first = index.begin() + node.ints()[0];
  const auto last = first + indices.rank();
  Index at(index.begin(), first);
  at.push_back(AsDim(Element(indices, Index(first, last), guard), source.shape()[node.ints()[0]]));
  at.insert(at.end(), last, index.end());
  return Element(source, at, guard);
}

int Formulas::InlineMaskedGather(const Node& node, const Index& index, int guard) {
  const Value& source = node.operand(0);
  const Dim count = ElementCount(source.shape());
  const int mask = Element(node.operand(2), index, guard);
  const Dim position = AsMaskedPosition(Element(node.operand(1), index, guard), count);
  const int element =
      Element(source, ReshapeIndex({position}, {count}, source.shape()), Both(guard, mask));
  return Choose(mask, element, Add({Kind::kConstant, node.type().dtype}));
}

int Formulas::InlinePad(const Node& node, const Index& index, int guard) {
  const Value& source = node.operand(0);
  Index at = index;
  int inside = kNoFormula;
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (node.dims()[axis] == 0 && node.type().shape[axis] == source.dim(axis)) continue;
    at[axis] = index[axis] - node.dims()[axis];
    inside = Both(inside, Within(at[axis], source.dim(axis)));
  }
  const int element = Element(source, at, Both(guard, inside));
  return Choose(inside, element, Element(node.operand(1), {}, guard));
}

int Formulas::InlineConcat(const Node& node, const Index& index, int guard) {
  const int64_t axis = node.ints()[0];
  Index at = index;
  int result = kNoFormula;
  for (const Value& piece : node.operands()) {
    const int inside = Within(at[axis], piece.shape()[axis]);
    const int element = Element(piece, at, Both(guard, inside));
    result = result == kNoFormula ? element : Choose(inside, element, result);
    at[axis] = at[axis] - piece.shape()[axis];
  }
  return result;
}

Dim Formulas::AsDim(int id, const Dim& extent) {
  if (formulas_[id].kind == Kind::kIndex) return formulas_[id].dim;
  if (formulas_[id].kind == Kind::kConstant) return static_cast<int64_t>(formulas_[id].bits);
  std::string name = absl::StrCat("lookup", id);
  lookups_[name] = id;
  ++formulas_[id].uses;
  return Dim::Index(std::move(name), extent);
}

// Lowering gives these as a part from data, itself in range, plus a linear one. Kept apart, they
// show that a row picked by data is contiguous.
Dim Formulas::AsMaskedPosition(int id, const Dim& extent) {
  const Formula sum = formulas_[id];
  if (sum.kind != Kind::kApply || sum.op != ScalarOp::kAdd ||
      formulas_[sum.operands[1]].kind != Kind::kIndex) {
    return AsDim(id, extent);
  }
  return AsDim(sum.operands[0], extent) + formulas_[sum.operands[1]].dim;
}

int Formulas::LookupOf(const Atom& symbol) const {
  if (symbol.kind != Atom::Kind::kIndex) return kNoFormula;
  const auto found = lookups_.find(symbol.name);
  return found != lookups_.end() ? found->second : kNoFormula;
}

int Formulas::Add(Formula formula) {
  for (const int operand : formula.operands) ++formulas_[operand].uses;
  formulas_.push_back(std::move(formula));
  return static_cast<int>(formulas_.size()) - 1;
}

int Formulas::Apply(ScalarOp op, DType dtype, absl::InlinedVector<int, 3> operands) {
  return Add({.kind = Kind::kApply, .dtype = dtype, .op = op, .operands = std::move(operands)});
}

int Formulas::Both(int a, int b) {
  if (a == kNoFormula || b == kNoFormula) return std::max(a, b);
  return Apply(ScalarOp::kAnd, DType::kBool, {a, b});
}

int Formulas::Within(const Dim& index, const Dim& size) {
  int inside = kNoFormula;
  for (const Dim& slack : {index, size - 1 - index}) {
    if (ProvablyNonNegative(slack)) continue;
    inside = Both(inside, Add({Kind::kNonNegative, DType::kBool, slack}));
  }
  return inside;
}

int Formulas::Choose(int condition, int if_true, int if_false) {
  if (condition == kNoFormula) return if_true;
  return Apply(ScalarOp::kSelect, formulas_[if_true].dtype, {condition, if_true, if_false});
}

void Formulas::ChangeDims(absl::FunctionRef<Dim(const Formula&)> change) {
  for (Formula& formula : formulas_) {
    if (!formula.dim.is_constant()) formula.dim = RecombineDivisions(change(formula));
  }
}

int64_t Formulas::Cost() const {
  constexpr int64_t kAccessCost = 3;
  int64_t cost = 1;
  for (const Formula& formula : formulas_) {
    if (formula.kind == Kind::kApply) cost += CostOf(formula.op);
    if (formula.is_access()) cost += kAccessCost;
  }
  return cost;
}

int64_t Formulas::OpCount() const {
  return absl::c_count_if(formulas_,
                          [](const Formula& formula) { return formula.kind == Kind::kApply; });
}

}  // namespace rondel::kernel
