#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/executable.h"
#include "runtime/runner.h"

namespace rondel {

// Runs one HostStep. Any number of threads may use it at once.
class HostRunner {
 public:
  using MakeRunner = absl::FunctionRef<absl::StatusOr<std::unique_ptr<Runner>>(Executable)>;
  // For a checked kernel, which takes the compiler to run.
  using MakeChecker =
      absl::FunctionRef<absl::StatusOr<std::unique_ptr<HostRunner>>(const HostStep&)>;

  struct Region {
    std::unique_ptr<Runner> runner;
    std::shared_ptr<const Prepared> prepared;
  };

  // The step must outlive it. Fails if a custom op in it is not registered.
  static absl::StatusOr<std::unique_ptr<HostRunner>> Create(const Step& step,
                                                            MakeRunner make_runner,
                                                            MakeChecker make_checker);

  virtual ~HostRunner() = default;

  // `buffers` has the address of each of the step's, for this call. It allocates nothing once the
  // regions have met these sizes. A failure may leave any buffer that the step writes half changed.
  virtual absl::Status Run(absl::Span<void* const> buffers, const Call& call) const = 0;

  virtual absl::Span<const Region> regions() const { return {}; }
};

}  // namespace rondel
