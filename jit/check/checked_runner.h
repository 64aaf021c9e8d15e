#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "jit/check/plan.h"
#include "runtime/host_runner.h"
#include "runtime/host_step.h"

namespace rondel::check {

// Runs a step of the kind kCheckedKernel.
absl::StatusOr<std::unique_ptr<HostRunner>> MakeCheckedRunner(const HostStep& step,
                                                              MakeEvaluator make_evaluator);

}  // namespace rondel::check
