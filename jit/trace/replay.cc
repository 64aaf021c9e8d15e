#include "jit/trace/replay.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "jit/trace/state_turn.h"
#include "jit/trace/write_log.h"
#include "runtime/errors.h"
#include "runtime/recycler.h"
#include "runtime/sync/fork_gate.h"

namespace rondel {
namespace {

template <typename T>
using Few = absl::InlinedVector<T, 16>;

}  // namespace

class Replay::Execution {
 public:
  explicit Execution(const Replay& replay)
      : replay_(replay), cells_(replay.slots_.size()), old_(replay.slots_.size()) {}

  bool Match(absl::Span<const Tensor> reached) {
    if (reached.size() != replay_.reached_.size()) return false;
    for (size_t i = 0; i < reached.size(); ++i) {
      const View& view = replay_.reached_[i];
      const std::shared_ptr<Cell>*& cell = cells_[view.cell];
      if (cell == nullptr) cell = &reached[i].cell();
      if (*cell != reached[i].cell() || !view.layout.Fits(reached[i])) return false;
    }
    for (size_t slot = 0; slot < cells_.size(); ++slot) {
      if (cells_[slot] == nullptr) cells_[slot] = &replay_.slots_[slot].fixed;
      if (replay_.slots_[slot].write >= 0 && (*cells_[slot])->is_read_only()) return false;
    }
    // Tensors that were apart may be one now, as long as nothing is written.
    if (!replay_.writes()) return true;
    Few<const Cell*> sorted;
    for (const std::shared_ptr<Cell>* cell : cells_) sorted.push_back(cell->get());
    std::ranges::sort(sorted);
    return std::ranges::adjacent_find(sorted) == sorted.end();
  }

  // Fails if a value that is still pending does.
  bool TakeBuffers(const std::function<absl::Status()>* stop) {
    for (std::vector<Value> unready; !TryTakeBuffers(unready); unready.clear()) {
      if (!Evaluate(unready, {.stop = stop}).status.ok()) return false;
    }
    return true;
  }

  // A failure that has changed nothing is left for the body to meet, since only a recording can
  // tell which of its writes stand.
  absl::StatusOr<bool> Run(CachedProgram& program, const std::function<absl::Status()>* stop) {
    Few<BufferRef> weights;
    for (const Source source : replay_.weights_) weights.push_back(BufferOf(source));
    RD_ASSIGN_OR_RETURN(const auto prepared, program.Prepare(weights));
    Few<void*> inputs;
    for (const Source source : replay_.inputs_) inputs.push_back(BufferOf(source)->data());
    Few<void*> outputs;
    for (const Output& output : replay_.outputs_) {
      BufferRef& buffer = new_.emplace_back();
      if (output.in_place_of >= 0 && turn_.states()[output.in_place_of].is_unshared) {
        buffer = turn_.states()[output.in_place_of].before();
        buffer->MarkOverwritten();
      } else {
        RD_ASSIGN_OR_RETURN(buffer, AllocateOutput(output.bytes, output.device));
      }
      outputs.push_back(buffer->data());
    }
    const IfLostToFork end_turn([&] { turn_.End(); });
    RunResult result = program.runner().Run({.inputs = inputs,
                                             .outputs = outputs,
                                             .symbols = replay_.summary_->symbols,
                                             .weights = weights,
                                             .prepared = prepared.get(),
                                             .stop = stop});
    if (result.status.ok()) return true;
    const bool was_stopped =
        absl::IsCancelled(result.status) || absl::IsDeadlineExceeded(result.status);
    if (result.overwritten.empty() && !was_stopped) return false;
    for (const int output : result.overwritten) {
      result.status = NoteOverwritten(result.status,
                                      replay_.writes_[replay_.outputs_[output].in_place_of].type);
    }
    return result.status;
  }

  void Finish(std::vector<Tensor>& results) {
    for (size_t i = 0; i < replay_.writes_.size(); ++i) {
      turn_.states()[i].after = BufferOf(replay_.writes_[i].source);
    }
    turn_.Succeed();
    Few<std::shared_ptr<Cell>> made;
    for (const Content& content : replay_.new_cells_) {
      made.push_back(
          std::make_shared<Cell>(Value(content.type, BufferOf(content.source)), content.device));
    }
    for (const View& view : replay_.results_) {
      const size_t cell = view.cell;
      results.push_back(
          view.layout.On(cell < cells_.size() ? *cells_[cell] : made[cell - cells_.size()]));
    }
  }

 private:
  bool TryTakeBuffers(std::vector<Value>& unready) {
    const TraceLock lock;
    for (size_t i = 0; i < cells_.size(); ++i) {
      const Slot& slot = replay_.slots_[i];
      const Cell& cell = **cells_[i];
      if ((slot.is_read || slot.write >= 0) && !IsReady(cell, lock))
        unready.push_back(cell.value(lock));
    }
    if (!unready.empty()) return false;
    for (size_t i = 0; i < cells_.size(); ++i) {
      const Slot& slot = replay_.slots_[i];
      Cell& cell = **cells_[i];
      if (slot.write >= 0) turn_.Take(cell, replay_.writes_[slot.write].type, lock);
      if (slot.is_read) old_[i] = cell.value(lock)->buffer();
    }
    return true;
  }

  const BufferRef& BufferOf(Source source) const {
    if (source.kind == Source::Kind::kConstant) return replay_.constants_[source.index];
    return (source.kind == Source::Kind::kSlot ? old_ : new_)[source.index];
  }

  const Replay& replay_;
  Few<const std::shared_ptr<Cell>*> cells_;
  // First, so that the others let go of their buffers before the next writer may look.
  StateTurn turn_;
  Few<BufferRef> old_;
  Few<BufferRef> new_;
};

absl::StatusOr<bool> Replay::Run(absl::Span<const Tensor> reached, std::vector<Tensor>& results,
                                 const std::function<absl::Status()>* stop) const {
  const std::shared_ptr<CachedProgram> program = summary_->program.lock();
  Execution execution(*this);
  if (program == nullptr || !execution.Match(reached) || !execution.TakeBuffers(stop)) return false;
  RD_ASSIGN_OR_RETURN(const bool succeeded, execution.Run(*program, stop));
  if (succeeded) execution.Finish(results);
  return succeeded;
}

}  // namespace rondel
