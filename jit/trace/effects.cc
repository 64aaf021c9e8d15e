#include "jit/trace/effects.h"

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "jit/trace/evaluate.h"
#include "jit/trace/recording.h"
#include "jit/trace/write_log.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

// Gathers the writes of plain code in a log.
class Transaction final : public Recording {
 public:
  Transaction(WriteLog& log, const Tracer& tracer) : log_(log), tracer_(tracer) {}

  Value Load(const std::shared_ptr<Cell>& cell) override { return cell->CurrentValue(); }
  absl::Status Store(const std::shared_ptr<Cell>& cell, Value value) override {
    // An error in the old value shows again in the new, if that depends on it.
    if (value->may_fail()) Compute(cell->CurrentValue()).IgnoreError();
    log_.Store(cell, std::move(value));
    return absl::OkStatus();
  }

  bool IsGiven(const Value& /*value*/) const override { return true; }
  absl::Status AllowRead(const TensorType& /*type*/, absl::string_view /*place*/) override {
    return absl::OkStatus();
  }
  absl::Status Compute(const Value& value) override {
    return Evaluate({value}, {.stop = tracer_.stop()}).status;
  }
  absl::Status Assert(Assertion assertion) override { return assertion.failure; }

 private:
  WriteLog& log_;
  const Tracer& tracer_;
};

// Lets go of each value, so that a run may overwrite it.
absl::Status MakeWrites(Tracer& tracer, Effects& effects) {
  for (auto& [cell, value] : std::exchange(effects.stores, {})) {
    RD_RETURN_IF_ERROR(tracer.recording()->Store(cell, std::move(value)));
  }
  for (const auto& [tensor, value] : std::exchange(effects.writes, {})) {
    RD_RETURN_IF_ERROR(tracer.Write(tensor, value));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> Apply(Tracer& tracer, Effects effects) {
  for (const auto& [tensor, value] : effects.writes) {
    RD_RETURN_IF_ERROR(Tracer::CheckWritable(tensor));
  }
  std::vector<Value> fallible;
  for (const Tensor& result : effects.results) {
    Value value = result.cell()->CurrentValue();
    if (value->may_fail()) fallible.push_back(std::move(value));
  }
  if (tracer.recording() != nullptr) {
    RD_RETURN_IF_ERROR(MakeWrites(tracer, effects));
    tracer.recording()->ComputeTogether(fallible);
    return std::move(effects.results);
  }
  WriteLog log;
  {
    tracer.Push(std::make_unique<Transaction>(log, tracer));
    const absl::Cleanup pop = [&] { tracer.Pop(); };
    RD_RETURN_IF_ERROR(MakeWrites(tracer, effects));
  }
  if (log.MayFail() || !fallible.empty()) {
    RD_RETURN_IF_ERROR(log.Commit(std::move(fallible), {.stop = tracer.stop()}).status);
  }
  return std::move(effects.results);
}

}  // namespace rondel
