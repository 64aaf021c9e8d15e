// rondel.h: ops.
#include <new>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "c_api/boundary.h"
#include "c_api/convert.h"
#include "c_api/words.h"
#include "jit/ops/apply.h"
#include "runtime/sync/fork_gate.h"

namespace rondel::c_api {
namespace {

rd_tensor FirstResult(const Scope& scope) {
  return scope.results.empty() ? 0 : scope.results.front().tensor;
}

// The whole cost of an op in a body that repeats itself, so it goes around the usual layers.
// Whatever is amiss is left for them to report.
std::optional<rd_tensor> FollowTape(rd_scope scope, int64_t op, const rd_value* words,
                                    int64_t count) noexcept {
  const ForkHold hold;
  const std::shared_ptr<Scope> opened = FindScope(scope);
  if (opened == nullptr || words == nullptr || count < 0) return std::nullopt;
  const std::lock_guard lock(opened->mutex);
  if (!opened->follower.is_active() || !opened->error.ok()) return std::nullopt;
  try {
    if (!opened->follower.Follow(*opened, op, absl::MakeSpan(words, count))) return std::nullopt;
  } catch (const std::bad_alloc&) {
    return std::nullopt;
  }
  return FirstResult(*opened);
}

absl::Status Record(Scope& scope, int64_t op, absl::Span<const rd_value> words) {
  RD_RETURN_IF_ERROR(scope.CatchUp());
  absl::InlinedVector<Tensor, 4> operands;
  const auto tensor_of = [&](rd_tensor handle) {
    absl::StatusOr<Tensor> tensor = TensorFrom(handle);
    if (tensor.ok() && scope.tape_writer != nullptr) operands.push_back(*tensor);
    return tensor;
  };
  RD_ASSIGN_OR_RETURN(std::vector<Tensor> results, ApplyWords(scope.tracer, op, words, tensor_of));
  // Left out of the scope meanwhile, so that an exception spoils the tape.
  std::unique_ptr<TapeWriter> tape = std::move(scope.tape_writer);
  if (tape == nullptr) {
    scope.AdoptResults(std::move(results));
    return absl::OkStatus();
  }
  scope.AdoptResults(results);
  tape->AddOp(op, words, operands);
  for (size_t i = 0; i < results.size(); ++i) tape->AddResult(scope.results[i].tensor, results[i]);
  scope.tape_writer = std::move(tape);
  return absl::OkStatus();
}

}  // namespace

extern "C" {

RD_API rd_code rd_dtype_promote(int64_t a, int64_t b, int64_t* result, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(result, "result"));
    RD_ASSIGN_OR_RETURN(const DType first, DTypeFrom(a));
    RD_ASSIGN_OR_RETURN(const DType second, DTypeFrom(b));
    RD_ASSIGN_OR_RETURN(const DType promoted, Promote(first, second));
    *result = static_cast<int64_t>(promoted);
    return absl::OkStatus();
  });
}

RD_API int64_t rd_op_find(const char* name) { return name != nullptr ? FindOp(name) : -1; }

RD_API rd_tensor rd_apply(rd_scope scope, int64_t op, const rd_value* words, int64_t word_count) {
  if (const std::optional<rd_tensor> first = FollowTape(scope, op, words, word_count))
    return *first;
  return ValueInScope<rd_tensor, OnTape>(scope, [&](Scope& opened) -> absl::StatusOr<rd_tensor> {
    RD_ASSIGN_OR_RETURN(const auto span, SpanOf(words, word_count, "words"));
    RD_RETURN_IF_ERROR(Record(opened, op, span));
    return FirstResult(opened);
  });
}

}  // extern "C"
}  // namespace rondel::c_api
