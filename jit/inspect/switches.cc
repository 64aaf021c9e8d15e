#include "jit/inspect/switches.h"

#include <cstdlib>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "jit/graph/build.h"
#include "runtime/errors.h"
#include "runtime/inspect/verify_plan.h"

namespace rondel {
namespace {

using Build = absl::FunctionRef<absl::StatusOr<Executable>(const Graph&)>;

bool MayFuse(Opcode opcode) {
  switch (opcode) {
    case Opcode::kMap:
    case Opcode::kPad:
    case Opcode::kConcat:
    case Opcode::kGather:
    case Opcode::kReduce:
    case Opcode::kSegmentReduce:
    case Opcode::kMatMul:
    case Opcode::kPackedMatMul:
    case Opcode::kTiledMatMul:
    case Opcode::kWinogradConv:
      return true;
    default:
      return false;
  }
}

void ReuseNothing(Executable& executable) {
  std::map<Device, int> top;
  for (int i = 0; i < std::ssize(executable.arena); ++i) {
    ArenaSlot& slot = executable.arena[i];
    slot.rests_on.clear();
    if (const auto below = top.find(slot.device); below != top.end()) {
      slot.rests_on.push_back(below->second);
    }
    top[slot.device] = i;
  }
  for (OutputUse& use : executable.outputs) use = {};
}

// Sets every bit of each slot just before its first use, which is NaN in every float dtype. So a
// step that reads what no step of this call wrote cannot find the right values by luck.
class Poisoner {
 public:
  Poisoner(Executable& executable, Build build) : executable_(executable), build_(build) {}

  absl::Status Run() && {
    std::vector<Step> steps;
    std::vector<int> new_number;
    std::vector<bool> is_poisoned(executable_.arena.size());
    for (Step& step : executable_.run) {
      for (const Location location : step.buffers) {
        if (location.kind != Location::Kind::kArena || is_poisoned[location.index]) continue;
        is_poisoned[location.index] = true;
        RD_ASSIGN_OR_RETURN(steps.emplace_back(), Fill(location));
      }
      new_number.push_back(static_cast<int>(steps.size()));
      steps.push_back(std::move(step));
    }
    new_number.push_back(static_cast<int>(steps.size()));
    for (OutputUse& use : executable_.outputs) use.first_write = new_number[use.first_write];
    executable_.run = std::move(steps);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Step> Fill(Location location) {
    const ArenaSlot& slot = executable_.arena[location.index];
    if (!fills_.contains(slot.device)) {
      RD_ASSIGN_OR_RETURN(fills_[slot.device], AddKernel(slot.device));
    }
    Step step = fills_[slot.device];
    step.buffers = {location};
    Workload& work = step.work;
    const auto resize = [&](Dim& dim) { dim = dim.Substitute(*bytes_.AsSymbol(), slot.bytes); };
    for (Dim& scalar : work.scalars) resize(scalar);
    for (Dim* dim : {&work.tiles, &work.tile_cost, &work.scratch_bytes, &step.bytes_moved}) {
      resize(*dim);
    }
    work.ops = 0;
    return step;
  }

  absl::StatusOr<Step> AddKernel(Device device) {
    const Value ones = build::ConstantBits(DType::kUInt8, 0xFF, {bytes_});
    RD_ASSIGN_OR_RETURN(Executable filler, build_(Graph({}, {{.value = ones, .device = device}})));
    if (filler.run.size() != 1 || filler.run[0].buffers.size() != 1) {
      return InternalError("filling memory took ", filler.run.size(), " steps");
    }
    Step& step = filler.run[0];
    executable_.code.push_back(filler.code[step.kernel]);
    executable_.digests.push_back(filler.digests[step.kernel]);
    step.kernel = static_cast<int>(executable_.code.size()) - 1;
    step.label = "poison";
    return std::move(step);
  }

  Executable& executable_;
  const Build build_;
  const Dim bytes_ = Dim::Symbol("poisoned bytes", 0, kMaxElements);
  std::map<Device, Step> fills_;
};

bool VerifiesEveryPlan() {
  static const bool verifies = absl::NullSafeStringView(secure_getenv("RONDEL_VERIFY")) == "1";
  return verifies;
}

}  // namespace

absl::StatusOr<Switches> Switches::FromBits(int64_t bits) {
  if (bits < 0 || bits > 15) return ValueError("compile: ", bits, " is no sum of switches");
  return Switches{(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0, (bits & 8) != 0};
}

Graph SeparateOps(const Graph& graph) {
  return graph.Rewrite([](const Node& node, absl::Span<const Value> operands) {
    if (node.opcode() == Opcode::kBarrier && operands[0]->opcode() == Opcode::kBarrier) {
      return operands[0];
    }
    const Value value(node.operation(), operands);
    return MayFuse(node.opcode()) ? build::Barrier(value) : value;
  });
}

absl::Status ApplySwitches(const Switches& switches, Executable& executable, Build build) {
  if (switches.no_planning) ReuseNothing(executable);
  if (switches.verify || VerifiesEveryPlan()) RD_RETURN_IF_ERROR(VerifyPlan(executable));
  return switches.poison ? Poisoner(executable, build).Run() : absl::OkStatus();
}

}  // namespace rondel
