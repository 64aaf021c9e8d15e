#include "jit/schedule/checked_step.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "jit/graph/build.h"
#include "jit/graph/regions.h"
#include "jit/graph/user_kernel.h"
#include "runtime/errors.h"
#include "runtime/host_step.h"

namespace rondel {
namespace {

Graph GraphOf(const Operation& operation, const KernelCall& call) {
  std::vector<Value> operands;
  std::vector<Graph::Input> inputs;
  inputs.reserve(call.operand_count);
  for (int i = 0; i < call.operand_count; ++i) {
    inputs.push_back({operands.emplace_back(build::Parameter(call.TypeOf(i)))});
  }
  return {std::move(inputs), {{build::Results(operation, operands).front()}}};
}

}  // namespace

absl::StatusOr<HostDraft> DraftCheckedKernel(const Operation& operation) {
  RD_ASSIGN_OR_RETURN(const KernelCall call, KernelCall::Parse(operation));
  HostDraft draft = {.step = {.kernel = Step::kHost}};
  for (int i = 0; i < call.operand_count; ++i) draft.buffers.push_back({.operand = i});
  for (int i = 0; i < std::ssize(call.results()); ++i) {
    const auto& [value, operand, device] = call.results()[i];
    HostDraft::Buffer& buffer =
        operand >= 0 ? draft.buffers[operand] : draft.buffers.emplace_back();
    buffer = {operand, i, {value.type().ByteSize(), device}, /*is_scattered=*/operand >= 0};
  }
  draft.step.label = absl::StrCat(call.name, ", checked");
  draft.step.host = std::make_shared<const HostStep>(HostStep{
      .kind = HostStep::Kind::kCheckedKernel, .name = GraphOf(operation, call).ToString()});
  return draft;
}

}  // namespace rondel
