#include "jit/schedule/in_place.h"

#include "absl/algorithm/container.h"

namespace rondel {
namespace {

bool OverwritesBehindItself(const DraftStep& draft, const Node& input, int output,
                            const Steps& steps) {
  if (draft.group == nullptr) return false;
  const std::vector<kernel::Pass>& passes = draft.group->plan.passes;
  const auto is_written = [&](const Value& member) {
    return steps.storage_of[member->id] == output && !kernel::IsReduction(member->opcode());
  };
  for (int pass = draft.group->reads.at(&input); pass < std::ssize(passes); ++pass) {
    if (absl::c_any_of(passes[pass].members, is_written)) return true;
  }
  return false;
}

}  // namespace

std::vector<OutputUse> FindInPlaceOutputs(const Graph& graph, const Steps& steps) {
  std::vector<std::vector<int>> users(steps.storages.size());
  for (int step = 0; step < std::ssize(steps.run); ++step) {
    for (const int storage : steps.run[step].storages) users[storage].push_back(step);
  }
  const auto checks = [](const DraftStep& draft) { return !draft.step.work.checks.empty(); };
  const auto first_check = absl::c_find_if(steps.run, checks) - steps.run.begin();
  std::vector<OutputUse> uses(graph.outputs().size());
  for (size_t i = 0; i < uses.size(); ++i) {
    const int input = graph.outputs()[i].replaces;
    if (input < 0 || graph.inputs()[input].is_weight) continue;
    const int output = steps.storage_of_output[i];
    if (steps.storages[input].device != steps.storages[output].device) continue;
    // A copy from the input does nothing when the two are the same memory.
    absl::Span<const int> writers = users[output];
    if (!writers.empty() && steps.run[writers[0]].step.kernel == Step::kCopy &&
        steps.run[writers[0]].storages[0] == input) {
      writers.remove_prefix(1);
    }
    const int first_write = writers.empty() ? static_cast<int>(steps.run.size()) : writers[0];
    // A failed check would leave the input half written, and only to save one buffer. A user's
    // kernel, which has no group, may write a little of a vast input, and takes that risk.
    if (!writers.empty() && checks(steps.run[first_write]) &&
        steps.run[first_write].group != nullptr)
      continue;
    // A GPU's kernels stop after a failed check, but its copies go on.
    const auto copies_regardless = [&](int step) {
      const Step& writer = steps.run[step].step;
      return step > first_check && writer.kernel == Step::kCopy &&
             (IsGpu(writer.device) || IsGpu(writer.source));
    };
    if (absl::c_any_of(writers, copies_regardless)) continue;
    const int last_read = users[input].empty() ? -1 : users[input].back();
    if (last_read < first_write ||
        (last_read == first_write &&
         OverwritesBehindItself(steps.run[first_write], *graph.nodes()[input].node(), output,
                                steps))) {
      uses[i] = {steps.storages[input].location.index, first_write};
    }
  }
  return uses;
}

}  // namespace rondel
