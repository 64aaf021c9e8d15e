#pragma once

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "jit/trace/cell.h"
#include "jit/trace/evaluate.h"

namespace rondel {

// Writes that are computed together. Those that depend on a check that fails are undone, so a bad
// index never costs a tensor its contents.
class WriteLog {
 public:
  void Store(const std::shared_ptr<Cell>& cell, Value value);

  // Whether some write has yet to pass a check.
  bool MayFail() const;

  // Evaluates `roots` and the written cells.
  Evaluation Commit(std::vector<Value> roots, EvaluateOptions options);

 private:
  struct Write {
    std::shared_ptr<Cell> cell;
    Value before;
  };

  absl::Status Undo(const Evaluation& failure);

  std::vector<Write> writes_;
  absl::flat_hash_map<const Cell*, int> write_of_cell_;
};

// Adds to the error of a failed run that it had changed a tensor by then.
absl::Status NoteOverwritten(const absl::Status& error, const TensorType& type);

}  // namespace rondel
