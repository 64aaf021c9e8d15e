#include "jit/graph/node.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

namespace rondel {
namespace {

std::atomic<uint64_t> last_serial;

bool MayFail(const Operation& operation) {
  // Memory for fewer elements than this is as good as certain.
  constexpr int64_t kManyElements = int64_t{1} << 30;
  if (operation.opcode == Opcode::kBuffer) return false;
  if (operation.opcode == Opcode::kCheck || operation.opcode == Opcode::kParameter) return true;
  if (HasRegions(operation.opcode)) return true;
  Dim count = 1;
  for (const Dim& dim : operation.type.shape) {
    const std::optional<int64_t> size = dim.BoundValue();
    if (!size) return true;
    count = count * *size;
  }
  const bool takes_memory = !IsSource(operation.opcode) && !IsView(operation.opcode);
  return (takes_memory && count.constant() >= kManyElements) ||
         !std::ranges::all_of(operation.dims,
                              [](const Dim& dim) { return dim.BoundValue().has_value(); });
}

}  // namespace

const char* NameOf(Opcode opcode) {
  static constexpr auto kNames = std::to_array({
      "parameter",      "buffer",       "constant",      "dim_value",     "iota",
      "uninitialized",  "reshape",      "permute",       "broadcast",     "slice",
      "window",         "strided",      "map",           "check",         "pad",
      "concat",         "gather",       "masked_gather", "scatter",       "reduce",
      "segment_reduce", "scan",         "argsort",       "merge_runs",    "matmul",
      "packed_matmul",  "tiled_matmul", "conv2d",        "winograd_conv", "attention",
      "barrier",        "transfer",     "cond",          "while",         "custom",
      "kernel",         "result",       "program_id",    "address",       "load",
      "store",          "start_copy",   "wait",
  });
  static_assert(kNames.size() == kOpcodeCount);
  return kNames[static_cast<int>(opcode)];
}

Value::Value(Operation operation, absl::Span<const Value> operands)
    : node_(std::make_shared<Node>(std::move(operation), operands, nullptr)) {}

Value::Value(TensorType type, BufferRef buffer)
    : node_(std::make_shared<Node>(Operation{Opcode::kBuffer, std::move(type)},
                                   absl::Span<const Value>(), std::move(buffer))) {}

Node::Node(Operation operation, absl::Span<const Value> operands, BufferRef buffer)
    : operation_(std::move(operation)),
      operands_(operands.begin(), operands.end()),
      buffer_(std::move(buffer)),
      serial_(last_serial.fetch_add(1, std::memory_order_relaxed) + 1),
      oversized_(IsOversized(operation_.type.shape)),
      may_fail_(MayFail(operation_)) {
  for (const Value& operand : operands) {
    oversized_ = oversized_ || operand->oversized_;
    if (operand->may_fail()) may_fail_.store(true, std::memory_order_relaxed);
  }
}

Node::~Node() { ReleaseOperands(); }

uint64_t Node::LastSerial() { return last_serial.load(std::memory_order_relaxed); }

void Node::Finish(BufferRef buffer) {
  marks.was_pending = true;
  operation_.opcode = Opcode::kBuffer;
  buffer_ = std::move(buffer);
  may_fail_.store(false, std::memory_order_relaxed);
  ReleaseOperands();
}

void Node::Renew() {
  serial_ = last_serial.fetch_add(1, std::memory_order_relaxed) + 1;
  marks = {.keepers = marks.keepers};
}

// Takes a long chain apart in a loop, where destructors alone would overflow the stack.
void Node::ReleaseOperands() {
  absl::InlinedVector<Value, 2> doomed = std::exchange(operands_, {});
  while (!doomed.empty()) {
    const Value last = std::move(doomed.back());
    doomed.pop_back();
    if (last.use_count() > 1) continue;
    for (Value& operand : last->operands_) doomed.push_back(std::move(operand));
    last->operands_.clear();
  }
}

}  // namespace rondel
