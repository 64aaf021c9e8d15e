#include "jit/schedule/steps.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "jit/schedule/describe.h"

namespace rondel {
namespace {

using Kind = Location::Kind;

class StepWriter {
 public:
  StepWriter(const Graph& graph, const std::vector<Group>& groups, const kernel::Context& context,
             const HostDrafts& hosts)
      : graph_(graph), groups_(groups), context_(context), hosts_(hosts), last_use_(graph.size()) {
    steps_.storage_of.assign(graph.size(), -1);
    steps_.storage_of_output.resize(graph.outputs().size());
    for (const Group& group : groups) {
      for (const auto& [source, pass] : group.reads) last_use_[source->id] = &group;
      const Node& head = group.plan.head();
      if (head.opcode() == Opcode::kScatter) last_use_[head.operand(0)->id] = &group;
    }
    for (const Graph::Output& output : graph.outputs()) last_use_[output.value->id] = nullptr;
  }

  Steps Run() && {
    int arguments = 0;
    int weights = 0;
    for (const Graph::Input& input : graph_.inputs()) {
      const Location location = input.is_weight ? Location{Kind::kWeight, weights++}
                                                : Location{Kind::kInput, arguments++};
      steps_.storage_of[input.parameter->id] =
          NewStorage(location, input.parameter.type(), input.device);
    }
    // An input that is an output too is copied before anything can overwrite it.
    PlaceOutputs([](const Graph::Output& output) { return IsInput(output); });
    for (const Group& group : groups_) Write(group);
    // State gets the memory that a value was computed in, so that it can be written in place.
    PlaceOutputs(
        [](const Graph::Output& output) { return !IsInput(output) && output.replaces >= 0; });
    PlaceOutputs(
        [](const Graph::Output& output) { return !IsInput(output) && output.replaces < 0; });
    return std::move(steps_);
  }

 private:
  static bool IsInput(const Graph::Output& output) {
    return output.value->opcode() == Opcode::kParameter;
  }

  int NewStorage(Location location, const TensorType& type, Device device) {
    steps_.storages.push_back({location, type.ByteSize(), device});
    return static_cast<int>(steps_.storages.size()) - 1;
  }

  DraftStep Copy(int from, int to) const {
    DraftStep copy = {{}, {from, to}};
    copy.step.work.scalars = {steps_.storages[from].bytes};
    copy.step.bytes_moved = steps_.storages[from].bytes * 2;
    copy.step.source = steps_.storages[from].device;
    copy.step.device = steps_.storages[to].device;
    copy.step.writes = {false, true};
    copy.step.label =
        copy.step.source == copy.step.device
            ? "copy"
            : absl::StrCat("copy ", NameOf(copy.step.source), " to ", NameOf(copy.step.device));
    return copy;
  }

  void PlaceOutputs(absl::FunctionRef<bool(const Graph::Output&)> is_chosen) {
    for (int i = 0; i < std::ssize(graph_.outputs()); ++i) {
      const Graph::Output& output = graph_.outputs()[i];
      if (!is_chosen(output)) continue;
      const int computed = steps_.storage_of[output.value->id];
      if (steps_.storages[computed].location.kind == Kind::kArena) {
        steps_.storages[computed].location = {Kind::kOutput, i};
        steps_.storage_of_output[i] = computed;
      } else {
        steps_.storage_of_output[i] =
            NewStorage({Kind::kOutput, i}, output.value.type(), output.device);
        steps_.run.push_back(Copy(computed, steps_.storage_of_output[i]));
      }
    }
  }

  void Write(const Group& group) {
    std::vector<DraftStep>& phase = group.is_prepared ? steps_.prepare : steps_.run;
    const Kind kind = group.is_prepared ? Kind::kDerived : Kind::kArena;
    const Node& head = group.plan.head();
    if (HasRegions(head.opcode())) return WriteHostStep(group);
    if (head.opcode() == Opcode::kScatter) {
      StartFromBase(group, kind, phase);
    } else {
      for (const kernel::Pass& pass : group.plan.passes) {
        for (const Value& member : pass.members) {
          if (!context_.residences[member->id].is_stored) continue;
          steps_.storage_of[member->id] = NewStorage({kind}, member.type(), group.plan.device);
        }
      }
    }
    if (head.opcode() == Opcode::kUninitialized || ElementCount(group.plan.outer).Bounds().max == 0)
      return;

    if (head.opcode() == Opcode::kTransfer) {
      phase.push_back(Copy(steps_.storage_of[head.operand(0)->id], steps_.storage_of[head.id]));
      return;
    }
    kernel::Source source = kernel::Write(group.plan, context_);
    DraftStep& draft = phase.emplace_back(DraftStep{{}, {}, &group});
    draft.step.kernel = NumberOf(std::move(source.code));
    draft.step.work = std::move(source.work);
    draft.step.device = draft.step.source = group.plan.device;
    draft.step.label = LabelOf(group.plan, context_.residences);
    draft.step.bytes_moved = BytesMoved(group.plan, source.buffers, context_.residences);
    for (const Node* buffer : source.buffers) {
      draft.storages.push_back(steps_.storage_of[buffer->id]);
      draft.step.writes.push_back(!group.reads.contains(buffer));
    }
  }

  // A scatter takes over its base's memory if nothing will read the base again.
  void StartFromBase(const Group& group, Kind kind, std::vector<DraftStep>& phase) {
    const Node& scatter = group.plan.head();
    const Node& base = *scatter.operand(0).node();
    const int old = steps_.storage_of[base.id];
    int& storage = steps_.storage_of[scatter.id];
    if (steps_.storages[old].location.kind == kind && last_use_[base.id] == &group &&
        !group.reads.contains(&base)) {
      storage = old;
      return;
    }
    storage = NewStorage({kind}, scatter.type(), group.plan.device);
    phase.push_back(Copy(old, storage));
    phase.back().step.is_fallback = true;
  }

  void WriteHostStep(const Group& group) {
    const HostDraft& host = hosts_.at(group.plan.head().id);
    DraftStep draft = {host.step, {}};
    if (host.kernel) draft.step.kernel = NumberOf(*host.kernel);
    absl::flat_hash_map<int64_t, int> storage_of_result;
    for (const HostDraft::Buffer& buffer : host.buffers) {
      draft.storages.push_back(StorageOf(buffer, host, group));
      draft.step.writes.push_back(buffer.result >= 0 || buffer.operand < 0);
      storage_of_result[buffer.result] = draft.storages.back();
    }
    // Simplifying has left at most one node for each result.
    for (const Value& result : absl::MakeSpan(group.plan.passes.front().members).subspan(1)) {
      steps_.storage_of[result->id] = storage_of_result.at(result->ints()[0]);
    }
    steps_.run.push_back(std::move(draft));
  }

  // As a scatter does, a result that starts out as an operand takes over its memory if it can.
  int StorageOf(const HostDraft::Buffer& buffer, const HostDraft& host, const Group& group) {
    const absl::Span<const Value> operands = group.plan.head().operands();
    const Node* operand = buffer.operand >= 0 ? operands[buffer.operand].node() : nullptr;
    const int old = operand != nullptr ? steps_.storage_of[operand->id] : -1;
    const auto takes_operand = [&](const HostDraft::Buffer& other) {
      return other.operand >= 0 && operands[other.operand].node() == operand;
    };
    if (operand != nullptr &&
        (buffer.result < 0 ||
         (steps_.storages[old].location.kind == Kind::kArena && last_use_[operand->id] == &group &&
          std::ranges::count_if(host.buffers, takes_operand) == 1))) {
      return old;
    }
    const int storage = static_cast<int>(steps_.storages.size());
    steps_.storages.push_back({{Kind::kArena}, buffer.memory.bytes, buffer.memory.device});
    if (operand != nullptr) {
      steps_.run.emplace_back(Copy(old, storage)).step.is_fallback = buffer.is_scattered;
    }
    return storage;
  }

  int NumberOf(loop::Kernel kernel) {
    std::vector<int>& alike = kernels_by_hash_[absl::HashOf(kernel.instructions)];
    for (const int number : alike) {
      if (steps_.kernels[number] == kernel) return number;
    }
    alike.push_back(static_cast<int>(steps_.kernels.size()));
    steps_.kernels.push_back(std::move(kernel));
    return alike.back();
  }

  const Graph& graph_;
  const std::vector<Group>& groups_;
  const kernel::Context& context_;
  const HostDrafts& hosts_;
  // By node. Null for an output.
  std::vector<const Group*> last_use_;
  absl::flat_hash_map<size_t, std::vector<int>> kernels_by_hash_;
  Steps steps_;
};

}  // namespace

Steps WriteSteps(const Graph& graph, const std::vector<Group>& groups,
                 const kernel::Context& context, const HostDrafts& hosts) {
  return StepWriter(graph, groups, context, hosts).Run();
}

}  // namespace rondel
