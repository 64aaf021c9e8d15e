#include "jit/interpret/interpreter.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "jit/graph/attention.h"
#include "jit/graph/verify.h"
#include "jit/interpret/array.h"
#include "jit/interpret/operations.h"
#include "jit/interpret/regions.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

using interpret::Array;

absl::StatusOr<Operation> BindSymbols(const Operation& operation,
                                      absl::Span<const Binding> symbols) {
  absl::Status status;
  Operation bound = MapDims(operation, [&](const Dim& dim) -> Dim {
    return dim.Evaluate([&](const Atom& symbol) -> int64_t {
      for (const Binding& binding : symbols) {
        if (*binding.symbol == symbol) return binding.value;
      }
      status = InternalError("the symbol ", symbol.name, " has no value");
      return 0;
    });
  });
  RD_RETURN_IF_ERROR(status);
  return bound;
}

absl::Status Compute(const Operation& operation, absl::Span<const Array* const> x, Array& out) {
  switch (operation.opcode) {
    case Opcode::kParameter:
    case Opcode::kBuffer:
      return InternalError("it is not an input of the graph");
    case Opcode::kCond:
    case Opcode::kWhile:
    case Opcode::kCustom:
    case Opcode::kKernel:
    case Opcode::kResult:
    case Opcode::kProgramId:
    case Opcode::kAddress:
    case Opcode::kLoad:
    case Opcode::kStore:
    case Opcode::kStartCopy:
    case Opcode::kWait:
      return InternalError("it is not computed from arrays alone");
    case Opcode::kConstant:
    case Opcode::kDimValue:
    case Opcode::kIota:
    case Opcode::kUninitialized:
      interpret::Source(operation, out);
      break;
    case Opcode::kReshape:
    case Opcode::kBarrier:
    case Opcode::kTransfer:
      interpret::Copy(*x[0], out);
      break;
    case Opcode::kPermute:
    case Opcode::kBroadcast:
    case Opcode::kSlice:
    case Opcode::kWindow:
      interpret::View(operation, *x[0], out);
      break;
    case Opcode::kStrided:
      return interpret::Strided(operation, *x[0], out);
    case Opcode::kMap:
      interpret::Map(operation.scalar_op, x, out);
      break;
    case Opcode::kCheck:
      return interpret::Check(operation, *x[0], *x[1], out);
    case Opcode::kPad:
      interpret::Pad(operation, *x[0], *x[1], out);
      break;
    case Opcode::kConcat:
      interpret::Concat(operation.ints[0], x, out);
      break;
    case Opcode::kGather:
      return interpret::Gather(operation.ints[0], *x[0], *x[1], out);
    case Opcode::kMaskedGather:
      return interpret::MaskedGather(*x[0], *x[1], *x[2], out);
    case Opcode::kScatter:
      return interpret::Scatter(operation, *x[0], *x[1], *x[2], x.size() > 3 ? x[3] : nullptr, out);
    case Opcode::kReduce:
      interpret::Reduce(operation, *x[0], out);
      break;
    case Opcode::kSegmentReduce:
      return interpret::SegmentReduce(operation.scalar_op, *x[0], *x[1], *x[2], out);
    case Opcode::kScan:
      interpret::Scan(operation.scalar_op, *x[0], out);
      break;
    case Opcode::kArgSort:
      interpret::ArgSort(*x[0], out);
      break;
    case Opcode::kMatMul:
      interpret::MatMul(*x[0], *x[1], out);
      break;
    case Opcode::kPackedMatMul:
      interpret::PackedMatMul(*x[0], *x[1], out);
      break;
    case Opcode::kTiledMatMul:
    case Opcode::kMergeRuns:
      return UnsupportedError("only a GPU runs ", NameOf(operation.opcode));
    case Opcode::kWinogradConv:
      return UnsupportedError("only compiled code runs ", NameOf(operation.opcode));
    case Opcode::kConv2d:
      interpret::Conv2d(operation, *x[0], *x[1], out);
      break;
    case Opcode::kAttention:
      interpret::Attention(*x[0], *x[1], *x[2], *x[3], *x[4],
                           x.size() > kVisibleOperand ? x[kVisibleOperand] : nullptr,
                           SoftmaxKindOf(operation), out);
      break;
  }
  return absl::OkStatus();
}

class Interpreter {
 public:
  Interpreter(const Graph& graph, absl::Span<const void* const> inputs,
              absl::Span<const Binding> symbols, const std::function<absl::Status()>* stop)
      : graph_(graph), inputs_(inputs), symbols_(symbols), stop_(stop), values_(graph.size()) {}

  absl::StatusOr<std::vector<BufferRef>> Run() && {
    std::vector<int64_t> uses_left(graph_.size());
    for (const Value& node : graph_.nodes()) {
      for (const Value& operand : node->operands()) ++uses_left[operand->id];
    }
    for (const Graph::Output& output : graph_.outputs()) ++uses_left[output.value->id];

    for (const Value& node : graph_.nodes()) {
      absl::StatusOr<Array> value = Run(*node.node());
      if (absl::IsInternal(value.status())) return BlameNode(*node.node(), value.status());
      RD_ASSIGN_OR_RETURN(values_[node->id], std::move(value));
      for (const Value& operand : node->operands()) {
        if (--uses_left[operand->id] == 0) values_[operand->id] = Array();
      }
    }

    std::vector<BufferRef> outputs;
    for (const Graph::Output& output : graph_.outputs()) {
      RD_ASSIGN_OR_RETURN(outputs.emplace_back(), values_[output.value->id].ToBuffer());
    }
    return outputs;
  }

 private:
  absl::StatusOr<Array> Run(const Node& node) {
    RD_ASSIGN_OR_RETURN(const Operation operation, BindSymbols(node.operation(), symbols_));
    std::vector<const Array*> operands;
    std::vector<TensorType> types;
    for (const Value& operand : node.operands()) {
      operands.push_back(&values_[operand->id]);
      types.push_back(operands.back()->type());
    }
    // With every dim known, the verifier proves that no index that a shape implies is out of range.
    RD_RETURN_IF_ERROR(Verify(operation, types));
    if (node.id < inputs_.size()) return Array(operation.type, inputs_[node.id]);
    if (node.opcode() == Opcode::kResult) {
      return Array(operation.type, results_.at(node.operand(0)->id)[node.ints()[0]]->data());
    }
    RD_ASSIGN_OR_RETURN(Array out, Array::Allocate(operation.type));
    if (HasRegions(node.opcode())) {
      RD_ASSIGN_OR_RETURN(results_[node.id], interpret::RunRegions(operation, operands, stop_));
    } else {
      RD_RETURN_IF_ERROR(Compute(operation, operands, out));
    }
    return out;
  }

  const Graph& graph_;
  const absl::Span<const void* const> inputs_;
  const absl::Span<const Binding> symbols_;
  const std::function<absl::Status()>* const stop_;
  std::vector<Array> values_;
  // Of each node with regions.
  absl::flat_hash_map<int, std::vector<BufferRef>> results_;
};

}  // namespace

absl::StatusOr<std::vector<BufferRef>> Interpret(const Graph& graph,
                                                 absl::Span<const void* const> inputs,
                                                 absl::Span<const Binding> symbols,
                                                 const std::function<absl::Status()>* stop) {
  if (inputs.size() != graph.inputs().size()) {
    return InternalError("the graph takes ", graph.inputs().size(), " inputs, not ", inputs.size());
  }
  return Interpreter(graph, inputs, symbols, stop).Run();
}

}  // namespace rondel
