#include "jit/onnx/compile_model.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "jit/codegen/codegen.h"
#include "jit/onnx/importer.h"
#include "jit/onnx/limits.h"
#include "jit/onnx/literals.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

// Traces that are made only because the last one taught something.
constexpr int kMaxRefinements = 4;
// Traces that are made because a value turned out to decide a shape.
constexpr int kMaxRestarts = 64;

std::vector<Assertion> AssertionsOf(const Guards& guards) {
  std::vector<Assertion> assertions;
  for (const auto& [dim, value] : guards.dims) {
    const absl::Status failure =
        ValueError("the program was specialised for ", dim.ToString(), " = ", value);
    assertions.push_back({dim - value, failure});
    assertions.push_back({value - dim, failure});
  }
  return assertions;
}

class ModelCompiler {
 public:
  ModelCompiler(const Source& source, const Sample* sample)
      : source_(source), model_(source.model), sample_(sample) {}

  absl::StatusOr<Compiled> Run() {
    for (int restart = 0; restart < kMaxRestarts; ++restart) {
      facts_ = source_.inputs.facts;
      RD_RETURN_IF_ERROR(facts_.Learn(AssertionsOf(guards_)).status());
      RD_ASSIGN_OR_RETURN(const std::unique_ptr<Importer> importer, Refine());
      if (!importer->interruption()) return Finish(*importer);
      if (sample_ == nullptr) return Compiled{.reason = importer->interruption()->reason};
      RD_RETURN_IF_ERROR(AddGuards(*importer->interruption()));
    }
    return UnsupportedError("over ", kMaxRestarts, " values decide its shapes");
  }

 private:
  // The last trace, which is whole or interrupted.
  absl::StatusOr<std::unique_ptr<Importer>> Refine() {
    for (int refinement = 0;; ++refinement) {
      auto importer = std::make_unique<Importer>(model_, facts_, source_.options, sample_, guards_);
      absl::Status traced = Trace(*importer);
      if (!traced.ok() && !importer->interruption()) return traced;
      if (refinement == kMaxRefinements) return importer;
      std::vector<Assertion> assertions = AssertionsOf(guards_);
      const std::vector<Assertion>& made = importer->recording().assertions();
      assertions.insert(assertions.end(), made.begin(), made.end());
      RD_ASSIGN_OR_RETURN(const bool has_learned, facts_.Learn(assertions));
      if (!has_learned) return importer;
    }
  }

  absl::Status Trace(Importer& importer) {
    importer.recording().generator = source_.generator;
    Items arguments;
    for (int index = 0; index < std::ssize(model_.inputs); ++index) {
      RD_ASSIGN_OR_RETURN(arguments.emplace_back(), ItemForInput(importer, index));
    }
    RD_ASSIGN_OR_RETURN(const Items results, importer.RunGraph(model_.graph, {}, arguments));
    const std::vector<std::string> names = OutputNames(model_);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].is_tensor()) return UnsupportedError("output '", names[i], "' is no tensor");
      const DType dtype = results[i].tensor.dtype();
      if (const DType declared = model_.output_dtypes[i].value_or(dtype); declared != dtype) {
        return ValueError("output '", names[i], "' is declared as ", NameOf(declared), ", but is ",
                          NameOf(dtype));
      }
      importer.recording().program().AddOutput(names[i], results[i].tensor);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Item> ItemForInput(Importer& importer, int index) {
    if (const auto fixed = guards_.inputs.find(index); fixed != guards_.inputs.end()) {
      return Literal(fixed->second.data(), SampleType(index));
    }
    Shape declared;
    Shape current;
    for (const Dim& dim : source_.inputs.shapes[index]) {
      declared.push_back(facts_.Declared(dim));
      current.push_back(facts_.Current(dim));
    }
    return importer.AddInput(index, declared, current);
  }

  TensorType SampleType(int input) const {
    TensorType type = {model_.inputs[input].dtype, source_.inputs.shapes[input]};
    for (Dim& dim : type.shape) dim = sample_->ValueOf(dim);
    return type;
  }

  absl::Status AddGuards(const Importer::Interruption& interruption) {
    std::vector<Dim> dims = interruption.dims;
    for (const int input : interruption.inputs) {
      const TensorType type = SampleType(input);
      if (ElementCount(type.shape).constant() > kMaxDecidingElements) {
        return UnsupportedError(interruption.reason, ", and '", model_.inputs[input].name,
                                "' has over the limit of ", kMaxDecidingElements, " elements");
      }
      RD_ASSIGN_OR_RETURN(const void* const data, sample_->data(input));
      const auto* const bytes = static_cast<const char*>(data);
      guards_.inputs[input].assign(bytes, bytes + type.ByteSize().constant());
      const Shape& shape = source_.inputs.shapes[input];
      dims.insert(dims.end(), shape.begin(), shape.end());
    }
    for (const Dim& dim : dims) {
      if (!dim.is_constant()) guards_.dims.emplace_back(dim, sample_->ValueOf(dim));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Compiled> Finish(Importer& importer) {
    ProgramRecording& recording = importer.recording().program();
    for (ResultNode& node : ResultOf(model_)) recording.AddNode(std::move(node));
    std::vector<Assertion> assertions = facts_.Assertions();
    for (const std::vector<Assertion>& more :
         {AssertionsOf(guards_), importer.recording().assertions()}) {
      for (const auto& [dim, failure] : more) assertions.push_back({facts_.Current(dim), failure});
    }
    for (Assertion& assertion : assertions) {
      if (ProvablyNonNegative(assertion.non_negative)) continue;
      RD_RETURN_IF_ERROR(recording.Assert(std::move(assertion)));
    }
    RD_ASSIGN_OR_RETURN(std::shared_ptr<TracedProgram> program, recording.Finish(source_.limits));
    if (!source_.generator.empty()) RD_RETURN_IF_ERROR(program->SeedAfresh());
    RD_RETURN_IF_ERROR(program->Prepare());
    return Compiled{.program = std::move(program), .guards = guards_};
  }

  const Source& source_;
  const Model& model_;
  const Sample* const sample_;
  SizeFacts facts_;
  Guards guards_;
};

}  // namespace

absl::StatusOr<Compiled> CompileModel(const Source& source, const Sample* sample) {
  absl::StatusOr<Compiled> compiled;
  RunOnLargeStack([&] { compiled = ModelCompiler(source, sample).Run(); });
  return compiled;
}

std::vector<std::string> OutputNames(const Model& model) {
  std::vector<std::string> names = model.graph.outputs;
  // How often each has been used so far.
  absl::flat_hash_map<std::string, int> uses;
  for (const std::string& name : names) uses[name] = 0;
  for (std::string& name : names) {
    if (uses[name]++ == 0) continue;
    const std::string stem = name;
    for (int suffix = uses[stem]; !uses.try_emplace(name, 1).second; ++suffix) {
      name = absl::StrCat(stem, "_", suffix);
    }
  }
  return names;
}

ResultTree ResultOf(const Model& model) {
  const int64_t count = std::ssize(model.graph.outputs);
  ResultTree tree = {{ResultNode::Kind::kTuple, count}};
  for (int64_t output = 0; output < count; ++output) {
    tree.push_back({ResultNode::Kind::kOutput, output});
  }
  return tree;
}

}  // namespace rondel::onnx
