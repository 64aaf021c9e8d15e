#include "jit/trace/control_flow.h"

#include <array>
#include <string>
#include <utility>

#include "jit/graph/build.h"
#include "jit/graph/regions.h"
#include "jit/trace/kernel_recording.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

// As a scalar for the host.
absl::StatusOr<Value> PredicateOf(const char* name, const Value& value, Device device) {
  if (value.dtype() != DType::kBool || ElementCount(value.shape()) != 1) {
    return (value.dtype() != DType::kBool ? TypeError : ValueError)(
        name, ": the predicate must be one bool, not ", value.type().ToString());
  }
  return build::Moved(build::Reshape(value, {}), device, Device::kCpu);
}

// Gives `output` the very shape of `model`. The error is `first`, one type, `second` and the other.
absl::Status Conform(Tracer& tracer, const Graph::Output& model, Graph::Output& output,
                     absl::string_view first, absl::string_view second) {
  // Nothing in a kernel's body has a device.
  if (tracer.kernel() != nullptr) output.device = model.device;
  const auto describe = [&](const Graph::Output& x) {
    const bool shows_device = model.device != output.device;
    return absl::StrCat(x.value.type().ToString(), shows_device ? " on " : "",
                        shows_device ? NameOf(x.device) : "");
  };
  const auto error = [&] {
    return (model.value.dtype() != output.value.dtype() ? TypeError : ValueError)(
        first, describe(model), second, describe(output));
  };
  if (model.value.dtype() != output.value.dtype() || model.device != output.device ||
      model.value.rank() != output.value.rank()) {
    return error();
  }
  for (int axis = 0; axis < model.value.rank(); ++axis) {
    RD_RETURN_IF_ERROR(tracer.RequireEqual(model.value.dim(axis), output.value.dim(axis), error));
  }
  output.value = build::Reshape(output.value, model.value.shape());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<CondRecording>> CondRecording::Begin(Tracer& tracer,
                                                                    const Tensor& predicate) {
  RD_ASSIGN_OR_RETURN(Value value, PredicateOf("cond", tracer.Read(predicate), predicate.device()));
  return std::unique_ptr<CondRecording>(new CondRecording(tracer.recording(), std::move(value)));
}

CondRecording::Branch CondRecording::EndBranch(absl::Span<const Tensor> results) {
  Branch branch;
  for (const Tensor& result : results)
    branch.results.push_back({Read(result), -1, result.device()});
  for (Slot& slot : slots()) branch.slots.push_back(std::exchange(slot.current, slot.placeholder));
  return branch;
}

absl::Status CondRecording::Else(absl::Span<const Tensor> results) {
  if (if_true_) return JitError("cond: the false branch has begun already");
  if_true_ = EndBranch(results);
  return absl::OkStatus();
}

absl::StatusOr<Effects> CondRecording::Finish(Tracer& tracer, absl::Span<const Tensor> results) {
  if (!if_true_) {
    // With no false branch there is nothing for it to give.
    if_true_ = EndBranch(results);
    results = {};
  }
  const Branch& a = *if_true_;
  Branch b = EndBranch(results);
  if (a.results.size() != b.results.size()) {
    return TypeError("cond: the true branch gives ", a.results.size(),
                     " tensors, but the false one ", b.results.size());
  }

  // Values that are the same in both branches share an output, such as a tensor that is both
  // written and returned.
  std::array<std::vector<Graph::Output>, 2> outputs;
  absl::flat_hash_map<std::pair<const Node*, const Node*>, size_t> output_of;
  const auto add = [&](Graph::Output if_true, Graph::Output if_false) {
    const auto [entry, is_new] =
        output_of.try_emplace({if_true.value.node(), if_false.value.node()}, outputs[0].size());
    if (!is_new && if_true.replaces < 0) return entry->second;
    outputs[0].push_back(std::move(if_true));
    outputs[1].push_back(std::move(if_false));
    return outputs[0].size() - 1;
  };
  for (int i = 0; i < std::ssize(slots()); ++i) {
    const Slot& slot = slots()[i];
    const Value& if_true = i < std::ssize(a.slots) ? a.slots[i] : slot.placeholder;
    if (if_true.node() == slot.placeholder.node() && b.slots[i].node() == if_true.node()) continue;
    const Shape& shape = slot.placeholder.shape();
    add({build::Reshape(if_true, shape), i, slot.device},
        {build::Reshape(b.slots[i], shape), i, slot.device});
  }
  std::vector<size_t> chosen;
  for (size_t i = 0; i < a.results.size(); ++i) {
    RD_RETURN_IF_ERROR(Conform(tracer, a.results[i], b.results[i],
                               absl::StrCat("cond: result ", i, " of the true branch is "),
                               ", but that of the false one is "));
    chosen.push_back(add(a.results[i], b.results[i]));
  }

  RD_ASSIGN_OR_RETURN(Closed closed, Close(outputs));
  const std::vector<Value> values = build::Cond(
      std::move(closed.graphs[0]), std::move(closed.graphs[1]), closed.operands, predicate_);
  Effects effects;
  for (const size_t i : chosen) effects.results.emplace_back(values[i], outputs[0][i].device);
  for (size_t i = 0; i < values.size() && outputs[0][i].replaces >= 0; ++i) {
    effects.stores.emplace_back(slots()[outputs[0][i].replaces].cell, values[i]);
  }
  return effects;
}

absl::StatusOr<std::unique_ptr<WhileRecording>> WhileRecording::Begin(
    Tracer& tracer, const Tensor& predicate, absl::Span<const Tensor> state) {
  RD_ASSIGN_OR_RETURN(Value value,
                      PredicateOf("while_loop", tracer.Read(predicate), predicate.device()));
  std::unique_ptr<WhileRecording> loop(new WhileRecording(tracer.recording(), std::move(value)));
  for (const Tensor& tensor : state) {
    // The body would get a copy, and its stores would be lost.
    if (tracer.kernel() != nullptr && tracer.kernel()->IsReference(tensor)) {
      return TypeError("while_loop: the state cannot hold a reference; index it to get a value");
    }
    loop->state_.push_back(loop->AddArgument(tracer.Read(tensor), tensor.type(), tensor.device()));
  }
  return loop;
}

absl::StatusOr<Effects> WhileRecording::Finish(Tracer& tracer, const Tensor& predicate,
                                               absl::Span<const Tensor> next) {
  if (next.size() != state_.size()) {
    return TypeError("while_loop: the state has ", state_.size(), " tensors, but the body gives ",
                     next.size());
  }
  RD_ASSIGN_OR_RETURN(Value goes_on, PredicateOf(name(), Read(predicate), predicate.device()));
  for (size_t i = 0; i < next.size(); ++i) {
    Graph::Output output = {Read(next[i]), -1, next[i].device()};
    RD_RETURN_IF_ERROR(Conform(tracer, {slots()[i].placeholder, -1, slots()[i].device}, output,
                               absl::StrCat("while_loop: tensor ", i, " of the state is "),
                               ", but the body gives "));
    slots()[i].current = output.value;
  }

  // What the body passes on unchanged is not carried.
  std::vector<Graph::Output> outputs;
  for (int i = 0; i < std::ssize(slots()); ++i) {
    const Slot& slot = slots()[i];
    if (!slot.is_written()) continue;
    outputs.push_back({build::Reshape(slot.current, slot.placeholder.shape()), i, slot.device});
  }
  outputs.push_back({std::move(goes_on)});
  RD_ASSIGN_OR_RETURN(Closed closed, Close({outputs}));
  const std::vector<Value> values =
      build::While(std::move(closed.graphs[0]), closed.operands, predicate_);

  Effects effects;
  auto value = values.begin();
  for (const Slot& slot : slots()) {
    const Value& last = slot.is_written() ? *value++ : slot.given;
    if (slot.cell == nullptr) {
      effects.results.emplace_back(last, slot.device);
    } else if (slot.is_written()) {
      effects.stores.emplace_back(slot.cell, last);
    }
  }
  return effects;
}

}  // namespace rondel
