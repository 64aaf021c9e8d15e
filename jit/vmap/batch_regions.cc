// Batches branches and loops. Where the examples disagree on the predicate, a region runs for all
// of them, and each keeps only what it would have computed.
#include <functional>
#include <utility>

#include "absl/algorithm/container.h"
#include "jit/graph/build.h"
#include "jit/graph/regions.h"
#include "jit/vmap/batch.h"

namespace rondel::vmap {
namespace {

using Flags = std::vector<bool>;
using Operands = absl::Span<const Examples>;

Flags FlagsOf(Operands operands) {
  Flags flags;
  for (const Examples& operand : operands) flags.push_back(operand.is_batched);
  return flags;
}

// For each output, whether it depends on one of the flagged inputs.
Flags Reached(const Graph& graph, Flags flags) {
  for (const Value& node : absl::MakeSpan(graph.nodes()).subspan(flags.size())) {
    flags.push_back(absl::c_any_of(node->operands(), [&](const Value& x) { return flags[x->id]; }));
  }
  Flags reached;
  for (const Graph::Output& output : graph.outputs()) reached.push_back(flags[output.value->id]);
  return reached;
}

Value Any(const Value& mask) { return build::Reduce(ScalarOp::kMax, mask, {0}); }

Value Choose(const Value& mask, const Examples& a, const Examples& b, const TensorType& example) {
  const int rank = example.rank();
  return build::Select(Aligned({mask, true}, rank), Aligned(a, rank), Aligned(b, rank));
}

// Whether it could fail, or never end, for an example that would not have entered it.
bool IsRisky(const Graph& region) {
  return absl::c_any_of(region.nodes(), [](const Value& node) {
    return node->opcode() == Opcode::kCheck || HasRegions(node->opcode());
  });
}

// Gives the examples that the mask leaves out the inputs of one that it keeps. The region then does
// nothing that it would not have done anyway, with no mask on any of its nodes.
std::vector<Examples> WithStandIns(std::vector<Examples> inputs, const Value& mask) {
  const Value own = build::Iota(mask.shape());
  const Value last = build::Reduce(ScalarOp::kMax, own * build::Cast(mask, DType::kInt64), {0});
  const Value sources = build::Select(mask, own, last);
  for (Examples& input : inputs) {
    if (input.is_batched) input.value = build::Gather(input.value, sources, 0);
  }
  return inputs;
}

// The inputs of a new region, in place of those of a region for one example.
struct Ports {
  Ports(const Graph& region, const Flags& flags, const Dim& size) : inputs(region.inputs()) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorType& type = region.inputs()[i].parameter.type();
      inputs[i].parameter = build::Parameter(flags[i] ? WithBatch(type, size) : type);
      examples.push_back({inputs[i].parameter, flags[i]});
    }
  }

  // Another input, for a flag of each example.
  Value AddMask(const Dim& size) {
    return inputs.emplace_back(Graph::Input{build::Parameter({DType::kBool, {size}})}).parameter;
  }

  std::vector<Graph::Input> inputs;
  std::vector<Examples> examples;
};

class RegionBatcher {
 public:
  RegionBatcher(const Operation& operation, Operands operands, const Dim& size)
      : regions_(operation.regions),
        results_(ResultsOf(operation)),
        inputs_(operands.begin(), operands.end() - 1),
        predicate_(operands.back()),
        size_(size) {}

  std::vector<Examples> Cond() const {
    const Flags flags = FlagsOf(inputs_);
    if (predicate_.is_batched) {
      const std::vector<Examples> a = Branch(*regions_[0], predicate_.value);
      const std::vector<Examples> b = Branch(*regions_[1], ~predicate_.value);
      std::vector<Examples> chosen;
      chosen.reserve(results_.size());
      for (size_t i = 0; i < results_.size(); ++i) {
        chosen.push_back({Choose(predicate_.value, a[i], b[i], results_[i].value.type()), true});
      }
      return chosen;
    }
    Flags batched = Reached(*regions_[0], flags);
    absl::c_transform(batched, Reached(*regions_[1], flags), batched.begin(), std::logical_or());
    return Flagged(
        build::Cond(Whole(*regions_[0], flags, batched), Whole(*regions_[1], flags, batched),
                    Inputs(flags), predicate_.value),
        batched);
  }

  std::vector<Examples> While() const {
    const Graph& body = *regions_[0];
    Flags flags = FlagsOf(inputs_);
    bool diverges = predicate_.is_batched;
    for (Flags before; before != flags;) {
      before = flags;
      const Flags reached = Reached(body, flags);
      diverges = diverges || reached.back();
      for (size_t i = 0; i < results_.size(); ++i) {
        if (diverges || reached[i]) flags[results_[i].replaces] = true;
      }
    }
    Flags batched;
    for (const Graph::Output& result : results_) batched.push_back(flags[result.replaces]);
    if (diverges) return Flagged(MaskedLoop(flags), batched);
    batched.push_back(false);
    return Flagged(build::While(Whole(body, flags, batched), Inputs(flags), predicate_.value),
                   batched);
  }

 private:
  std::vector<Value> Inputs(const Flags& flags) const {
    std::vector<Value> values;
    values.reserve(inputs_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      values.push_back(flags[i] ? Batched(inputs_[i], size_) : inputs_[i].value);
    }
    return values;
  }

  std::vector<Examples> Flagged(const std::vector<Value>& values, const Flags& batched) const {
    std::vector<Examples> results;
    results.reserve(results_.size());
    for (size_t i = 0; i < results_.size(); ++i) results.push_back({values[i], batched[i]});
    return results;
  }

  // A region that all the examples enter together.
  Graph Whole(const Graph& region, const Flags& flags, const Flags& batched) const {
    Ports ports(region, flags, size_);
    const std::vector<Examples> values = Batch(region, ports.examples, size_);
    std::vector<Graph::Output> outputs = region.outputs();
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].value = batched[i] ? Batched(values[i], size_) : values[i].value;
      if (outputs[i].replaces >= 0 && flags[outputs[i].replaces] != batched[i]) {
        outputs[i].replaces = -1;
      }
    }
    return {std::move(ports.inputs), std::move(outputs)};
  }

  // The branch's outputs, which are right for the examples that the mask keeps.
  std::vector<Examples> Branch(const Graph& region, const Value& mask) const {
    if (!IsRisky(region)) return Batch(region, inputs_, size_);
    const Flags flags = FlagsOf(inputs_);
    Ports taken(region, flags, size_);
    Ports skipped(region, flags, size_);
    skipped.AddMask(size_);
    const std::vector<Examples> values =
        Batch(region, WithStandIns(taken.examples, taken.AddMask(size_)), size_);
    std::vector<Graph::Output> computed;
    std::vector<Graph::Output> unused;
    for (size_t i = 0; i < values.size(); ++i) {
      const Value& value = values[i].value;
      computed.push_back({value, -1, results_[i].device});
      unused.push_back(
          {build::ConstantBits(value.dtype(), 0, value.shape()), -1, results_[i].device});
    }
    std::vector<Value> inputs = Inputs(flags);
    inputs.push_back(mask);
    return Flagged(
        build::Cond({taken.inputs, computed}, {skipped.inputs, unused}, inputs, Any(mask)),
        FlagsOf(values));
  }

  // Goes on until the last example has ended, and carries which of them have not.
  std::vector<Value> MaskedLoop(const Flags& flags) const {
    const Graph& body = *regions_[0];
    Ports ports(body, flags, size_);
    const Value mask = ports.AddMask(size_);
    const std::vector<Examples> values =
        Batch(body, IsRisky(body) ? WithStandIns(ports.examples, mask) : ports.examples, size_);
    std::vector<Graph::Output> outputs(results_.begin(), results_.end());
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].value =
          Choose(mask, values[i], ports.examples[outputs[i].replaces], results_[i].value.type());
    }
    const Value next_mask = mask & values.back().value;
    outputs.push_back({next_mask, static_cast<int>(inputs_.size())});
    outputs.push_back({Any(next_mask)});
    std::vector<Value> inputs = Inputs(flags);
    inputs.push_back(Batched(predicate_, size_));
    return build::While({ports.inputs, outputs}, inputs, Any(inputs.back()));
  }

  const std::vector<Region>& regions_;
  const absl::Span<const Graph::Output> results_;
  const std::vector<Examples> inputs_;
  const Examples predicate_;
  const Dim& size_;
};

}  // namespace

std::vector<Examples> BatchRegions(const Operation& operation, Operands operands, const Dim& size) {
  if (operation.opcode == Opcode::kCustom || operation.opcode == Opcode::kKernel) {
    return ApplyInTurn(operation, operands, size, ResultsOf(operation).front().device);
  }
  const RegionBatcher batcher(operation, operands, size);
  return operation.opcode == Opcode::kCond ? batcher.Cond() : batcher.While();
}

}  // namespace rondel::vmap
