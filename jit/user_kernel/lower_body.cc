#include "jit/user_kernel/lower_body.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "jit/graph/build.h"
#include "jit/graph/regions.h"
#include "jit/user_kernel/access.h"

namespace rondel::user_kernel {
namespace {

constexpr int kNoMemory = -1;

// What an input of a region stands for.
struct Argument {
  Value value = {};
  int memory = kNoMemory;
};

Value Token() { return build::Integer(DType::kBool, 0, NoElements().shape); }

// An access needs the operands of its addresses, which have no values of their own.
void ForEachNeeded(const Node& node, absl::FunctionRef<void(int)> visit) {
  for (const Value& operand : node.operands()) {
    visit(operand->id);
    if (operand->opcode() == Opcode::kAddress) ForEachNeeded(*operand.node(), visit);
  }
}

// Visits the inputs of the node's regions that they write as memory.
void ForEachWritten(const Node& node, absl::FunctionRef<void(int)> visit) {
  for (const Region& region : node.operation().regions) {
    for (const Value& inner : region->nodes()) {
      if (inner->opcode() == Opcode::kStore) visit(inner->operand(1)->operand(0)->id);
      if (inner->opcode() == Opcode::kStartCopy) visit(inner->operand(2)->operand(0)->id);
      ForEachWritten(*inner.node(), [&](int input) { visit(inner->operand(input)->id); });
    }
  }
}

struct Context {
  const KernelCall& call;
  const Grid& grid;
  absl::Span<const int> area_of;
  RoutineWriter& writer;
  std::vector<Touch> touches = {};
};

// Lowers one graph into the writer's current block.
class RegionLowerer {
 public:
  RegionLowerer(Context& context, const Graph& graph, std::vector<Argument> arguments,
                bool is_in_loop)
      : context_(context),
        writer_(context.writer),
        graph_(graph),
        arguments_(std::move(arguments)),
        is_in_loop_(is_in_loop),
        last_use_(graph.size(), -1) {
    for (const Value& value : graph.nodes()) {
      ForEachNeeded(*value.node(), [&](int id) { last_use_[id] = value->id; });
    }
    for (const Graph::Output& output : graph.outputs()) last_use_[output.value->id] = graph.size();
  }

  void Run() {
    for (const Value& node : graph_.nodes()) {
      Value value = Lower(*node.node());
      Release(*node.node());
      if (value && last_use_[node->id] >= 0) writer_.live()[node->id] = std::move(value);
    }
  }

  void RunInto(absl::Span<const Place> places) {
    Run();
    RoutineWriter::Request request;
    for (size_t i = 0; i < places.size(); ++i) {
      request.assignments.push_back({ValueOf(graph_.outputs()[i].value), places[i]});
    }
    writer_.live().clear();
    writer_.Flush(request);
  }

 private:
  int MemoryOf(const Value& node) const {
    return node->opcode() == Opcode::kParameter ? arguments_[node->id].memory : kNoMemory;
  }

  Value ValueOf(const Value& node) {
    const int memory = MemoryOf(node);
    if (memory == kNoMemory) return writer_.live().at(node->id);
    std::vector<Reach> whole;
    for (const Dim& size : node.shape()) whole.push_back({0, size - 1});
    context_.touches.push_back({memory, /*writes=*/false, is_in_loop_, std::move(whole)});
    return writer_.Read({context_.area_of[memory]}, node.type());
  }

  void Release(const Node& node) {
    ForEachNeeded(node, [&](int id) {
      if (last_use_[id] == node.id) writer_.live().erase(id);
    });
  }

  Value Lower(const Node& node) {
    switch (node.opcode()) {
      case Opcode::kParameter:
        return arguments_[node.id].value;
      case Opcode::kProgramId:
        return build::DimValue(context_.grid.axes[node.ints()[0]].step);
      case Opcode::kAddress:
        return {};
      case Opcode::kLoad:
        return Load(writer_, Access(node, 1, /*writes=*/false));
      case Opcode::kStore:
      case Opcode::kStartCopy:
        LowerWrite(node);
        return Token();
      case Opcode::kWait:
        TargetOf(node, 1);
        return Token();
      case Opcode::kCond:
        LowerCond(node);
        return {};
      case Opcode::kWhile:
        LowerWhile(node);
        return {};
      case Opcode::kResult:
        return writer_.Read(results_.at(node.operand(0)->id)[node.ints()[0]], node.type());
      default:
        std::vector<Value> operands;
        for (const Value& operand : node.operands()) operands.push_back(ValueOf(operand));
        return Value(node.operation(), operands);
    }
  }

  Target TargetOf(const Node& access, int operand) {
    const Address address(*access.operand(operand).node());
    const int memory = MemoryOf(address.memory());
    Reference reference = {
        address, absl::StrCat(context_.call.name, ": ", context_.call.memory_names[memory]),
        context_.area_of[memory]};
    for (int axis = 0; axis < address.rank(); ++axis) {
      reference.block_index.push_back(ValueOf(address.block_index(axis)));
      reference.indices.push_back(ValueOf(address.indices(axis)));
    }
    if (const Value mask = MaskOf(access)) reference.mask = ValueOf(mask);
    return Resolve(writer_, context_.grid, reference);
  }

  Target Access(const Node& access, int operand, bool writes) {
    Target target = TargetOf(access, operand);
    context_.touches.push_back(
        {MemoryOf(access.operand(operand)->operand(0)), writes, is_in_loop_, target.reaches});
    return target;
  }

  void LowerWrite(const Node& node) {
    const bool copies = node.opcode() == Opcode::kStartCopy;
    if (copies) TargetOf(node, 3);
    const Value values =
        copies ? Load(writer_, Access(node, 1, /*writes=*/false)) : ValueOf(node.operand(2));
    const Target destination = Access(node, copies ? 2 : 1, /*writes=*/true);
    Release(node);
    Store(writer_, destination, values);
  }

  // Readies the operands of a cond or a while that no trip changes, and returns them all.
  std::vector<Argument> Enter(const Node& node, RoutineWriter::Request request) {
    std::vector<Argument> arguments(node.operands().size() - 1);
    for (int i = 0; i < std::ssize(arguments); ++i) {
      if (IsCarried(node.operation(), i)) continue;
      arguments[i].memory = MemoryOf(node.operand(i));
      if (arguments[i].memory != kNoMemory) continue;
      request.to_settle.push_back(arguments[i].value = ValueOf(node.operand(i)));
    }
    ForEachWritten(node,
                   [&](int i) { request.doomed.insert(context_.area_of[arguments[i].memory]); });
    Release(node);
    writer_.Flush(request);
    return arguments;
  }

  std::vector<Place> NewOutputs(const Node& node) {
    std::vector<Place> places;
    for (const Graph::Output& output : node.operation().regions[0]->outputs()) {
      places.push_back(writer_.NewTemporary(output.value.type().ByteSize()));
    }
    return results_[node.id] = places;
  }

  void LowerCond(const Node& node) {
    const Dim predicate = writer_.SymbolFor(ValueOf(node.operands().back()));
    const std::vector<Argument> arguments = Enter(node, {});
    const std::vector<Place> outputs = NewOutputs(node);
    const auto lower = [&](const Region& region) {
      return writer_.Nested(
          [&] { RegionLowerer(context_, *region, arguments, is_in_loop_).RunInto(outputs); });
    };
    const std::vector<Region>& regions = node.operation().regions;
    writer_.Add({Branch{{predicate - 1}, lower(regions[0]), lower(regions[1])}});
  }

  void LowerWhile(const Node& node) {
    const Graph& body = *node.operation().regions[0];
    const std::vector<Place> state = NewOutputs(node);
    const absl::Span<const Graph::Output> carried = ResultsOf(node.operation());
    RoutineWriter::Request start = {
        .assignments = {{ValueOf(node.operands().back()), state.back()}}};
    for (size_t i = 0; i < carried.size(); ++i) {
      start.assignments.push_back({ValueOf(node.operand(carried[i].replaces)), state[i]});
    }
    std::vector<Argument> arguments = Enter(node, std::move(start));
    Block trip = writer_.Nested([&] {
      for (size_t i = 0; i < carried.size(); ++i) {
        const int input = carried[i].replaces;
        arguments[input].value = writer_.Read(state[i], body.inputs()[input].parameter.type());
      }
      RegionLowerer(context_, body, arguments, /*is_in_loop=*/true).RunInto(state);
    });
    writer_.Add({Loop{state.back(), std::move(trip)}});
  }

  Context& context_;
  RoutineWriter& writer_;
  const Graph& graph_;
  const std::vector<Argument> arguments_;
  const bool is_in_loop_;
  // By node.
  std::vector<int> last_use_;
  absl::flat_hash_map<int, std::vector<Place>> results_;
};

}  // namespace

std::vector<Touch> LowerBody(const KernelCall& call, const Grid& grid,
                             absl::Span<const int> area_of, RoutineWriter& writer) {
  std::vector<Argument> arguments(call.memory_count());
  for (int memory = 0; memory < call.memory_count(); ++memory) arguments[memory].memory = memory;
  arguments.push_back({Token()});
  Context context = {call, grid, area_of, writer};
  RegionLowerer(context, *call.body, std::move(arguments), /*is_in_loop=*/false).Run();
  return std::move(context.touches);
}

}  // namespace rondel::user_kernel
