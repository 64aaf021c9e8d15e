#include "jit/trace/write_log.h"

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "jit/trace/recording.h"
#include "runtime/errors.h"

namespace rondel {

void WriteLog::Store(const std::shared_ptr<Cell>& cell, Value value) {
  const bool is_undoable = MayFail() || value->may_fail();
  const Write write = {cell, StoreNow(*cell, std::move(value))};
  if (cells_.insert(cell.get()).second) first_writes_.push_back(write);
  if (is_undoable) undoable_.push_back(write);
}

Evaluation WriteLog::Commit(std::vector<Value> roots, EvaluateOptions options) {
  const absl::Cleanup forget = [&] { *this = WriteLog(); };
  std::vector<const Node*> held;
  for (const Write& write : first_writes_) {
    roots.push_back(write.cell->CurrentValue());
    held.push_back(write.before.node());
  }
  for (const Write& write : undoable_) held.push_back(write.before.node());
  options.held_for_undo = held;
  Evaluation evaluation = {EvaluateOlderThan(options.weights_until, roots, options.stop)};
  if (evaluation.status.ok()) evaluation = Evaluate(roots, options);
  if (!evaluation.overwritten.empty()) {
    evaluation.status = UndoAll(evaluation);
  } else if (!evaluation.status.ok()) {
    UndoFromFirstFailure(evaluation.status, options);
  }
  return evaluation;
}

void WriteLog::UndoFromFirstFailure(const absl::Status& failure, const EvaluateOptions& options) {
  // Takes them all back, and then makes each again as plain code would.
  std::vector<Value> written(undoable_.size());
  for (size_t i = undoable_.size(); i-- > 0;) {
    written[i] = undoable_[i].cell->Exchange(undoable_[i].before, TraceLock());
  }
  // Nobody is waiting for a run that was stopped.
  if (absl::IsCancelled(failure) || absl::IsDeadlineExceeded(failure)) return;
  for (size_t i = 0; i < undoable_.size(); ++i) {
    if (written[i]->may_fail() && !Evaluate({written[i]}, {.stop = options.stop}).status.ok())
      return;
    undoable_[i].cell->Exchange(written[i], TraceLock());
  }
}

// What is pending may read memory that the run has changed, so no write can stand.
absl::Status WriteLog::UndoAll(const Evaluation& failure) {
  absl::Status error = failure.status;
  const TraceLock lock;
  for (Write& write : first_writes_) {
    if (absl::c_linear_search(failure.overwritten, write.before.node())) {
      error = NoteOverwritten(error, write.cell->type());
    }
    write.cell->Exchange(std::move(write.before), lock);
  }
  return error;
}

}  // namespace rondel
