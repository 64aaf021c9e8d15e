#include "jit/graph/user_kernel.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "jit/graph/regions.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

// The ints are the number of operands, two for each axis, and then any options of the checker.
constexpr size_t kCheckInts = 5;

bool IsFlag(int64_t number) { return number == 0 || number == 1; }

absl::StatusOr<CheckOptions> ParseCheck(absl::Span<const int64_t> ints) {
  if (ints.size() != kCheckInts || !IsFlag(ints[0]) || !IsFlag(ints[1]) || ints[2] < 0 ||
      ints[2] > static_cast<int>(CheckOptions::Uninitialized::kZero) || !IsFlag(ints[3])) {
    return InternalError("the checker's options are not valid");
  }
  return CheckOptions{.races = ints[0] != 0,
                      .copies = static_cast<CheckOptions::Copies>(ints[1]),
                      .uninitialized = static_cast<CheckOptions::Uninitialized>(ints[2]),
                      .skip_floating_point = ints[3] != 0,
                      .seed = ints[4]};
}

}  // namespace

absl::StatusOr<KernelCall> KernelCall::Parse(const Operation& operation) {
  absl::Span<const int64_t> ints = operation.ints;
  if (operation.regions.size() != 1 || operation.regions[0]->outputs().size() < 2) {
    return InternalError("it needs a body that gives a result and a token");
  }
  KernelCall call = {.body = operation.regions[0]};
  if (ints.size() < 1 + 2 * operation.dims.size() || ints[0] < 0 || ints[0] > call.memory_count()) {
    return InternalError("it needs the number of operands, and two ints for each axis");
  }
  call.operand_count = static_cast<int>(ints[0]);
  ints.remove_prefix(1);
  for (const Dim& size : operation.dims) {
    if (!IsFlag(ints[0]) || ints[1] < -1 || ints[1] >= call.operand_count) {
      return InternalError("axis ", call.grid.size(), " of the grid is not valid");
    }
    call.grid.push_back({size, static_cast<int>(ints[1]), ints[0] != 0});
    ints.remove_prefix(2);
  }
  if (!ints.empty()) {
    RD_ASSIGN_OR_RETURN(call.check, ParseCheck(ints));
  }
  const std::vector<std::string> names = absl::StrSplit(operation.text, ' ');
  if (std::ssize(names) != 1 + call.memory_count()) {
    return InternalError("it needs a name, and one for each input but the token");
  }
  call.name = names.front();
  call.memory_names.assign(names.begin() + 1, names.end());
  return call;
}

Operation KernelCall::ToOperation() const {
  Operation operation = {.opcode = Opcode::kKernel,
                         .type = NoElements(),
                         .ints = {operand_count},
                         .text = name,
                         .regions = {body}};
  for (const GridAxis& axis : grid) {
    operation.dims.push_back(axis.size);
    operation.ints.insert(operation.ints.end(), {axis.is_parallel, axis.operand});
  }
  if (check) {
    operation.ints.insert(operation.ints.end(), {check->races, static_cast<int>(check->copies),
                                                 static_cast<int>(check->uninitialized),
                                                 check->skip_floating_point, check->seed});
  }
  for (const std::string& memory : memory_names) absl::StrAppend(&operation.text, " ", memory);
  return operation;
}

int KernelCall::ResultOf(int memory) const {
  const absl::Span<const Graph::Output> outputs = results();
  const auto* found = std::ranges::find_if(
      outputs, [&](const Graph::Output& output) { return output.value->id == memory; });
  return found != outputs.end() ? static_cast<int>(found - outputs.begin()) : -1;
}

Value MaskOf(const Node& access) {
  const Opcode opcode = access.opcode();
  const size_t count = access.operands().size();
  const bool has_mask =
      (opcode == Opcode::kLoad && count == 3) || (opcode == Opcode::kStore && count == 4);
  return has_mask ? access.operands().back() : Value();
}

bool IsCarried(const Operation& operation, int input) {
  return operation.opcode == Opcode::kWhile &&
         std::ranges::count(operation.regions[0]->outputs(), input, &Graph::Output::replaces) > 0;
}

}  // namespace rondel
