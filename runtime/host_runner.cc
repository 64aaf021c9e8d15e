#include "runtime/host_runner.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "runtime/custom_op.h"
#include "runtime/errors.h"
#include "runtime/host_step.h"
#include "runtime/sync/fork_gate.h"

namespace rondel {
namespace {

using Buffers = absl::Span<void* const>;

bool IsTrue(const void* predicate) { return *static_cast<const uint8_t*>(predicate) != 0; }

bool HasLoop(const HostStep& step) {
  const auto loops = [](const Step& inner) {
    return inner.host != nullptr && HasLoop(*inner.host);
  };
  return step.kind == HostStep::Kind::kWhile || step.kind == HostStep::Kind::kCheckedKernel ||
         std::ranges::any_of(step.regions, [&](const HostStep::Region& region) {
           return std::ranges::any_of(region.executable.run, loops);
         });
}

class CustomRunner final : public HostRunner {
 public:
  CustomRunner(const HostStep& step, const CustomOp& op) : step_(step), op_(op) {}

  absl::Status Run(Buffers buffers, const Call& call) const override {
    return op_.Run({step_.types, buffers, call.symbols});
  }

 private:
  const HostStep& step_;
  const CustomOp& op_;
};

class RegionRunner final : public HostRunner {
 public:
  RegionRunner(const HostStep& step, std::vector<Region> regions)
      : step_(step), regions_(std::move(regions)), has_loop_(HasLoop(step)) {}

  absl::Status Run(Buffers buffers, const Call& call) const override {
    const bool holds = IsTrue(buffers[step_.predicate]);
    const bool is_loop = step_.kind == HostStep::Kind::kWhile;
    if (is_loop && !holds) return absl::OkStatus();
    const int chosen = holds ? 0 : 1;
    const HostStep::Region& region = step_.regions[chosen];

    const absl::Span<void*> inputs(static_cast<void**>(buffers[step_.pointers]),
                                   region.inputs.size());
    const absl::Span<void*> outputs(inputs.end(), region.outputs.size());
    const auto address_of = [&](int buffer) { return buffers[buffer]; };
    std::ranges::transform(region.inputs, inputs.begin(), address_of);
    std::ranges::transform(region.outputs, outputs.begin(), address_of);
    std::array<void*, kDeviceCount> arenas = {};
    for (const auto& [device, buffer] : step_.arenas) {
      arenas[static_cast<int>(device)] = buffers[buffer];
    }

    Call inner = call;
    inner.inputs = inputs;
    inner.outputs = outputs;
    inner.weights = {};
    inner.prepared = regions_[chosen].prepared.get();
    inner.keep_memory = true;
    inner.host_arguments = inner.host_results = 0;
    inner.step_seconds = {};
    inner.arenas = arenas;
    // Work that is bound to end is left to, as state may have been written by now.
    if (!has_loop_) inner.stop = nullptr;
    return is_loop ? Repeat(buffers, inner, inputs, outputs)
                   : regions_[chosen].runner->Run(inner).status;
  }

  absl::Span<const Region> regions() const override { return regions_; }

 private:
  absl::Status Repeat(Buffers buffers, const Call& call, absl::Span<void*> inputs,
                      absl::Span<void*> outputs) const {
    const HostStep::Region& body = step_.regions.front();
    for (const auto& [input, output, spare] : step_.alternations) outputs[output] = buffers[spare];
    do {
      LetForkPass();
      if (call.stop != nullptr) RD_RETURN_IF_ERROR((*call.stop)());
      RD_RETURN_IF_ERROR(regions_.front().runner->Run(call).status);
      for (const auto& [input, output, spare] : step_.alternations) {
        std::swap(inputs[input], outputs[output]);
      }
    } while (IsTrue(outputs.back()));

    for (const auto& [input, output, spare] : step_.alternations) {
      if (inputs[input] != buffers[spare]) continue;
      const auto& [bytes, device] = body.executable.output_ports[output];
      RD_RETURN_IF_ERROR(CopyMemory(outputs[output], device, inputs[input], device,
                                    Evaluate(bytes, call.symbols)));
    }
    return absl::OkStatus();
  }

  const HostStep& step_;
  const std::vector<Region> regions_;
  const bool has_loop_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HostRunner>> HostRunner::Create(const Step& step,
                                                               MakeRunner make_runner,
                                                               MakeChecker make_checker) {
  if (step.host == nullptr) return ValueError("a step for the host does not say what it does");
  const HostStep& host = *step.host;
  if (host.kind == HostStep::Kind::kCheckedKernel) return make_checker(host);
  if (host.kind == HostStep::Kind::kCustom) {
    RD_ASSIGN_OR_RETURN(const CustomOp* op, CustomOp::Find(host.name, host.access));
    return std::make_unique<CustomRunner>(host, *op);
  }
  std::vector<Region> regions;
  for (const HostStep::Region& region : host.regions) {
    Region& made = regions.emplace_back();
    RD_ASSIGN_OR_RETURN(made.runner, make_runner(region.executable));
    RD_ASSIGN_OR_RETURN(made.prepared, made.runner->Prepare({}));
  }
  return std::make_unique<RegionRunner>(host, std::move(regions));
}

}  // namespace rondel
