// If, Loop and Scan.

#include "jit/trace/control_flow.h"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "jit/graph/build.h"
#include "jit/onnx/node_import.h"
#include "jit/onnx/structure/bags.h"
#include "jit/onnx/structure/loops.h"
#include "jit/onnx/structure/operators.h"
#include "jit/ops/formulas.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using Result = absl::StatusOr<Items>;

Value True() { return build::Integer(DType::kBool, 1); }

Result RunBranch(NodeImport& n, bool is_then) {
  RD_ASSIGN_OR_RETURN(const auto branch, n.GraphAttribute(is_then ? "then_branch" : "else_branch"));
  return n.RunGraph(branch, {});
}

absl::StatusOr<std::vector<Tensor>> TensorsOfBranch(NodeImport& n, bool is_then) {
  RD_ASSIGN_OR_RETURN(const Items items, RunBranch(n, is_then));
  std::vector<Tensor> tensors;
  for (const Item& item : items) {
    if (!item.is_tensor()) return UnsupportedError("a branch that data picks must give tensors");
    tensors.push_back(item.tensor);
  }
  return tensors;
}

Result MakeCond(NodeImport& n, const Value& predicate) {
  Tracer& tracer = n.importer().tracer();
  RD_ASSIGN_OR_RETURN(auto begun, CondRecording::Begin(tracer, {predicate, Device::kCpu}));
  CondRecording& region = *begun;
  tracer.Push(std::move(begun));
  absl::Cleanup abandon = [&] { tracer.Pop(); };
  RD_ASSIGN_OR_RETURN(const std::vector<Tensor> if_true, TensorsOfBranch(n, true));
  RD_RETURN_IF_ERROR(region.Else(if_true));
  RD_ASSIGN_OR_RETURN(const std::vector<Tensor> if_false, TensorsOfBranch(n, false));
  std::move(abandon).Cancel();
  const std::unique_ptr<Recording> ended = tracer.Pop();
  absl::StatusOr<Effects> effects = region.Finish(tracer, if_false);
  if (!effects.ok()) return UnsupportedError(effects.status().message());
  RD_ASSIGN_OR_RETURN(const std::vector<Tensor> results, Apply(tracer, *std::move(effects)));
  return Items(results.begin(), results.end());
}

Result If(NodeImport& n) {
  Importer& importer = n.importer();
  RD_ASSIGN_OR_RETURN(const Value predicate, ScalarOf(n, n.item(0), DType::kBool, "the condition"));
  if (const std::optional<Dim> known = importer.PeekDim(predicate); known && known->is_constant()) {
    return RunBranch(n, *known != 0);
  }
  const size_t assertions = importer.recording().assertions().size();
  Result both = MakeCond(n, predicate);
  // What a branch needs of the sizes would be asked of every call, even one that takes the other.
  const bool is_free = importer.recording().assertions().size() == assertions;
  if (both.ok() && is_free) return both;
  const std::optional<std::vector<int>> inputs = importer.InputsDeciding(predicate);
  // A flag has few values. Specialising on anything else would compile for most calls.
  const auto is_flag = [&](int index) {
    const InputDef& input = importer.model().inputs[index];
    return !IsFloat(input.dtype) &&
           std::ranges::all_of(input.axes, [](const auto& axis) { return axis.size == 1; });
  };
  if (both.ok() && !(inputs && std::ranges::all_of(*inputs, is_flag))) return both;
  importer.recording().WithdrawAssertions(assertions);
  if (importer.must_stop() || !inputs) return both;
  RD_ASSIGN_OR_RETURN(const int64_t holds, n.InputInt(0));
  return RunBranch(n, holds != 0);
}

Result Loop(NodeImport& n) {
  RD_ASSIGN_OR_RETURN(const NodeImport::Subgraph graph, n.GraphAttribute("body"));
  const auto body = [&](const Value& index, const Items& state) -> absl::StatusOr<Trip> {
    Items arguments = state;
    arguments.insert(arguments.begin(), {index, True()});
    RD_ASSIGN_OR_RETURN(const Items results, n.RunGraph(graph, arguments));
    if (results.empty()) return ValueError("the body gives no condition");
    RD_ASSIGN_OR_RETURN(Value goes_on, ScalarOf(n, results[0], DType::kBool, "the condition"));
    return Trip{std::move(goes_on), Items(results.begin() + 1, results.end())};
  };
  Iteration loop = {.starts = True(), .state = n.ItemsFrom(2), .body = body};
  if (n.has_input(0)) {
    RD_ASSIGN_OR_RETURN(loop.count, ScalarOf(n, n.item(0), DType::kInt64, "the number of trips"));
  }
  if (n.has_input(1)) {
    RD_ASSIGN_OR_RETURN(loop.starts, ScalarOf(n, n.item(1), DType::kBool, "the condition"));
  }
  if (std::optional<Items> bags = ReduceBags(n, graph, loop)) return *std::move(bags);
  return Iterate(n, loop);
}

// How Scan goes through one of its inputs or outputs.
struct Walk {
  int64_t axis;
  bool is_reversed;
};

absl::StatusOr<std::vector<Walk>> WalksOf(NodeImport& n, const char* side, size_t count) {
  const Ints axes = n.IntList(absl::StrCat("scan_", side, "_axes")).value_or(Ints(count));
  const Ints flags = n.IntList(absl::StrCat("scan_", side, "_directions")).value_or(Ints(count));
  if (axes.size() != count || flags.size() != count) {
    return ValueError("each scan ", side, " needs an axis and a direction");
  }
  std::vector<Walk> walks;
  walks.reserve(count);
  for (size_t i = 0; i < count; ++i) walks.push_back({axes[i], flags[i] != 0});
  return walks;
}

Result Scan(NodeImport& n) {
  RD_ASSIGN_OR_RETURN(const NodeImport::Subgraph graph, n.GraphAttribute("body"));
  RD_ASSIGN_OR_RETURN(const std::vector<Value> inputs, n.AllInputs());
  RD_ASSIGN_OR_RETURN(const int64_t scanned_count, n.RequiredInt("num_scan_inputs"));
  if (scanned_count < 1 || scanned_count > n.input_count()) {
    return ValueError("it cannot scan ", scanned_count, " of ", n.input_count(), " inputs");
  }
  const size_t carried = inputs.size() - scanned_count;
  RD_ASSIGN_OR_RETURN(const std::vector<Walk> reads, WalksOf(n, "input", scanned_count));
  Items scanned;
  for (const auto& [axis, is_reversed] : reads) {
    RD_ASSIGN_OR_RETURN(Value x, n.Apply("moveaxis", {inputs[carried + scanned.size()], axis, 0}));
    RD_ASSIGN_OR_RETURN(x, is_reversed ? n.Apply("flip", {x, 0}) : x);
    scanned.emplace_back(x);
    RD_RETURN_IF_ERROR(n.context().RequireEqual(x.dim(0), scanned[0].tensor.dim(0), [] {
      return ValueError("the scanned axes differ in size");
    }));
  }
  const auto body = [&](const Value& index, const Items& state) -> absl::StatusOr<Trip> {
    Items arguments = state;
    for (const Item& x : scanned) {
      arguments.emplace_back(build::Gather(n.importer().Read(x.tensor), index, 0));
    }
    RD_ASSIGN_OR_RETURN(Items results, n.RunGraph(graph, arguments));
    return Trip{True(), std::move(results)};
  };
  Items state = n.ItemsFrom(0);
  state.resize(carried);
  RD_ASSIGN_OR_RETURN(Items results,
                      Iterate(n, {ops::FromDim(scanned[0].tensor.dim(0)), True(), state, body}));
  RD_ASSIGN_OR_RETURN(const std::vector<Walk> writes,
                      WalksOf(n, "output", results.size() - carried));
  for (size_t i = 0; i < writes.size(); ++i) {
    Value y = n.importer().Read(results[carried + i].tensor);
    RD_ASSIGN_OR_RETURN(y, writes[i].is_reversed ? n.Apply("flip", {y, 0}) : y);
    RD_ASSIGN_OR_RETURN(results[carried + i], n.Apply("moveaxis", {y, 0, writes[i].axis}));
  }
  return results;
}

constexpr StructureOperator kOperators[] = {
    {"If", 1, 1, If, "Branches that computed data picks must agree in shape."},
    {"Loop", 1, 0, Loop,
     "If computed data decides the number of trips, the state keeps its shapes and nothing is "
     "stacked."},
    {"Scan", 9, 1, Scan},
};

}  // namespace

absl::Span<const StructureOperator> ControlFlowOperators() { return kOperators; }

}  // namespace rondel::onnx
