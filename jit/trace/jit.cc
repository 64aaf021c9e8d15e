#include "jit/trace/jit.h"

#include <algorithm>
#include <string>
#include <utility>

#include "jit/trace/recording.h"
#include "jit/trace/write_log.h"
#include "runtime/errors.h"

namespace rondel {

// One call. Inside another capture it passes everything on, and so becomes part of that one.
class Jit::Call final : public Recording {
 public:
  Call(std::shared_ptr<Jit> jit, Recording* enclosing, absl::Span<const Tensor> arguments)
      : jit_(std::move(jit)), enclosing_(enclosing) {
    for (const Tensor& argument : arguments) {
      arguments_.push_back(argument.cell()->CurrentValue()->serial());
      devices_.push_back(static_cast<char>(argument.device()));
    }
    std::ranges::sort(arguments_);
  }

  Value Load(const std::shared_ptr<Cell>& cell) override {
    return enclosing_ != nullptr ? enclosing_->Load(cell) : cell->CurrentValue();
  }

  absl::Status Store(const std::shared_ptr<Cell>& cell, Value value) override {
    if (enclosing_ != nullptr) return enclosing_->Store(cell, std::move(value));
    if (cell->id() > last_outer_cell_) {
      StoreNow(*cell, std::move(value));
    } else {
      writes_.Store(cell, std::move(value));
    }
    return absl::OkStatus();
  }

  bool IsGiven(const Value& value) const override {
    if (enclosing_ != nullptr) return enclosing_->IsGiven(value);
    const TraceLock lock;
    return value->serial() <= last_outer_node_ || value->opcode() == Opcode::kBuffer;
  }

  absl::Status AllowRead() const override {
    if (!jit_->options_.fullgraph) return absl::OkStatus();
    return JitError("reading a tensor's value would break the graph, which fullgraph forbids");
  }

  absl::Status Assert(Assertion assertion) override {
    if (enclosing_ != nullptr) return enclosing_->Assert(std::move(assertion));
    return UnboundDimError(assertion.non_negative);
  }

  absl::Status End(absl::Span<const Tensor> survivors) {
    if (enclosing_ != nullptr) return absl::OkStatus();
    std::vector<Value> roots;
    for (const Tensor& tensor : survivors) roots.push_back(tensor.cell()->CurrentValue());
    bool compiled = false;
    const absl::Status status = writes_.Commit(std::move(roots),
                                               {.cache = &jit_->cache_,
                                                .weights_until = last_outer_node_,
                                                .arguments = arguments_,
                                                .variant = devices_},
                                               &compiled);
    ++(compiled ? jit_->stats_.captures : jit_->stats_.replays);
    return status;
  }

  // Plain code would have made each write, or refused it, by now.
  void Abort() {
    if (writes_.MayFail()) writes_.Commit({}, {}).IgnoreError();
  }

 private:
  const std::shared_ptr<Jit> jit_;
  Recording* const enclosing_;
  const uint64_t last_outer_node_ = Node::LastSerial();
  const uint64_t last_outer_cell_ = Cell::LastId();
  std::vector<uint64_t> arguments_;
  std::string devices_;  // One byte for each argument.
  WriteLog writes_;
};

void Jit::Begin(Tracer& tracer, absl::Span<const Tensor> arguments) {
  ++stats_.body_runs;
  tracer.Push(std::make_unique<Call>(shared_from_this(), tracer.recording(), arguments));
}

absl::Status Jit::End(Tracer& tracer, absl::Span<const Tensor> survivors) {
  return static_cast<Call&>(*tracer.Pop()).End(survivors);
}

void Jit::Abort(Tracer& tracer) { static_cast<Call&>(*tracer.Pop()).Abort(); }

}  // namespace rondel
