#include "jit/trace/jit_call.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/strip.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

constexpr int64_t kMaxDynamicSize = std::numeric_limits<int32_t>::max();

}  // namespace

JitCall::JitCall(std::shared_ptr<Jit> jit, const Tracer& tracer, absl::Span<const Tensor> arguments)
    : jit_(std::move(jit)),
      tracer_(tracer),
      enclosing_(tracer.recording()),
      arguments_(arguments.begin(), arguments.end()) {
  if (enclosing_ != nullptr) {
    obstacle_ = "it was called inside another capture";
    return;
  }
  absl::flat_hash_map<const Cell*, int> first_with_cell;
  for (const Tensor& argument : arguments) {
    const auto first = first_with_cell.try_emplace(argument.cell().get(), devices_.size()).first;
    summary_->arguments.push_back({Tensor::Layout(argument), first->second});
    argument_serials_.push_back(argument.cell()->CurrentValue()->serial());
    devices_.push_back(static_cast<char>(argument.device()));
  }
}

absl::StatusOr<Tensor> JitCall::MakeAxisDynamic(const Tensor& argument, int64_t axis,
                                                const std::string& name) {
  if (axis < -argument.rank() || axis >= argument.rank()) {
    return ValueError("jit: the dynamic axis ", axis, " ('", name, "') is out of range for ",
                      argument.type().ToString());
  }
  const int place = static_cast<int>(axis < 0 ? axis + argument.rank() : axis);
  const std::optional<int64_t> size = argument.dim(place).BoundValue();
  if (enclosing_ != nullptr || !size || *size > kMaxDynamicSize) return argument;

  dynamic_names_.push_back(name);
  const Dim symbol = Dim::Symbol(name, 0, kMaxDynamicSize);
  Tensor view = argument.WithSymbolicAxis(place, Dim::BoundSymbol(*symbol.AsSymbol(), *size));
  // The buffer itself must have the symbolic type, or its size would be part of the recording.
  RD_RETURN_IF_ERROR(Evaluate({view.cell()->CurrentValue()}, {.stop = tracer_.stop()}).status);
  const uint64_t serial = view.cell()->Retype(view.base_type());
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (arguments_[i].cell() != view.cell()) continue;
    argument_serials_[i] = serial;
    Tensor::Layout& layout = summary_->arguments[i].layout;
    if (layout.Fits(argument)) layout = Tensor::Layout(view);
  }
  return view;
}

Dim JitCall::WithoutDynamicAxes(const Dim& dim) const {
  return dim.Substitute([&](const Atom& symbol) -> std::optional<Dim> {
    absl::string_view name = symbol.name;
    while (!absl::c_linear_search(dynamic_names_, name)) {
      if (!absl::ConsumeSuffix(&name, Tensor::kDerivedSuffix)) return std::nullopt;
    }
    return symbol.bound_value;
  });
}

Tensor JitCall::Settle(const Tensor& tensor) const {
  Tensor plain = tensor.WithDims([&](const Dim& dim) { return WithoutDynamicAxes(dim); });
  plain.cell()->Retype(plain.base_type());
  return plain;
}

void JitCall::Pin(const Cell& cell, Value value) {
  if (value) {
    pinned_[&cell] = std::move(value);
  } else {
    pinned_.erase(&cell);
  }
}

Value JitCall::Load(const std::shared_ptr<Cell>& cell) {
  if (enclosing_ != nullptr) return enclosing_->Load(cell);
  if (!IsOuter(*cell)) return LoadInner(*cell);
  const auto pinned = pinned_.find(cell.get());
  Value value = pinned != pinned_.end() ? pinned->second : cell->CurrentValue();
  const auto [touch, is_new] =
      touches_.try_emplace(cell, Replay::Touch{value->serial(), value->serial()});
  const bool is_newer_than_call = is_new && value->serial() > last_outer_node_ &&
                                  !absl::c_linear_search(argument_serials_, value->serial());
  if (is_newer_than_call || touch->second.last != value->serial())
    obstacle_ = "a tensor that it read changed while it ran";
  return value;
}

Value JitCall::LoadInner(const Cell& cell) {
  const auto written = inner_writes_.find(cell.id());
  const TraceLock lock;
  if (cell.exchange_count(lock) != (written != inner_writes_.end() ? written->second : 0)) {
    obstacle_ = "one of its tensors was written elsewhere while it ran";
  }
  return cell.value(lock);
}

absl::Status JitCall::Store(const std::shared_ptr<Cell>& cell, Value value) {
  if (enclosing_ != nullptr) return enclosing_->Store(cell, std::move(value));
  if (IsOuter(*cell)) {
    Replay::Touch& touch = touches_[cell];
    touch.last = value->serial();
    touch.is_written = true;
    writes_.Store(cell, std::move(value));
  } else {
    ++inner_writes_[cell->id()];
    StoreNow(*cell, std::move(value));
  }
  return absl::OkStatus();
}

bool JitCall::IsGiven(const Value& value) const {
  if (enclosing_ != nullptr) return enclosing_->IsGiven(value);
  const TraceLock lock;
  return value->serial() <= last_outer_node_ || value->opcode() == Opcode::kBuffer;
}

absl::Status JitCall::AllowRead(const TensorType& type, absl::string_view place) {
  const std::string read = absl::StrCat("the body reads the value of a ", type.ToString(),
                                        " tensor", place.empty() ? "" : " at ", place);
  if (jit_->options().fullgraph)
    return JitError(read, ", which would break the graph; fullgraph forbids that");
  jit_->NoteBreak(read);
  obstacle_ = "it reads a tensor's value";
  return absl::OkStatus();
}

absl::Status JitCall::Compute(const Value& value) {
  if (writes_.empty() && IsGiven(value)) return Evaluate({value}, {.stop = tracer_.stop()}).status;
  // The writes so far come first, as in plain code.
  std::vector<Value> roots = std::exchange(region_results_, {});
  std::erase_if(roots, [](const Value& result) { return result.use_count() == 1; });
  roots.push_back(value);
  return writes_.Commit(std::move(roots), OptionsFor(jit_->break_cache())).status;
}

void JitCall::ComputeTogether(absl::Span<const Value> values) {
  if (enclosing_ != nullptr) return enclosing_->ComputeTogether(values);
  region_results_.insert(region_results_.end(), values.begin(), values.end());
}

absl::Status JitCall::Assert(Assertion assertion) {
  if (enclosing_ != nullptr) return enclosing_->Assert(std::move(assertion));
  return UnboundDimError(assertion.non_negative);
}

EvaluateOptions JitCall::OptionsFor(ProgramCache& cache) {
  return {.cache = &cache,
          .weights_until = last_outer_node_,
          .arguments = argument_serials_,
          .variant = devices_,
          .stop = tracer_.stop()};
}

absl::Status JitCall::End(absl::Span<const Tensor> results, absl::Span<const Tensor> kept) {
  if (enclosing_ != nullptr) return absl::OkStatus();
  region_results_.clear();
  if (!kept.empty()) obstacle_ = "a tensor that it makes outlives it without being a result";
  std::vector<Value> roots;
  for (const Tensor& tensor : results) {
    roots.push_back(Load(tensor.cell()));
    if (!IsOuter(*tensor.cell())) touches_[tensor.cell()].last = roots.back()->serial();
  }
  for (const Tensor& tensor : kept) roots.push_back(tensor.cell()->CurrentValue());
  EvaluateOptions options = OptionsFor(jit_->cache());
  options.keeps_new_buffers = obstacle_ == nullptr;
  evaluation_ = writes_.Commit(std::move(roots), options);
  Summarize(results);
  jit_->NoteCall(summary_, evaluation_);
  for (const Tensor& argument : arguments_) {
    if (has_dynamic_axes()) argument.cell()->Retype(argument.base_type());
  }
  return evaluation_.status;
}

void JitCall::Summarize(absl::Span<const Tensor> results) {
  summary_->program = evaluation_.program;
  summary_->symbols = evaluation_.symbols;
  absl::flat_hash_map<uint64_t, int> place_of;
  for (int i = 0; i < std::ssize(evaluation_.leaves); ++i)
    place_of[evaluation_.leaves[i].serial] = i;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const auto found = place_of.find(argument_serials_[i]);
    if (found != place_of.end()) summary_->arguments[i].input = found->second;
  }
  place_of.clear();
  for (int i = 0; i < std::ssize(evaluation_.outputs); ++i) place_of[evaluation_.outputs[i]] = i;
  for (const Tensor& result : results) {
    const auto found = place_of.find(touches_.at(result.cell()).last);
    if (found != place_of.end()) summary_->results.push_back(found->second);
  }
}

// Plain code would have made each write, or refused it, by now.
void JitCall::Abort() {
  region_results_.clear();
  if (writes_.MayFail()) writes_.Commit({}, {.stop = tracer_.stop()}).status.IgnoreError();
}

absl::StatusOr<std::shared_ptr<const Replay>> JitCall::MakeReplay(
    absl::Span<const Tensor> reached, absl::Span<const Tensor> results) const {
  if (obstacle_ != nullptr) return JitError(obstacle_);
  for (const Tensor& tensor : reached) {
    if (!IsOuter(*tensor.cell())) return JitError("it uses a tensor that was made while it ran");
  }
  return Replay::Create({summary_, evaluation_, touches_, last_outer_cell_}, reached, results);
}

}  // namespace rondel
