#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/program/program.h"

namespace rondel {

// Programs that stand in for one whose shapes depend on the values of its inputs. Each is compiled
// when a call first needs it, and they share their weights. Thread-safe.
class ProgramFamily {
 public:
  struct Member {
    std::shared_ptr<Program> program;
    // Which of the family's inputs it takes. It has the values of the others built in.
    std::vector<int> inputs;
  };

  // Gives an input's elements in host memory, which stay there until Select returns.
  using Data = absl::FunctionRef<absl::StatusOr<const void*>(int input)>;

  virtual ~ProgramFamily() = default;

  // Has the family's inputs and weights, and the names of its outputs. It is not for running.
  virtual Program& outline() const = 0;
  // Why one program would not do.
  virtual const std::string& reason() const = 0;

  // The one for a call whose arguments the outline has accepted, with these symbols.
  virtual absl::StatusOr<std::shared_ptr<const Member>> Select(absl::Span<const Binding> symbols,
                                                               Data data) = 0;
  virtual void FreeIntermediates() = 0;
};

}  // namespace rondel
