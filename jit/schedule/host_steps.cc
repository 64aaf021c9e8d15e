#include "jit/schedule/host_steps.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "jit/graph/regions.h"
#include "jit/graph/user_kernel.h"
#include "jit/schedule/checked_step.h"
#include "jit/schedule/memory_plan.h"
#include "runtime/access.h"
#include "runtime/buffer.h"
#include "runtime/errors.h"
#include "runtime/host_step.h"

namespace rondel {
namespace {

Dim RoundedUp(const Dim& bytes) {
  const Dim padding = Mod(-bytes, Buffer::kAlignment);
  return bytes + (padding.is_constant() ? padding : Buffer::kAlignment - 1);
}

// Raises each device's size to what the slots need there.
void CoverSlots(absl::Span<const ArenaSlot> slots, std::map<Device, Dim>& sizes) {
  std::vector<Dim> ends;
  for (const ArenaSlot& slot : slots) {
    Dim begin = 0;
    for (const int below : slot.rests_on) begin = Envelope(begin, ends[below]);
    ends.push_back(begin + RoundedUp(slot.bytes));
    sizes[slot.device] = Envelope(sizes[slot.device], ends.back());
  }
}

class Drafter {
 public:
  explicit Drafter(const Operation& operation)
      : operation_(operation), results_(ResultsOf(operation)) {}

  absl::StatusOr<HostDraft> Run(BuildRegion build) && {
    if (operation_.opcode == Opcode::kCustom) {
      DraftCustom();
    } else {
      for (const Region& region : operation_.regions) {
        RD_ASSIGN_OR_RETURN(host_.regions.emplace_back().executable, build(*region));
      }
      DraftRegions();
    }
    Step step = {.kernel = Step::kHost};
    step.label = host_.name.empty() ? NameOf(operation_.opcode) : host_.name;
    step.host = std::make_shared<const HostStep>(std::move(host_));
    return HostDraft{std::move(step), std::move(buffers_)};
  }

 private:
  int Add(HostDraft::Buffer buffer) {
    buffers_.push_back(std::move(buffer));
    return static_cast<int>(buffers_.size()) - 1;
  }

  MemoryPort MemoryOf(int result) const {
    return {results_[result].value.type().ByteSize(), results_[result].device};
  }

  void DraftCustom() {
    host_.kind = HostStep::Kind::kCustom;
    host_.name = operation_.text;
    host_.access.assign(operation_.ints.begin(), operation_.ints.end());
    int operands = 0;
    int results = 0;
    for (const char letter : host_.access) {
      HostDraft::Buffer& buffer = buffers_.emplace_back();
      if (Reads(letter)) buffer.operand = operands++;
      if (Writes(letter)) buffer.result = results++;
      if (Writes(letter)) buffer.memory = MemoryOf(buffer.result);
      host_.types.push_back(Writes(letter)
                                ? results_[buffer.result].value.type()
                                : operation_.regions[0]->inputs()[buffer.operand].parameter.type());
    }
  }

  void DraftRegions() {
    const bool is_loop = operation_.opcode == Opcode::kWhile;
    host_.kind = is_loop ? HostStep::Kind::kWhile : HostStep::Kind::kCond;
    std::vector<int> inputs(operation_.regions[0]->inputs().size());
    for (int i = 0; i < std::ssize(inputs); ++i) inputs[i] = Add({.operand = i});
    host_.predicate = Add({.operand = static_cast<int>(inputs.size())});

    std::vector<int> outputs;
    for (int i = 0; i < std::ssize(results_); ++i) {
      const int input = results_[i].replaces;
      const bool in_place = absl::c_all_of(host_.regions, [&](const HostStep::Region& region) {
        return region.executable.outputs[i].in_place_of >= 0;
      });
      if (!in_place && !is_loop) {
        outputs.push_back(Add({.result = i, .memory = MemoryOf(i)}));
        continue;
      }
      const bool is_scattered = absl::c_any_of(operation_.regions, [&](const Region& region) {
        return region->outputs()[i].value->opcode() == Opcode::kScatter;
      });
      buffers_[inputs[input]] = {input, i, MemoryOf(i), is_scattered};
      outputs.push_back(inputs[input]);
      if (!in_place) host_.alternations.push_back({input, i, Add({.memory = MemoryOf(i)})});
    }
    if (is_loop) outputs.push_back(Add({.memory = {SizeOf(DType::kBool)}}));
    const int64_t pointers = std::ssize(inputs) + std::ssize(outputs);
    host_.pointers = Add({.memory = {pointers * int64_t{sizeof(void*)}}});

    // Only one branch runs, so the two share their arenas.
    std::map<Device, Dim> sizes;
    for (HostStep::Region& region : host_.regions) {
      region.inputs = inputs;
      region.outputs = outputs;
      CoverSlots(region.executable.arena, sizes);
    }
    for (const auto& [device, bytes] : sizes) {
      host_.arenas.push_back({device, Add({.memory = {bytes, device}})});
    }
  }

  const Operation& operation_;
  const absl::Span<const Graph::Output> results_;
  HostStep host_;
  std::vector<HostDraft::Buffer> buffers_;
};

}  // namespace

absl::StatusOr<HostDrafts> DraftHostSteps(const Graph& graph, BuildRegion build,
                                          BuildKernel build_kernel) {
  const auto draft = [&](const Node& node) {
    const Operation& operation = node.operation();
    if (operation.opcode != Opcode::kKernel) return Drafter(operation).Run(build);
    return KernelCall::Of(operation).check ? DraftCheckedKernel(operation) : build_kernel(node);
  };
  HostDrafts drafts;
  for (const Value& value : graph.nodes()) {
    if (!HasRegions(value->opcode())) continue;
    RD_ASSIGN_OR_RETURN(drafts[value->id], draft(*value.node()));
  }
  return drafts;
}

}  // namespace rondel
