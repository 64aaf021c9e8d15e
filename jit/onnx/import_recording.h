#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "jit/trace/program_recording.h"
#include "runtime/errors.h"

namespace rondel::onnx {

// The capture of `compile`, but it holds assertions back, to learn from them or to withdraw them.
class ImportRecording final : public Recording {
 public:
  explicit ImportRecording(const CompileOptions& options) : program_(options) {}

  ProgramRecording& program() { return program_; }
  const std::vector<Assertion>& assertions() const { return assertions_; }
  void WithdrawAssertions(size_t kept) {
    for (; assertions_.size() > kept; assertions_.pop_back()) {
      asserted_.erase(assertions_.back().non_negative);
    }
  }

  Value Load(const std::shared_ptr<Cell>& cell) override { return program_.Load(Own(cell)); }
  absl::Status Store(const std::shared_ptr<Cell>& cell, Value value) override {
    return program_.Store(Own(cell), std::move(value));
  }
  bool IsGiven(const Value& value) const override { return program_.IsGiven(value); }
  absl::Status AllowRead(const TensorType& /*type*/, absl::string_view /*place*/) override {
    return UnsupportedError("the shape of the result depends on data");
  }
  absl::Status Compute(const Value& value) override { return AllowRead(value.type(), ""); }
  absl::Status Assert(Assertion assertion) override {
    if (!asserted_.insert(assertion.non_negative).second) return absl::OkStatus();
    assertion.failure = ErrorKind{assertion.failure.code()}(
        place, ": ", assertion.failure.message(),
        absl::StrContains(assertion.failure.message(), "broadcast")
            ? " (a dynamic axis never stretches: if one is 1, say so in dims)"
            : "");
    assertions_.push_back(std::move(assertion));
    return absl::OkStatus();
  }

  // The node that is being imported.
  std::string place;
  // Tensors from outside that stand in for the process's generator's, by name.
  std::vector<Tensor> generator;

 private:
  const std::shared_ptr<Cell>& Own(const std::shared_ptr<Cell>& cell) const {
    for (const Tensor& own : generator) {
      if (Tracer::IsGenerator(*cell) && own.cell()->name() == cell->name()) return own.cell();
    }
    return cell;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }

  ProgramRecording program_;
  std::vector<Assertion> assertions_;
  absl::flat_hash_set<Dim> asserted_;
};

}  // namespace rondel::onnx
