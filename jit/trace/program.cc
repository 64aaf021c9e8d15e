#include "jit/trace/program.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "jit/trace/evaluate.h"
#include "jit/trace/write_log.h"
#include "runtime/errors.h"

namespace rondel {

// One call's hold on the captured tensors. While it lasts, each state cell has a value in flight.
class Program::Turn {
 public:
  explicit Turn(Program& program) : program_(program), captured_(program.definition_.captured) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  ~Turn() {
    if (state_.empty()) return;
    const TraceLock lock;
    for (State& state : state_) {
      if (succeeded_) state.next->Finish(std::move(state.after));
      state.next->marks.in_flight = false;
    }
    TraceLock::AnnounceLanding();
  }

  absl::Status Take() {
    std::vector<BufferRef> weights;
    for (std::vector<Value> unready; !TryTake(unready, weights); unready.clear()) {
      RD_RETURN_IF_ERROR(Evaluate(unready));
    }
    if (prepared_ != nullptr) return absl::OkStatus();
    RD_ASSIGN_OR_RETURN(prepared_, program_.runner_->Prepare(std::move(weights)));
    const TraceLock lock;
    program_.prepared_ = prepared_;
    return absl::OkStatus();
  }

  absl::Status Run(absl::Span<void* const> arguments, absl::Span<void* const> results,
                   absl::Span<const Binding> symbols) {
    const Runner& runner = *program_.runner_;
    if (state_.empty()) return runner.Run({arguments, results, symbols, prepared_.get()}).status;
    absl::InlinedVector<void*, 32> inputs(arguments.begin(), arguments.end());
    absl::InlinedVector<void*, 32> outputs(results.begin(), results.end());
    for (State& state : state_) {
      const BufferRef& before = state.next->buffer();
      if (state.unshared && runner.WritesInPlace(static_cast<int>(outputs.size()))) {
        state.after = before;
        state.after->MarkOverwritten();
      } else {
        RD_ASSIGN_OR_RETURN(state.after, Buffer::Allocate(before->size()));
      }
      inputs.push_back(before->data());
      outputs.push_back(state.after->data());
    }
    RunResult result = runner.Run({inputs, outputs, symbols, prepared_.get()});
    for (const int output : result.overwritten) {
      result.status = NoteOverwritten(result.status, state_[output - results.size()].next.type());
    }
    succeeded_ = result.status.ok();
    return result.status;
  }

 private:
  struct State {
    // The cell's new value, which has the old buffer until the call succeeds.
    Value next;
    bool unshared;
    BufferRef after = nullptr;
  };

  // Takes all the cells at once, or lists the values that must be evaluated or awaited first.
  // Leaves `prepared_` null, and lists the weights, if they have changed.
  bool TryTake(std::vector<Value>& unready, std::vector<BufferRef>& weights) {
    const TraceLock lock;
    for (const auto* cells : {&captured_.state, &captured_.weights}) {
      for (const std::shared_ptr<Cell>& cell : *cells) {
        const Value& value = cell->value(lock);
        if (value->opcode() != Opcode::kBuffer || value->marks.in_flight) unready.push_back(value);
      }
    }
    if (!unready.empty()) return false;

    prepared_ = program_.prepared_;
    for (size_t i = 0; i < captured_.weights.size() && prepared_ != nullptr; ++i) {
      if (captured_.weights[i]->value(lock)->buffer() != prepared_->weights[i]) prepared_ = nullptr;
    }
    if (prepared_ == nullptr) {
      for (const auto& cell : captured_.weights) weights.push_back(cell->value(lock)->buffer());
    }
    for (const std::shared_ptr<Cell>& cell : captured_.state) {
      const Value& old = cell->value(lock);
      const bool unshared = old.use_count() == 1 && old->buffer().use_count() == 1;
      state_.push_back({Value(cell->type(), old->buffer()), unshared});
      state_.back().next->marks.in_flight = true;
      cell->Exchange(state_.back().next, lock);
    }
    return true;
  }

  Program& program_;
  const Captured& captured_;
  std::shared_ptr<const Prepared> prepared_;
  std::vector<State> state_;
  bool succeeded_ = false;
};

Program::Program(Definition definition, std::unique_ptr<Runner> runner, CompileOptions options)
    : definition_(std::move(definition)), runner_(std::move(runner)), options_(options) {}

absl::StatusOr<Program::Memory> Program::MemoryFor(absl::Span<const Binding> symbols) const {
  Memory memory = {.weights = runner_->DerivedBytes()};
  RD_ASSIGN_OR_RETURN(memory.arena, runner_->ArenaBytes(symbols));
  for (const Graph::Input& input :
       absl::MakeSpan(graph().inputs()).subspan(signature().inputs().size())) {
    RD_ASSIGN_OR_RETURN(const int64_t bytes, BytesOf(input.parameter.type(), symbols));
    memory.weights += bytes;
  }
  for (const Signature::Port& output : signature().outputs()) {
    RD_ASSIGN_OR_RETURN(const int64_t bytes, BytesOf(output.type, symbols));
    memory.outputs += bytes;
  }
  return memory;
}

absl::Status Program::Run(absl::Span<void* const> arguments, absl::Span<void* const> results,
                          absl::Span<const Binding> symbols) {
  Turn turn(*this);
  RD_RETURN_IF_ERROR(turn.Take());
  return turn.Run(arguments, results, symbols);
}

absl::StatusOr<std::vector<Tensor>> Program::Call(Tracer& tracer,
                                                  absl::Span<const Tensor> arguments) {
  if (tracer.recording() != nullptr) return Inline(tracer, arguments);
  std::vector<std::vector<int64_t>> sizes(arguments.size());
  std::vector<ArgumentType> types;
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (const Dim& dim : arguments[i].shape()) {
      RD_ASSIGN_OR_RETURN(sizes[i].emplace_back(), Tracer::ValueOf(dim));
    }
    types.push_back({arguments[i].dtype(), arguments[i].device(), sizes[i]});
  }
  Bindings symbols;
  RD_RETURN_IF_ERROR(signature().Bind(types, symbols));

  std::vector<BufferRef> held;
  std::vector<void*> inputs;
  for (const Tensor& argument : arguments) {
    RD_ASSIGN_OR_RETURN(held.emplace_back(), tracer.Fetch(argument));
    inputs.push_back(held.back()->data());
  }
  std::vector<Tensor> results;
  std::vector<void*> outputs;
  for (const Signature::Port& port : signature().outputs()) {
    RD_ASSIGN_OR_RETURN(const int64_t bytes, BytesOf(port.type, symbols));
    RD_ASSIGN_OR_RETURN(BufferRef buffer, Buffer::Allocate(bytes));
    outputs.push_back(buffer->data());
    TensorType type = port.type;
    for (Dim& dim : type.shape) dim = Evaluate(dim, symbols);
    results.emplace_back(Value(std::move(type), std::move(buffer)), port.device);
  }
  RD_RETURN_IF_ERROR(Run(inputs, outputs, symbols));
  return results;
}

}  // namespace rondel
