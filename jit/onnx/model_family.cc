#include "jit/onnx/model_family.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "jit/graph/build.h"
#include "jit/onnx/limits.h"
#include "runtime/errors.h"
#include "runtime/sync/waiting.h"

namespace rondel::onnx {
namespace {

absl::StatusOr<std::shared_ptr<TracedProgram>> OutlineOf(const Source& source) {
  const Model& model = source.model;
  std::vector<Signature::Port> input_ports;
  std::vector<Graph::Input> inputs;
  for (const InputDef& input : model.inputs) {
    TensorType type = {input.dtype, source.inputs.shapes[inputs.size()]};
    for (Dim& dim : type.shape) dim = source.inputs.facts.Declared(dim);
    input_ports.push_back({input.name, type});
    inputs.push_back({build::Parameter(type)});
  }
  CapturedCells::Cells cells;
  std::vector<std::string> names;
  absl::flat_hash_set<std::string> taken;
  for (const Tensor& weight : model.weights) {
    const std::string& name = cells.emplace_back(weight.cell())->name();
    names.push_back(taken.insert(name).second ? name : "");
    inputs.push_back({build::Parameter(weight.type()), /*is_weight=*/true});
  }
  std::vector<Signature::Port> output_ports;
  std::vector<Graph::Output> outputs;
  for (std::string& name : OutputNames(model)) {
    const DType dtype = model.output_dtypes[outputs.size()].value_or(DType::kFloat32);
    outputs.push_back({build::Integer(dtype, 0, {0})});
    output_ports.push_back({std::move(name), outputs.back().value.type()});
  }
  RD_ASSIGN_OR_RETURN(Signature signature,
                      Signature::Create(input_ports, output_ports, {}, ResultOf(model)));
  return TracedProgram::Create(std::move(signature), {std::move(inputs), std::move(outputs)},
                               std::move(cells), std::move(names), {.interpret = true}, {},
                               source.limits);
}

class ModelFamily final : public ProgramFamily {
 public:
  ModelFamily(Source source, std::shared_ptr<TracedProgram> outline, std::string reason)
      : source_(std::move(source)), outline_(std::move(outline)), reason_(std::move(reason)) {}

  Program& outline() const override { return *outline_; }
  const std::string& reason() const override { return reason_; }

  absl::StatusOr<std::shared_ptr<const Member>> Select(absl::Span<const Binding> symbols,
                                                       Data data) override {
    // Reading an input may run anything, so no lock is held meanwhile. A compile that needs one
    // more input gives up, and starts again once that has been read.
    absl::flat_hash_map<int, const void*> read;
    std::optional<int> wanted;
    const auto recall = [&](int input) -> absl::StatusOr<const void*> {
      if (const auto found = read.find(input); found != read.end()) return found->second;
      wanted = input;
      return CancelledError("input ", input, " has not been read");
    };
    for (;;) {
      auto member = FindOrAdd({symbols, recall});
      if (!wanted) return member;
      RD_ASSIGN_OR_RETURN(read[*wanted], data(*wanted));
      wanted.reset();
    }
  }

  void FreeIntermediates() override {
    const Entries entries = Snapshot();
    for (const auto& entry : *entries) entry->member.program->FreeIntermediates();
  }

 private:
  struct Entry {
    Member member;
    Guards guards;
    mutable std::atomic<uint64_t> last_use = 0;
  };
  using List = std::vector<std::shared_ptr<const Entry>>;
  using Entries = std::shared_ptr<const List>;

  static absl::StatusOr<bool> Serves(const Guards& guards, const Sample& sample) {
    for (const auto& [dim, value] : guards.dims) {
      if (sample.ValueOf(dim) != value) return false;
    }
    for (const auto& [input, bytes] : guards.inputs) {
      RD_ASSIGN_OR_RETURN(const void* const given, sample.data(input));
      if (!bytes.empty() && std::memcmp(given, bytes.data(), bytes.size()) != 0) return false;
    }
    return true;
  }

  absl::StatusOr<std::shared_ptr<const Member>> FindOrAdd(const Sample& sample) {
    for (;;) {
      const Entries entries = Snapshot();
      for (const std::shared_ptr<const Entry>& entry : *entries) {
        RD_ASSIGN_OR_RETURN(const bool serves, Serves(entry->guards, sample));
        if (!serves) continue;
        entry->last_use.store(++clock_, std::memory_order_relaxed);
        return std::shared_ptr<const Member>(entry, &entry->member);
      }
      // A burst of equal calls compiles once, and calls that find a member do not wait for that.
      Passage passage(compiling_);
      RD_RETURN_IF_ERROR(passage.Enter(/*stop=*/nullptr));
      if (Snapshot() == entries) return Add(sample, *entries);
    }
  }

  Entries Snapshot() const {
    const std::lock_guard lock(entries_mutex_);
    return entries_;
  }

  absl::StatusOr<std::shared_ptr<const Member>> Add(const Sample& sample, List list) {
    RD_ASSIGN_OR_RETURN(Compiled compiled, CompileModel(source_, &sample));
    const auto entry = std::make_shared<Entry>();
    entry->member.program = std::move(compiled.program);
    entry->guards = std::move(compiled.guards);
    entry->last_use = ++clock_;
    for (int input = 0; input < std::ssize(source_.model.inputs); ++input) {
      if (!entry->guards.inputs.contains(input)) entry->member.inputs.push_back(input);
    }
    if (list.size() == kMaxSpecializations) {
      list.erase(std::ranges::min_element(list, {}, [](auto& x) { return x->last_use.load(); }));
    }
    list.push_back(entry);
    Entries entries = std::make_shared<const List>(std::move(list));
    const std::lock_guard lock(entries_mutex_);
    entries_.swap(entries);
    return std::shared_ptr<const Member>(entry, &entry->member);
  }

  const Source source_;
  const std::shared_ptr<TracedProgram> outline_;
  const std::string reason_;
  Turnstile compiling_;
  mutable std::mutex entries_mutex_;
  Entries entries_ = std::make_shared<const List>();
  std::atomic<uint64_t> clock_ = 0;
};

}  // namespace

absl::StatusOr<std::shared_ptr<ProgramFamily>> MakeFamily(Source source, std::string reason) {
  RD_ASSIGN_OR_RETURN(std::shared_ptr<TracedProgram> outline, OutlineOf(source));
  return std::make_shared<ModelFamily>(std::move(source), std::move(outline), std::move(reason));
}

}  // namespace rondel::onnx
