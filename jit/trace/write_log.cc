#include "jit/trace/write_log.h"

#include "absl/algorithm/container.h"
#include "jit/trace/recording.h"
#include "runtime/errors.h"

namespace rondel {

void WriteLog::Store(const std::shared_ptr<Cell>& cell, Value value) {
  Value old = StoreNow(*cell, std::move(value));
  const auto [entry, is_new] = write_of_cell_.try_emplace(cell.get(), writes_.size());
  if (is_new) {
    writes_.push_back({cell, std::move(old)});
    return;
  }
  // A read has committed the earlier write, which therefore stands.
  const TraceLock lock;
  if (old->opcode() == Opcode::kBuffer) writes_[entry->second].before = std::move(old);
}

bool WriteLog::MayFail() const {
  return absl::c_any_of(writes_,
                        [](const Write& write) { return write.cell->CurrentValue()->may_fail(); });
}

Evaluation WriteLog::Commit(std::vector<Value> roots, EvaluateOptions options) {
  std::vector<const Node*> held;
  for (const Write& write : writes_) {
    roots.push_back(write.cell->CurrentValue());
    held.push_back(write.before.node());
  }
  options.held_for_undo = held;
  Evaluation evaluation = {EvaluateOlderThan(options.weights_until, roots)};
  if (evaluation.status.ok()) evaluation = Evaluate(roots, options);
  if (!evaluation.status.ok()) evaluation.status = Undo(evaluation);
  return evaluation;
}

absl::Status WriteLog::Undo(const Evaluation& failure) {
  absl::Status error = failure.status;
  const TraceLock lock;
  for (Write& write : writes_) {
    const Value& current = write.cell->value(lock);
    if (current->opcode() == Opcode::kBuffer) continue;
    const bool overwritten = absl::c_linear_search(failure.overwritten, write.before.node());
    if (overwritten) error = NoteOverwritten(error, write.cell->type());
    // Any other write stays pending, as in plain code, unless what it reads may have changed.
    if (current->may_fail() || !failure.overwritten.empty()) {
      write.cell->Exchange(std::move(write.before), lock);
    }
  }
  return error;
}

absl::Status NoteOverwritten(const absl::Status& error, const TensorType& type) {
  return ErrorKind{error.code()}(error.message(), "; the failed run had already written to the ",
                                 type.ToString(), " state tensor");
}

}  // namespace rondel
