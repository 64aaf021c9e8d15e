#include "jit/check/checked_runner.h"

#include <algorithm>
#include <utility>

#include "jit/check/machine.h"
#include "jit/text/parse.h"
#include "runtime/errors.h"

namespace rondel::check {
namespace {

class CheckedRunner final : public HostRunner {
 public:
  explicit CheckedRunner(Plan plan) : plan_(std::move(plan)) {}

  absl::Status Run(absl::Span<void* const> buffers, const Call& call) const override {
    return RunKernel(plan_, buffers, call);
  }

 private:
  const Plan plan_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HostRunner>> MakeCheckedRunner(const HostStep& step,
                                                              MakeEvaluator make_evaluator) {
  RD_ASSIGN_OR_RETURN(const Graph graph, ParseGraph(step.name));
  const auto kernel = std::ranges::find(graph.nodes(), Opcode::kKernel,
                                        [](const Value& value) { return value->opcode(); });
  if (kernel == graph.nodes().end()) return InternalError("a checked step holds no kernel");
  RD_ASSIGN_OR_RETURN(Plan plan,
                      Plan::Make(KernelCall::Of((*kernel)->operation()), make_evaluator));
  return std::make_unique<CheckedRunner>(std::move(plan));
}

}  // namespace rondel::check
