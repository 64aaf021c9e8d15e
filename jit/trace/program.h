#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "jit/graph/graph.h"
#include "jit/pipeline.h"
#include "jit/trace/captured_cells.h"
#include "jit/trace/tracer.h"
#include "runtime/program/program.h"

namespace rondel {

class ProgramCall;
struct LoadOptions;
struct SavedProgram;

// A program as the full library has it: with its graph, and with captured tensors that are cells.
// So it also runs on tensors, becomes part of captures, and is compiled for other targets.
class TracedProgram final : public Program {
 public:
  // Nothing, for the default; a tensor; or a number, which may be symbolic.
  using Argument = std::variant<std::monostate, Tensor, Number, Dim>;

  // The graph takes and gives what a Program's runner does, and takes the weights last. There is a
  // cell for the state and each weight, and as many names as are known; the others are made up.
  // `text` is what Text gives, if not that of the graph.
  static absl::StatusOr<std::shared_ptr<TracedProgram>> Create(
      Signature signature, Graph graph, CapturedCells::Cells cells, std::vector<std::string> names,
      const CompileOptions& options, std::string text = {}, Limits limits = {});

  // Compiles the saved graph if none of the file's code fits.
  static absl::StatusOr<std::shared_ptr<TracedProgram>> Load(SavedProgram saved,
                                                             const LoadOptions& options);
  // With no targets, for every CPU level.
  absl::Status Save(const std::string& path, absl::Span<const std::string> targets) const;
  // What Save writes.
  absl::StatusOr<SavedProgram> Pack(absl::Span<const std::string> targets) const;

  // With no graph, it is parsed from the definition's text when first needed.
  TracedProgram(const Definition& definition, std::optional<Graph> graph,
                std::unique_ptr<Runner> runner, CapturedCells::Cells cells,
                const CompileOptions& options, Limits limits);

  absl::StatusOr<const Graph*> graph() const;
  const CompileOptions& options() const { return options_; }
  CapturedCells& cells() const { return static_cast<CapturedCells&>(captured()); }
  std::string Text() const override;

  // Runs on tensors; or, inside a capture, records the program's graph there.
  absl::StatusOr<std::vector<Tensor>> Call(Tracer& tracer, absl::Span<const Argument> arguments);
  // Gives a call that is bound a new tensor for each output.
  absl::StatusOr<std::vector<Tensor>> PlaceNewOutputs(ProgramCall& call) const;

  // Tells the call the type of an argument, or its number.
  static absl::Status Describe(ProgramCall& call, int input, const Argument& argument);

 private:
  absl::Status CheckWritable(absl::Span<const Argument> arguments) const;
  absl::StatusOr<std::vector<Tensor>> Run(Tracer& tracer, absl::Span<const Argument> arguments);
  absl::StatusOr<std::vector<Tensor>> Inline(Tracer& tracer,
                                             absl::Span<const Argument> arguments) const;

  const CompileOptions options_;
  mutable std::mutex graph_mutex_;
  mutable std::optional<Graph> graph_;
};

// What Compile makes code for, such as "x86-64-v4".
absl::StatusOr<std::string> TargetOf(const Graph& graph, const CompileOptions& options);

}  // namespace rondel
