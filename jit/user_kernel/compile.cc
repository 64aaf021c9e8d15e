#include "jit/user_kernel/compile.h"

#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "jit/user_kernel/emit.h"
#include "jit/user_kernel/independence.h"
#include "jit/user_kernel/lower_body.h"
#include "runtime/errors.h"

namespace rondel::user_kernel {
namespace {

struct Lowered {
  std::vector<HostDraft::Buffer> buffers;
  // By memory.
  std::vector<int> area_of;
  std::vector<Touch> touches;
  Routine routine;
};

// Each memory is its own owner, or lives in its owner's area.
absl::StatusOr<Lowered> Lower(const KernelCall& call, const Grid& grid,
                              const std::vector<int>& owners, Scheduler schedule) {
  RoutineWriter writer(call.device(), schedule);
  Lowered lowered = {.area_of = std::vector<int>(owners.size())};
  for (int memory = 0; memory < call.memory_count(); ++memory) {
    if (owners[memory] != memory) continue;
    Area area = {Area::Kind::kScratch, call.TypeOf(memory).ByteSize()};
    if (!call.IsScratch(memory)) {
      const int result = call.ResultOf(memory);
      area.kind = result >= 0 ? Area::Kind::kResult : Area::Kind::kConstant;
      area.buffer = static_cast<int>(lowered.buffers.size());
      lowered.buffers.push_back({.operand = memory < call.operand_count ? memory : -1,
                                 .result = result,
                                 .memory = {area.bytes, call.device()},
                                 .is_scattered = true});
    }
    lowered.area_of[memory] = writer.AddArea(std::move(area));
  }
  for (int memory = 0; memory < call.memory_count(); ++memory) {
    lowered.area_of[memory] = lowered.area_of[owners[memory]];
  }
  lowered.touches = LowerBody(call, grid, lowered.area_of, writer);
  RD_ASSIGN_OR_RETURN(lowered.routine, std::move(writer).Finish());
  return lowered;
}

// An input with an aliased output moves into that output's memory where no step could tell. The
// kernel then has no need of the old value, and no copy is made to keep it.
std::vector<int> FindOwners(const Node& kernel, const KernelCall& call, const Grid& grid,
                            const std::vector<Touch>& touches, std::vector<int> owners) {
  for (const Graph::Output& output : call.results()) {
    const int result = output.replaces;
    for (int input = 0; input < call.operand_count && result >= 0; ++input) {
      const bool sizes_grid = std::ranges::count(call.grid, input, &GridAxis::operand) > 0;
      if (kernel.operand(input).node() == kernel.operand(result).node() && !sizes_grid &&
          call.ResultOf(input) < 0 && MayShare(input, result, touches, grid)) {
        owners[input] = result;
      }
    }
  }
  return owners;
}

}  // namespace

absl::StatusOr<HostDraft> Compile(const Node& kernel, Scheduler schedule) {
  const KernelCall call = KernelCall::Of(kernel.operation());
  Grid grid(call);
  std::vector<int> apart(call.memory_count());
  std::iota(apart.begin(), apart.end(), 0);
  RD_ASSIGN_OR_RETURN(Lowered lowered, Lower(call, grid, apart, schedule));
  const std::vector<int> owners = FindOwners(kernel, call, grid, lowered.touches, apart);
  if (owners != apart) {
    RD_ASSIGN_OR_RETURN(lowered, Lower(call, grid, owners, schedule));
  }
  FindParallelAxes(call, lowered.touches, grid);
  Emitted emitted = Emit(call, grid, lowered.area_of, lowered.routine);

  HostDraft draft = {.buffers = std::move(lowered.buffers), .kernel = std::move(emitted.code)};
  draft.step.work = std::move(emitted.work);
  draft.step.device = draft.step.source = call.device();
  draft.step.label =
      absl::StrCat("kernel ", call.name, ": ", call.results()[0].value.type().ToString());
  for (const HostDraft::Buffer& buffer : draft.buffers) {
    draft.step.bytes_moved = draft.step.bytes_moved + buffer.memory.bytes;
  }
  if (emitted.workspace_bytes) {
    draft.buffers.push_back({.memory = {*emitted.workspace_bytes, call.device()}});
  }
  return draft;
}

}  // namespace rondel::user_kernel
