#include "jit/pipeline.h"

#include "jit/graph/verify.h"
#include "jit/interpret/interpreted_runner.h"
#include "runtime/counters.h"
#include "runtime/errors.h"

namespace rondel {

absl::StatusOr<std::unique_ptr<Runner>> Compile(const Graph& graph, const CompileOptions&) {
  RD_RETURN_IF_ERROR(Verify(graph));
  Count(Counter::kCompiles);
  return MakeInterpretedRunner(graph);
}

absl::StatusOr<std::string> Disassemble(const Graph&, const CompileOptions&) {
  return UnsupportedError("an interpreted program has no code");
}

}  // namespace rondel
