#include "jit/trace/recording.h"

#include <utility>

#include "runtime/errors.h"

namespace rondel {

Value StoreNow(Cell& cell, Value value) {
  const TraceLock lock;
  value->marks.written_cell = cell.id();
  cell.value(lock)->marks.written_cell = cell.id();
  return cell.Exchange(std::move(value), lock);
}

absl::Status UnboundDimError(const Dim& dim) {
  return JitError(
      "the symbolic dim '", dim.ToString(),
      "' has no value here: it only gets one from a program's arguments, or by binding");
}

}  // namespace rondel
