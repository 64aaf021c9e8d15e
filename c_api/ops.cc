// rondel.h: ops.
#include <utility>

#include "absl/container/inlined_vector.h"
#include "c_api/boundary.h"
#include "c_api/convert.h"
#include "c_api/words.h"
#include "jit/ops/apply.h"

namespace rondel::c_api {
namespace {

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

RD_API int64_t rd_op_find(const char* name) { return name != nullptr ? FindOp(name) : -1; }

RD_API rd_tensor rd_apply(rd_scope scope, int64_t op, const rd_value* words, int64_t word_count) {
  rd_tensor first = 0;
  OnTape(scope, [&](Scope& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto span, SpanOf(words, word_count, "words"));
    if (!opened.follower.is_active() || !opened.follower.Follow(opened, op, span)) {
      RD_RETURN_IF_ERROR(Record(opened, op, span));
    }
    if (!opened.results.empty()) first = opened.results.front().tensor;
    return absl::OkStatus();
  });
  return first;
}

}  // extern "C"
}  // namespace rondel::c_api
