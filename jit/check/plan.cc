#include "jit/check/plan.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "jit/graph/build.h"
#include "jit/graph/regions.h"
#include "runtime/errors.h"

namespace rondel::check {
namespace {

bool IsSingle(const Value& value) { return ElementCount(value.shape()) == 1; }

// Each stretch that needs such a node has a copy of it.
bool IsGenerated(const Node& node) {
  return IsSource(node.opcode()) && node.opcode() != Opcode::kParameter;
}

std::optional<Dim> BitsOf(const Value& value) {
  if (value->opcode() == Opcode::kConstant) return value->ints()[0];
  if (value->opcode() == Opcode::kDimValue) return value->dims()[0];
  return std::nullopt;
}

// Indices that need no array: the sum of some scalars, plus a step times each position.
struct Line {
  std::vector<Value> offsets;
  Dim step;
};

std::optional<Line> LineOf(const Value& indices, int depth = 0) {
  constexpr int kMaxDepth = 6;
  if (IsSingle(indices)) return Line{{indices}, 0};
  if (indices->opcode() == Opcode::kIota) return Line{{}, 1};
  if (depth == kMaxDepth) return std::nullopt;
  if (indices->opcode() == Opcode::kReshape) return LineOf(indices->operand(0), depth + 1);
  if (indices->opcode() == Opcode::kGather && indices->operand(0).rank() == 1) {
    // A part of a part of a reference.
    const std::optional<Line> outer = LineOf(indices->operand(0), depth + 1);
    std::optional<Line> inner = LineOf(indices->operand(1), depth + 1);
    if (!outer || !inner || outer->step != 1) return std::nullopt;
    inner->offsets.insert(inner->offsets.end(), outer->offsets.begin(), outer->offsets.end());
    return inner;
  }
  const ScalarOp op = indices->operation().scalar_op;
  if (indices->opcode() != Opcode::kMap || (op != ScalarOp::kAdd && op != ScalarOp::kMul)) {
    return std::nullopt;
  }
  const int side = IsSingle(indices->operand(0)) ? 0 : 1;
  const Value& scalar = indices->operand(side);
  std::optional<Line> line = LineOf(indices->operand(1 - side), depth + 1);
  if (!line || !IsSingle(scalar)) return std::nullopt;
  if (op == ScalarOp::kAdd) {
    line->offsets.push_back(scalar);
    return line;
  }
  // A dim saturates where an integer wraps, so only one factor is taken.
  const std::optional<Dim> factor = BitsOf(scalar);
  if (!factor || !line->offsets.empty() || line->step != 1) return std::nullopt;
  return Line{{}, *factor};
}

Value WithoutBroadcasts(Value value) {
  while (value->opcode() == Opcode::kBroadcast) value = Value(value->operand(0));
  return value;
}

// Whether a float feeds a loop's predicate, on this trip or from an earlier one.
bool IsSteeredByFloats(const Graph& body) {
  std::vector<const Node*> pending = {body.outputs().back().value.node()};
  absl::flat_hash_set<const Node*> seen;
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (!seen.insert(&node).second || node.opcode() == Opcode::kProgramId) continue;
    if (IsFloat(node.type().dtype)) return true;
    if (IsAccess(node.opcode())) continue;
    for (const Value& operand : node.operands()) pending.push_back(operand.node());
    if (node.opcode() != Opcode::kParameter) continue;
    for (const Graph::Output& output : body.outputs()) {
      if (output.replaces == node.id) pending.push_back(output.value.node());
    }
  }
  return false;
}

// What the planners of all a kernel's blocks share.
struct Draft {
  Plan plan;
  std::vector<Graph> stretches = {};
  // An unrolled body has many stretches alike.
  absl::flat_hash_map<std::string, int> stretch_of_text = {};
};

// Pure nodes wait until an access, a region or the block's end needs them, and then go together.
class BlockPlanner {
 public:
  // `inputs` are slots. That of a memory is its number.
  BlockPlanner(Draft& draft, const Graph& graph, std::vector<int> inputs)
      : draft_(draft), plan_(draft.plan), graph_(graph), slots_(std::move(inputs)) {
    slots_.resize(graph.size(), kNone);
    uses_.resize(graph.size());
    for (const Value& value : graph.nodes()) {
      for (const Value& operand : value->operands()) ++uses_[operand->id];
    }
    for (const Graph::Output& output : graph.outputs()) ++uses_[output.value->id];
  }

  Block Run() && {
    for (const Value& value : absl::MakeSpan(graph_.nodes()).subspan(graph_.inputs().size())) {
      slots_[value->id] = Visit(value);
    }
    std::vector<Value> outputs;
    for (const Graph::Output& output : graph_.outputs()) outputs.push_back(output.value);
    block_.results = Read(outputs);
    for (const int slot : block_.results) last_use_.erase(slot);
    for (const auto& [slot, instruction] : last_use_) {
      block_.instructions[instruction].spent.push_back(slot);
    }
    return std::move(block_);
  }

 private:
  // Gives the node's slot, if it has one yet.
  int Visit(const Value& value) {
    const Node& node = *value.node();
    switch (node.opcode()) {
      case Opcode::kConstant:
      case Opcode::kDimValue:
        return IsSingle(value) ? AddConstant(*BitsOf(value)) : kNone;
      case Opcode::kIota:
        return IsSingle(value) ? AddConstant(0) : kNone;
      case Opcode::kReshape:
        return slots_[node.operand(0)->id];
      case Opcode::kMap:
        return VisitMap(value);
      case Opcode::kProgramId:
        return plan_.SlotOfProgramId(static_cast<int>(node.ints()[0]));
      case Opcode::kCond:
        return VisitCond(node);
      case Opcode::kWhile:
        return VisitWhile(node);
      case Opcode::kResult:
        return results_.at(node.operand(0)->id)[node.ints()[0]];
      default:
        return IsAccess(node.opcode()) ? VisitAccess(node) : kNone;
    }
  }

  int VisitMap(const Value& value) {
    const auto is_ready = [&](const Value& operand) {
      return slots_[operand->id] != kNone && !IsFloat(operand.dtype());
    };
    if (!IsSingle(value) || IsFloat(value.dtype()) ||
        !std::ranges::all_of(value->operands(), is_ready)) {
      return kNone;
    }
    const int result = plan_.slot_count++;
    Emit(Instruction::Scalar{value->operation().scalar_op, value->operands().back().dtype(),
                             value.dtype(), Read(value->operands()), result});
    return result;
  }

  int VisitAccess(const Node& node) {
    using enum Access::Kind;
    const auto address = [&](int operand, Access::Kind kind) {
      return PlanAddress(*node.operand(operand).node(), MaskOf(node), kind);
    };
    const int result = plan_.slot_count++;
    if (node.opcode() == Opcode::kLoad) {
      Emit(Instruction::Load{address(1, kRead), result}, {result});
    } else if (node.opcode() == Opcode::kStore) {
      Emit(Instruction::Store{address(1, kWrite), PlanArray(node.operand(2))});
    } else if (node.opcode() == Opcode::kStartCopy) {
      Emit(Instruction::StartCopy{address(1, kCopyRead), address(2, kCopyWrite),
                                  address(3, kCopyWrite)});
    } else {
      Emit(Instruction::Wait{address(1, kWait)});
    }
    return result;
  }

  int VisitCond(const Node& node) {
    std::vector<int> inputs = Read(node.operands());
    Instruction::Branch branch = {.predicate = inputs.back()};
    inputs.pop_back();
    for (const Region& region : node.operation().regions) {
      branch.blocks.push_back(BlockPlanner(draft_, *region, inputs).Run());
    }
    std::vector<int>& results = results_[node.id];
    while (results.size() < branch.blocks[0].results.size()) results.push_back(plan_.slot_count++);
    branch.results = results;
    Emit(std::move(branch), results);
    return kNone;
  }

  int VisitWhile(const Node& node) {
    const Graph& body = *node.operation().regions[0];
    std::vector<int> inputs = Read(node.operands());
    Instruction::Loop loop = {.predicate = inputs.back()};
    inputs.pop_back();
    std::vector<int>& results = results_[node.id];
    for (const Graph::Output& output : ResultsOf(node.operation())) {
      const int slot = results.emplace_back(plan_.slot_count++);
      loop.carried.push_back({std::exchange(inputs[output.replaces], slot), slot,
                              IsHeld(output.value) ? output.value.type().ByteSize() : 0});
    }
    loop.body = BlockPlanner(draft_, body, std::move(inputs)).Run();
    loop.is_blind = plan_.Skips(DType::kFloat32) && IsSteeredByFloats(body);
    Emit(std::move(loop), results);
    return kNone;
  }

  AddressPlan PlanAddress(const Node& node, const Value& mask, Access::Kind kind) {
    const Address address(node);
    AddressPlan planned = {static_cast<int>(plan_.sites.size()), address.shape()};
    plan_.sites.push_back({slots_[address.memory()->id], kind, address.place()});

    std::vector<std::optional<Line>> lines;
    std::vector<Value> needed;
    if (mask) needed.push_back(WithoutBroadcasts(mask));
    for (int axis = 0; axis < address.rank(); ++axis) {
      const Value indices = WithoutBroadcasts(address.indices(axis));
      const std::optional<Line>& line = lines.emplace_back(LineOf(indices));
      needed.push_back(address.block_index(axis));
      if (line) {
        needed.insert(needed.end(), line->offsets.begin(), line->offsets.end());
      } else {
        needed.push_back(indices);
      }
    }
    Compute(needed, planned.site);

    if (mask) planned.mask = PlanArray(mask);
    for (int axis = 0; axis < address.rank(); ++axis) {
      const Value indices = WithoutBroadcasts(address.indices(axis));
      const std::optional<Line>& line = lines[axis];
      planned.axes.push_back(
          {address.block_size(axis), Read({address.block_index(axis)})[0],
           line ? ArrayPlan{indices.shape(), kNone, Read(line->offsets), line->step}
                : PlanArray(indices)});
    }
    return planned;
  }

  ArrayPlan PlanArray(const Value& broadcast) {
    const Value value = WithoutBroadcasts(broadcast);
    if (plan_.Skips(value.dtype())) return {};
    if (const std::optional<Dim> bits = BitsOf(value)) return {.slot = AddConstant(*bits)};
    return {value.shape(), Read({value})[0]};
  }

  int AddConstant(const Dim& bits) {
    plan_.constants.push_back({plan_.slot_count, bits});
    return plan_.slot_count++;
  }

  bool IsHeld(const Value& value) const {
    return !plan_.Skips(value.dtype()) && value.type() != NoElements();
  }

  // The slots of values that the next instruction to be emitted reads.
  std::vector<int> Read(absl::Span<const Value> values) {
    Compute(values, kNone);
    std::vector<int> slots;
    for (const Value& value : values) slots.push_back(slots_[value->id]);
    reads_.insert(reads_.end(), slots.begin(), slots.end());
    return slots;
  }

  void Emit(Instruction::Action action, absl::Span<const int> results = {}) {
    Append(std::move(action), reads_, results);
    reads_.clear();
  }

  void Append(Instruction::Action action, absl::Span<const int> operands,
              absl::Span<const int> results) {
    for (const int slot : operands) {
      if (last_use_.contains(slot)) last_use_[slot] = block_.instructions.size();
    }
    for (const int slot : results) last_use_[slot] = block_.instructions.size();
    block_.instructions.push_back({std::move(action)});
  }

  // Gives a slot to each value, by one stretch for all that lack one.
  void Compute(absl::Span<const Value> values, int site) {
    absl::flat_hash_set<int> wanted;
    for (const Value& value : values) {
      if (slots_[value->id] != kNone) continue;
      if (IsHeld(value)) {
        wanted.insert(value->id);
      } else {
        slots_[value->id] = plan_.slot_count++;
      }
    }
    if (!wanted.empty()) AddStretch(wanted, site);
  }

  // A literal that a float is compared with stays as it is.
  bool IsSkipped(const Node& node) const {
    return plan_.Skips(node.type().dtype) && node.opcode() != Opcode::kConstant;
  }
  bool IsGiven(const Node& node) const {
    return slots_[node.id] != kNone && !IsGenerated(node) && !IsSkipped(node);
  }

  // The nodes of a stretch and those that it is given, by id, with how often it uses each.
  std::map<int, int> Gather(const absl::flat_hash_set<int>& wanted) const {
    std::map<int, int> uses;
    std::vector<int> pending(wanted.begin(), wanted.end());
    for (const int id : pending) uses[id] = 0;
    while (!pending.empty()) {
      const Node& node = *graph_.nodes()[pending.back()].node();
      pending.pop_back();
      if (IsGiven(node) || IsSkipped(node)) continue;
      for (const Value& operand : node.operands()) {
        if (!uses.contains(operand->id)) pending.push_back(operand->id);
        ++uses[operand->id];
      }
    }
    return uses;
  }

  // Adds what later stretches would otherwise compute again. A view costs nothing to repeat.
  void KeepShared(const std::map<int, int>& uses, absl::flat_hash_set<int>& wanted) const {
    absl::flat_hash_set<int> viewed;
    for (auto entry = uses.rbegin(); entry != uses.rend(); ++entry) {
      const Node& node = *graph_.nodes()[entry->first].node();
      if (IsGiven(node) || IsSkipped(node) || IsGenerated(node) || wanted.contains(node.id) ||
          (entry->second == uses_[node.id] && !viewed.contains(node.id))) {
        continue;
      }
      if (IsView(node.opcode())) {
        viewed.insert(node.operand(0)->id);
      } else {
        wanted.insert(node.id);
      }
    }
  }

  void AddStretch(absl::flat_hash_set<int>& wanted, int site) {
    const std::map<int, int> uses = Gather(wanted);
    KeepShared(uses, wanted);
    Instruction::Stretch stretch = {.site = site};
    absl::flat_hash_map<int, Value> copies;
    std::vector<Graph::Input> inputs;
    std::vector<Graph::Output> outputs;
    for (const auto& [id, count] : uses) {
      const Node& node = *graph_.nodes()[id].node();
      Value copy;
      if (IsGiven(node)) {
        copy = inputs.emplace_back(Graph::Input{build::Parameter(node.type())}).parameter;
        stretch.operands.push_back(slots_[id]);
      } else if (IsSkipped(node)) {
        copy = build::Number(node.type().dtype, INFINITY, node.type().shape);
      } else {
        std::vector<Value> operands;
        for (const Value& operand : node.operands()) operands.push_back(copies.at(operand->id));
        copy = Value(node.operation(), operands);
      }
      copies[id] = copy;
      if (!wanted.contains(id)) continue;
      outputs.push_back({copy});
      slots_[id] = stretch.results.emplace_back(plan_.slot_count++);
      stretch.result_bytes.push_back(node.type().ByteSize());
    }
    Graph graph(std::move(inputs), std::move(outputs));
    const auto [entry, is_new] =
        draft_.stretch_of_text.try_emplace(graph.ToString(), std::ssize(draft_.stretches));
    if (is_new) draft_.stretches.push_back(std::move(graph));
    stretch.evaluator = entry->second;
    Append(stretch, stretch.operands, stretch.results);
  }

  Draft& draft_;
  Plan& plan_;
  const Graph& graph_;
  // These two are by node.
  std::vector<int> slots_;
  std::vector<int> uses_;
  // The slots of the results of each node with regions.
  absl::flat_hash_map<int, std::vector<int>> results_;
  std::vector<int> reads_;
  // For each array that this block computes, the last instruction to need its slot.
  std::map<int, size_t> last_use_;
  Block block_;
};

}  // namespace

absl::StatusOr<Plan> Plan::Make(KernelCall call, MakeEvaluator make_evaluator) {
  Draft draft = {{std::move(call)}};
  Plan& plan = draft.plan;
  std::vector<int> inputs(plan.call.memory_count());
  std::iota(inputs.begin(), inputs.end(), 0);
  plan.slot_count = plan.SlotOfProgramId(static_cast<int>(plan.call.grid.size()));
  // The token.
  inputs.push_back(plan.slot_count++);
  plan.body = BlockPlanner(draft, *plan.call.body, std::move(inputs)).Run();
  for (const Graph& stretch : draft.stretches) {
    RD_ASSIGN_OR_RETURN(plan.evaluators.emplace_back(), make_evaluator(stretch));
  }
  return std::move(plan);
}

}  // namespace rondel::check
