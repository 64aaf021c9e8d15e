// Checks how a kernel's body uses its memory.
#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "jit/graph/regions.h"
#include "jit/graph/user_kernel.h"
#include "jit/graph/verify.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

constexpr int kNoMemory = -1;

class BodyVerifier {
 public:
  explicit BodyVerifier(const KernelCall& call) : call_(call), uses_(call.memory_count()) {}

  // `memory_of` says which memory each input of the graph is.
  absl::Status Verify(const Graph& graph, std::vector<int> memory_of) {
    memory_of.resize(graph.size(), kNoMemory);
    for (const Value& value : graph.nodes()) {
      const Opcode opcode = value->opcode();
      if (opcode == Opcode::kTransfer || opcode == Opcode::kCustom || opcode == Opcode::kKernel) {
        return InternalError("a kernel's body cannot hold a ", NameOf(opcode),
                             opcode == Opcode::kCustom ? " op" : "");
      }
      if (opcode == Opcode::kProgramId &&
          (value->ints()[0] < 0 || value->ints()[0] >= std::ssize(call_.grid))) {
        return InternalError("the grid has no axis ", value->ints()[0]);
      }
      std::vector<int> passed;
      for (int i = 0; i < std::ssize(value->operands()); ++i) {
        RD_RETURN_IF_ERROR(VerifyOperand(*value.node(), i, memory_of));
        const bool is_carried = IsCarried(value->operation(), i);
        passed.push_back(is_carried ? kNoMemory : memory_of[value->operand(i)->id]);
      }
      for (const Region& region : value->operation().regions) {
        passed.resize(region->inputs().size());
        RD_RETURN_IF_ERROR(VerifyInner(*region, passed));
      }
    }
    return absl::OkStatus();
  }

 private:
  enum class Use : uint8_t { kNone, kData, kSemaphores };

  bool IsConstant(int memory) const {
    return memory < call_.operand_count && call_.ResultOf(memory) < 0;
  }

  absl::Status VerifyValue(const Value& value, absl::Span<const int> memory_of) const {
    if (value->opcode() == Opcode::kAddress) {
      return InternalError("only an access takes an address, so vmap cannot vary one");
    }
    const int memory = memory_of[value->id];
    if (memory == kNoMemory || IsConstant(memory)) return absl::OkStatus();
    return InternalError(call_.memory_names[memory], " changes, so only a load can read it");
  }

  absl::Status VerifyInner(const Graph& region, const std::vector<int>& memory_of) {
    RD_RETURN_IF_ERROR(Verify(region, memory_of));
    std::vector<int> of_nodes = memory_of;
    of_nodes.resize(region.size(), kNoMemory);
    for (const Graph::Output& output : region.outputs()) {
      RD_RETURN_IF_ERROR(VerifyValue(output.value, of_nodes));
    }
    return absl::OkStatus();
  }

  absl::Status VerifyOperand(const Node& user, int i, absl::Span<const int> memory_of) {
    const Value& operand = user.operand(i);
    const Opcode opcode = user.opcode();
    if (opcode == Opcode::kAddress && i == 0) {
      return memory_of[operand->id] != kNoMemory
                 ? absl::OkStatus()
                 : InternalError("an address must start from one of the kernel's inputs");
    }
    const bool is_passed = HasRegions(opcode) && i + 1 < std::ssize(user.operands()) &&
                           !IsCarried(user.operation(), i);
    if (is_passed && memory_of[operand->id] != kNoMemory) return absl::OkStatus();
    if (!IsAccess(opcode) || i == 0 || (i > 1 && opcode != Opcode::kStartCopy)) {
      return VerifyValue(operand, memory_of);
    }
    if (operand->opcode() != Opcode::kAddress) {
      return InternalError("operand ", i, " of a ", NameOf(opcode), " must be an address");
    }
    const int memory = memory_of[operand->operand(0)->id];
    const std::string& name = call_.memory_names[memory];
    if ((opcode == Opcode::kStore || i == 2) && IsConstant(memory)) {
      return InternalError(name, " is written, but is no result");
    }
    const Use use = opcode == Opcode::kWait || i == 3 ? Use::kSemaphores : Use::kData;
    const Use earlier = std::exchange(uses_[memory], use);
    if ((earlier != Use::kNone && earlier != use) ||
        (use == Use::kSemaphores && !call_.IsScratch(memory))) {
      return InternalError(name, " holds data, so it cannot be a semaphore");
    }
    return absl::OkStatus();
  }

  const KernelCall& call_;
  std::vector<Use> uses_;
};

absl::Status VerifyPorts(const KernelCall& call) {
  const Device device = call.device();
  if (call.check && device != Device::kCpu) return InternalError("the checker runs on the cpu");
  for (const Graph::Input& input : call.body->inputs()) {
    if (input.device != device || input.parameter.rank() > kMaxRank) {
      return InternalError("its inputs must be on one device, with up to ", kMaxRank, " axes");
    }
  }
  for (int i = 0; i < std::ssize(call.results()); ++i) {
    const auto& [value, replaces, place] = call.results()[i];
    if (value->id >= call.memory_count() || call.ResultOf(value->id) != i || place != device ||
        replaces != (value->id < call.operand_count ? value->id : -1)) {
      return InternalError("output ", i, " must be an input of its own, and replace any operand");
    }
  }
  if (call.body->inputs().back().parameter.type() != NoElements() ||
      call.body->outputs().back().value.type() != NoElements()) {
    return InternalError("the last input and the last output must be tokens");
  }
  for (const GridAxis& axis : call.grid) {
    if (axis.operand >= 0 && (call.TypeOf(axis.operand) != TensorType{DType::kInt64, {}} ||
                              call.ResultOf(axis.operand) >= 0)) {
      return InternalError("a grid's size must be an int64 scalar that is no result");
    }
  }
  return call.grid.size() <= kMaxRank ? absl::OkStatus()
                                      : InternalError("a grid has up to ", kMaxRank, " axes");
}

}  // namespace

absl::Status VerifyKernelBody(const KernelCall& call) {
  RD_RETURN_IF_ERROR(VerifyPorts(call));
  std::vector<int> memory_of(call.memory_count());
  std::iota(memory_of.begin(), memory_of.end(), 0);
  return BodyVerifier(call).Verify(*call.body, std::move(memory_of));
}

absl::Status VerifyOutsideKernels(const Graph& graph) {
  for (const Value& value : graph.nodes()) {
    if (value->opcode() >= Opcode::kProgramId) {
      return InternalError("only a kernel's body has a ", NameOf(value->opcode()));
    }
    if (value->opcode() == Opcode::kKernel) continue;
    for (const Region& region : value->operation().regions) {
      RD_RETURN_IF_ERROR(VerifyOutsideKernels(*region));
    }
  }
  return absl::OkStatus();
}

}  // namespace rondel
