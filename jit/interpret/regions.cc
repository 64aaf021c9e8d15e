#include "jit/interpret/regions.h"

#include <algorithm>
#include <string>
#include <utility>

#include "jit/check/machine.h"
#include "jit/interpret/interpreter.h"
#include "runtime/access.h"
#include "runtime/custom_op.h"
#include "runtime/errors.h"
#include "runtime/sync/fork_gate.h"

namespace rondel::interpret {
namespace {

using Buffers = std::vector<BufferRef>;
using Stop = const std::function<absl::Status()>*;

bool IsTrue(const BufferRef& predicate) { return *predicate->data() != std::byte{0}; }

absl::StatusOr<Buffers> RunRegion(const Graph& region, const Buffers& inputs, Stop stop) {
  std::vector<const void*> pointers;
  for (const BufferRef& input : inputs) pointers.push_back(input->data());
  return Interpret(region, pointers, {}, stop);
}

absl::StatusOr<Buffers> RunLoop(const Graph& body, Buffers inputs, bool goes_on, Stop stop) {
  const auto carried = absl::MakeConstSpan(body.outputs()).first(body.outputs().size() - 1);
  while (goes_on) {
    LetForkPass();
    if (stop != nullptr) RD_RETURN_IF_ERROR((*stop)());
    RD_ASSIGN_OR_RETURN(const Buffers outputs, RunRegion(body, inputs, stop));
    for (size_t i = 0; i < carried.size(); ++i) inputs[carried[i].replaces] = outputs[i];
    goes_on = IsTrue(outputs.back());
  }
  Buffers results;
  for (const Graph::Output& output : carried) results.push_back(inputs[output.replaces]);
  return results;
}

absl::StatusOr<Buffers> RunCustom(const Operation& operation, const Buffers& inputs) {
  const std::string access(operation.ints.begin(), operation.ints.end());
  RD_ASSIGN_OR_RETURN(const CustomOp* op, CustomOp::Find(operation.text, access));
  const Graph& declaration = *operation.regions.front();
  Buffers results;
  std::vector<TensorType> types;
  std::vector<void*> buffers;
  size_t input = 0;
  for (const char letter : access) {
    types.push_back(Reads(letter) ? declaration.inputs()[input].parameter.type()
                                  : declaration.outputs()[results.size()].value.type());
    const int64_t bytes = types.back().ByteSize().constant();
    BufferRef buffer = Reads(letter) ? inputs[input++] : nullptr;
    if (Writes(letter)) {
      RD_ASSIGN_OR_RETURN(buffer,
                          buffer ? Buffer::CopyOf(buffer->data(), bytes) : Buffer::Allocate(bytes));
      results.push_back(buffer);
    }
    buffers.push_back(buffer->data());
  }
  RD_RETURN_IF_ERROR(op->Run({types, buffers, {}}));
  return results;
}

absl::StatusOr<check::Evaluator> InterpretStretch(const Graph& stretch) {
  return [stretch](const Call& call) -> absl::Status {
    const std::vector<const void*> inputs(call.inputs.begin(), call.inputs.end());
    RD_ASSIGN_OR_RETURN(const Buffers results, Interpret(stretch, inputs, {}));
    for (size_t i = 0; i < results.size(); ++i) {
      std::copy_n(results[i]->data(), results[i]->size(), static_cast<std::byte*>(call.outputs[i]));
    }
    return absl::OkStatus();
  };
}

absl::StatusOr<Buffers> RunKernel(const Operation& operation, Buffers buffers, Stop stop) {
  RD_ASSIGN_OR_RETURN(const check::Plan plan,
                      check::Plan::Make(KernelCall::Of(operation), InterpretStretch));
  Buffers results;
  for (const auto& [value, operand, device] : plan.call.results()) {
    if (IsOversized(value.shape()))
      return MemoryError("a kernel's result is too large to allocate");
    const int64_t bytes = value.type().ByteSize().constant();
    BufferRef& buffer = operand >= 0 ? buffers[operand] : buffers.emplace_back();
    RD_ASSIGN_OR_RETURN(buffer,
                        buffer ? Buffer::CopyOf(buffer->data(), bytes) : Buffer::Allocate(bytes));
    results.push_back(buffer);
  }
  std::vector<void*> pointers;
  for (const BufferRef& buffer : buffers) pointers.push_back(buffer->data());
  RD_RETURN_IF_ERROR(check::RunKernel(plan, pointers, {.stop = stop}));
  return results;
}

}  // namespace

absl::StatusOr<Buffers> RunRegions(const Operation& operation,
                                   absl::Span<const Array* const> operands, Stop stop) {
  Buffers inputs;
  for (const Array* operand : operands) {
    RD_ASSIGN_OR_RETURN(inputs.emplace_back(), operand->ToBuffer());
  }
  if (operation.opcode == Opcode::kCustom) return RunCustom(operation, inputs);
  if (operation.opcode == Opcode::kKernel) return RunKernel(operation, std::move(inputs), stop);
  const bool holds = IsTrue(inputs.back());
  inputs.pop_back();
  if (operation.opcode == Opcode::kCond) {
    return RunRegion(*operation.regions[holds ? 0 : 1], inputs, stop);
  }
  return RunLoop(*operation.regions.front(), std::move(inputs), holds, stop);
}

}  // namespace rondel::interpret
