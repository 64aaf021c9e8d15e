#include "jit/interpret/interpreted_runner.h"

#include <algorithm>
#include <utility>

#include "jit/interpret/interpreter.h"

namespace rondel {
namespace {

class InterpretedRunner final : public Runner {
 public:
  explicit InterpretedRunner(Graph graph) : graph_(std::move(graph)) {}

  absl::StatusOr<std::shared_ptr<const Prepared>> Prepare(
      absl::Span<const BufferRef> /*weights*/) const override {
    return std::make_shared<const Prepared>();
  }

  RunResult Run(const Call& call) const override {
    std::vector<const void*> inputs;
    auto argument = call.inputs.begin();
    auto weight = call.weights.begin();
    for (const Graph::Input& input : graph_.inputs()) {
      inputs.push_back(input.is_weight ? (*weight++)->data() : *argument++);
    }
    const absl::StatusOr<std::vector<BufferRef>> results = Interpret(graph_, inputs, call.symbols);
    if (!results.ok()) return {results.status()};
    for (size_t i = 0; i < results->size(); ++i) {
      const Buffer& result = *(*results)[i];
      std::copy_n(result.data(), result.size(), static_cast<std::byte*>(call.outputs[i]));
    }
    return {};
  }

  // No output is written until all are computed.
  bool WritesInPlace(int output) const override { return graph_.outputs()[output].replaces >= 0; }
  int KernelCount() const override { return 0; }
  absl::StatusOr<int64_t> ArenaBytes(absl::Span<const Binding> /*symbols*/) const override {
    return 0;
  }
  int64_t DerivedBytes() const override { return 0; }

 private:
  const Graph graph_;
};

}  // namespace

std::unique_ptr<Runner> MakeInterpretedRunner(Graph graph) {
  return std::make_unique<InterpretedRunner>(std::move(graph));
}

}  // namespace rondel
