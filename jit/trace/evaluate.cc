#include "jit/trace/evaluate.h"

#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "jit/graph/devices.h"
#include "jit/pipeline.h"
#include "jit/trace/pending.h"
#include "jit/trace/promotion.h"
#include "runtime/errors.h"
#include "runtime/signature.h"
#include "runtime/sync/claims.h"
#include "runtime/sync/fork_gate.h"

namespace rondel {
namespace {

CompileOptions compile_options;

ProgramCache& PlainCache() {
  static auto* const cache = new ProgramCache(1024);
  return *cache;
}

// One evaluation. It is planned under the trace lock, and compiled and run outside it; meanwhile
// its outputs are in flight, and other threads that need them wait.
class Flight {
 public:
  Flight(absl::Span<const Value> roots, const EvaluateOptions& options)
      : options_(options), cache_(options.cache != nullptr ? *options.cache : PlainCache()) {
    TraceLock lock;
    Pending pending(roots);
    const auto in_flight = [](const Pending::Entry& entry) {
      return (*entry.value)->marks.in_flight;
    };
    while (absl::c_any_of(pending.entries(), in_flight)) {
      for (const Pending::Entry& entry : pending.entries()) {
        if (in_flight(entry)) status_.Update(CheckMayAwait(entry.value->node()));
      }
      if (status_.ok()) status_ = lock.AwaitLanding(options.stop);
      if (!status_.ok()) return;
      pending = Pending(roots);
    }
    status_ = Plan(pending);
  }

  Flight(const Flight&) = delete;
  Flight& operator=(const Flight&) = delete;

  ~Flight() { Land(); }

  Evaluation Run() {
    const IfLostToFork abandon([&] {
      // Only a loop or a custom op lets a fork in once the run has changed anything.
      has_overwritten_ = has_regions_;
      Land();
    });
    Evaluation evaluation = {status_, graph_.has_value(), std::move(choice_.changed_number)};
    if (airborne_) evaluation.status = CompileAndRun(evaluation);
    succeeded_ = evaluation.status.ok();
    has_overwritten_ = !evaluation.overwritten.empty();
    if (options_.cache == nullptr) return evaluation;
    evaluation.program = choice_.program;
    evaluation.symbols = unbinder_.bindings();
    for (Leaf& leaf : leaves_) {
      evaluation.leaves.push_back(
          {leaf.serial, leaf.is_weight, leaf.was_pending, std::move(leaf.buffer)});
    }
    for (const Output& output : outputs_) evaluation.outputs.push_back(output.value->serial());
    return evaluation;
  }

 private:
  struct Leaf {
    const Node* node;
    uint64_t serial;
    bool was_pending;
    BufferRef buffer;
    bool is_weight = false;
    // Nothing will be able to see it once the outputs have landed.
    bool expendable = false;
  };

  struct Output {
    Value value;
    int index;
    Device device;
    int replaces = -1;
    bool reads_expendable = false;
    BufferRef buffer = nullptr;
  };

  void Land() {
    if (!airborne_) return;
    DropClaim(this);
    const TraceLock lock;
    for (Output& output : outputs_) {
      if (succeeded_) output.value->Finish(std::move(output.buffer));
      if (has_overwritten_ && output.reads_expendable) output.value->marks.is_lost = true;
      output.value->marks.in_flight = false;
    }
    TraceLock::AnnounceLanding();
  }

  absl::Status Plan(const Pending& pending) {
    for (int i = 0; i < pending.leaf_count(); ++i) {
      if (pending[i]->opcode() != Opcode::kParameter) continue;
      if (const std::string& region = pending[i]->operation().text; !region.empty()) {
        return JitError("cannot read a tensor that was computed inside ", region,
                        ": only results and writes leave it");
      }
      return JitError("cannot read a value that depends on a tensor of a program being compiled: ",
                      pending[i].type().ToString(), " has no contents until the program is called");
    }
    for (int i = pending.leaf_count(); i < pending.size(); ++i) {
      if (!pending[i]->marks.is_lost) continue;
      return IndexError("a ", pending[i].type().ToString(),
                        " tensor has no value: the call that made it met an index out of range, or "
                        "was cut short");
    }
    if (pending.size() == pending.leaf_count() && options_.cache == nullptr)
      return absl::OkStatus();
    ChooseOutputs(pending);
    ClassifyLeaves(pending);
    FindOutputsAtRisk(pending);

    std::vector<Pending::Number> numbers;
    std::string key = pending.StructureKey(unbinder_, numbers);
    RD_RETURN_IF_ERROR(unbinder_.status());
    for (const Leaf& leaf : leaves_) {
      key.push_back(leaf.is_weight ? 'w' : 'i');
      AppendToKey(key, static_cast<int>(leaf.buffer->device()));
    }
    AppendToKey(key, std::ssize(outputs_));
    for (const Output& output : outputs_) {
      AppendToKey(key, output.index);
      AppendToKey(key, output.replaces + 1);
      AppendToKey(key, static_cast<int>(output.device));
    }
    AppendToKey(key, std::ssize(options_.variant));
    absl::StrAppend(&key, options_.variant);
    choice_ = ChooseProgram(cache_, std::move(key), numbers, unbinder_);
    if (choice_.program == nullptr) graph_.emplace(ToGraph(pending));

    for (int i = pending.leaf_count(); i < pending.size(); ++i) {
      pending[i]->marks.computed_before = true;
    }
    for (const Output& output : outputs_) output.value->marks.in_flight = true;
    airborne_ = true;
    NoteClaim(this, [](const void* self, const void* node) {
      return absl::c_any_of(static_cast<const Flight*>(self)->outputs_,
                            [&](const Output& output) { return output.value.node() == node; });
    });
    return absl::OkStatus();
  }

  // Besides the roots, stores what would otherwise be computed again by a later read: a write, a
  // value that the user keeps, and a value that new work builds on for the second time.
  void ChooseOutputs(const Pending& pending) {
    std::vector<bool> feeds_new_work(pending.size());
    std::vector<bool> visible(pending.size());
    std::vector<int64_t> held(pending.size());
    std::vector<Device> devices(pending.size());
    for (const Node* node : options_.held_for_undo) {
      if (const std::optional<int> index = pending.Find(*node)) ++held[*index];
    }
    bool has_check = false;
    for (int i = pending.size() - 1; i >= pending.leaf_count(); --i) {
      const Node& node = *pending[i].node();
      const bool referenced = pending[i].use_count() > pending.entries()[i].uses + held[i];
      const bool is_work =
          !IsSource(node.opcode()) && !IsView(node.opcode()) && !HasRegions(node.opcode());
      const bool wanted_again =
          node.marks.keepers > 0 || (node.marks.computed_before && feeds_new_work[i]);
      const bool stored =
          pending.entries()[i].is_root ||
          (referenced && (node.marks.written_cell != 0 || (is_work && wanted_again)));
      devices[i] = node.home.load(std::memory_order_relaxed).value_or(devices[i]);
      if (stored) outputs_.push_back({pending[i], i, devices[i]});
      has_regions_ = has_regions_ || HasRegions(node.opcode());
      has_check = has_check || has_regions_ || node.opcode() == Opcode::kCheck;
      for (int operand = 0; operand < std::ssize(node.operands()); ++operand) {
        const int index = pending.IndexOf(node.operand(operand));
        devices[index] = DeviceOfOperand(node, operand, devices[i]);
        if (!node.marks.computed_before || (!is_work && feeds_new_work[i])) {
          feeds_new_work[index] = true;
        }
        if (!stored && (referenced || visible[i])) visible[index] = true;
      }
    }
    for (int i = 0; i < pending.leaf_count(); ++i) {
      const Value& leaf = pending[i];
      const bool undoable = held[i] > 0;
      const bool unshared = leaf.use_count() == pending.entries()[i].uses + held[i] &&
                            leaf->buffer().use_count() == 1;
      // After a failed check the nodes stay pending, so they must still have their operands.
      leaves_.push_back({.node = leaf.node(),
                         .serial = leaf->serial(),
                         .was_pending = leaf->marks.was_pending,
                         .buffer = leaf->buffer(),
                         .expendable = unshared && !visible[i] && (undoable || !has_check)});
    }
  }

  // Pairs the last value of each written cell with the last buffer that it held.
  void ClassifyLeaves(const Pending& pending) {
    const absl::flat_hash_set<uint64_t> arguments(options_.arguments.begin(),
                                                  options_.arguments.end());
    absl::flat_hash_map<uint64_t, int> leaf_of_cell;
    for (int i = 0; i < pending.leaf_count(); ++i) {
      const Value& leaf = pending[i];
      const bool is_new = leaf->serial() > options_.weights_until;
      const bool is_argument = arguments.contains(leaf->serial());
      leaves_[i].is_weight = !is_new && !is_argument;
      if (is_new && !is_argument && options_.keeps_new_buffers) leaves_[i].expendable = false;
      if (leaf->marks.written_cell == 0) continue;
      int& latest = leaf_of_cell.try_emplace(leaf->marks.written_cell, i).first->second;
      if (leaf->serial() > pending[latest]->serial()) latest = i;
    }
    for (Output& output : outputs_) {
      const auto found = leaf_of_cell.find(output.value->marks.written_cell);
      if (found == leaf_of_cell.end()) continue;
      output.replaces = found->second;
      leaves_[output.replaces].is_weight = false;
      leaf_of_cell.erase(found);
    }
  }

  void FindOutputsAtRisk(const Pending& pending) {
    std::vector<bool> at_risk(pending.size());
    bool any = false;
    for (const Output& output : outputs_) {
      if (output.replaces >= 0 && leaves_[output.replaces].expendable)
        any = at_risk[output.replaces] = true;
    }
    for (int i = pending.leaf_count(); any && i < pending.size(); ++i) {
      at_risk[i] = absl::c_any_of(pending[i]->operands(),
                                  [&](const Value& x) { return at_risk[pending.IndexOf(x)]; });
    }
    for (Output& output : outputs_) output.reads_expendable = at_risk[output.index];
  }

  Graph ToGraph(const Pending& pending) {
    const std::vector<Value> clones =
        pending.Clone([&](const Dim& dim) { return unbinder_.Unbind(dim); }, choice_.promoted);
    std::vector<Graph::Input> inputs;
    inputs.reserve(leaves_.size());
    for (size_t i = 0; i < leaves_.size(); ++i)
      inputs.push_back({clones[i], leaves_[i].is_weight, leaves_[i].buffer->device()});
    std::vector<Graph::Output> outputs;
    outputs.reserve(outputs_.size());
    for (const Output& output : outputs_)
      outputs.push_back({clones[output.index], output.replaces, output.device});
    return {std::move(inputs), std::move(outputs)};
  }

  absl::Status CompileAndRun(Evaluation& evaluation) {
    std::shared_ptr<CachedProgram>& program = choice_.program;
    if (graph_) {
      RD_ASSIGN_OR_RETURN(std::unique_ptr<Runner> runner, Compile(*graph_, compile_options));
      program = std::make_shared<CachedProgram>(*std::move(graph_), std::move(runner),
                                                std::move(choice_.numbers));
      evaluation.evictions = cache_.Insert(std::move(choice_.key), program);
    }
    const Runner& runner = program->runner();
    std::vector<BufferRef> weights;
    std::vector<void*> inputs;
    for (const Leaf& leaf : leaves_) {
      if (leaf.is_weight) {
        weights.push_back(leaf.buffer);
      } else {
        inputs.push_back(leaf.buffer->data());
      }
    }
    RD_ASSIGN_OR_RETURN(const auto prepared, program->Prepare(weights));

    std::vector<void*> outputs;
    for (int i = 0; i < std::ssize(outputs_); ++i) {
      Output& output = outputs_[i];
      if (runner.WritesInPlace(i) && leaves_[output.replaces].expendable) {
        output.buffer = leaves_[output.replaces].buffer;
        output.buffer->MarkOverwritten();
      } else {
        RD_ASSIGN_OR_RETURN(const int64_t bytes, BytesOf(output.value.type(), {}));
        RD_ASSIGN_OR_RETURN(output.buffer, Buffer::Allocate(bytes, output.device));
      }
      outputs.push_back(output.buffer->data());
    }
    const RunResult result = runner.Run({.inputs = inputs,
                                         .outputs = outputs,
                                         .symbols = unbinder_.bindings(),
                                         .weights = weights,
                                         .prepared = prepared.get(),
                                         .keep_memory = options_.cache != nullptr,
                                         .stop = options_.stop});
    for (const int output : result.overwritten) {
      evaluation.overwritten.push_back(leaves_[outputs_[output].replaces].node);
    }
    return result.status;
  }

  const EvaluateOptions& options_;
  ProgramCache& cache_;
  absl::Status status_;
  std::vector<Leaf> leaves_;
  // The latest first.
  std::vector<Output> outputs_;
  Unbinder unbinder_;
  ProgramChoice choice_;
  std::optional<Graph> graph_;
  bool has_regions_ = false;
  bool airborne_ = false;
  bool succeeded_ = false;
  bool has_overwritten_ = false;
};

}  // namespace

Evaluation Evaluate(absl::Span<const Value> roots, const EvaluateOptions& options) {
  return Flight(roots, options).Run();
}

absl::Status Evaluate(absl::Span<const Value> roots) { return Evaluate(roots, {}).status; }

void EvaluateOnInterpreterForTesting() { compile_options.interpret = true; }

absl::Status EvaluateOlderThan(uint64_t boundary, absl::Span<const Value> roots,
                               const std::function<absl::Status()>* stop) {
  std::vector<Value> older;
  {
    const TraceLock lock;
    absl::flat_hash_set<const Node*> seen;
    std::vector<const Value*> stack;
    for (const Value& root : roots) stack.push_back(&root);
    while (!stack.empty()) {
      const Value& value = *stack.back();
      stack.pop_back();
      if (value->opcode() == Opcode::kBuffer || !seen.insert(value.node()).second) continue;
      if (value->serial() <= boundary && !HasRegions(value->opcode())) {
        older.push_back(value);
      } else {
        for (const Value& operand : value->operands()) stack.push_back(&operand);
      }
    }
  }
  return older.empty() ? absl::OkStatus() : Evaluate(older, {.stop = stop}).status;
}

}  // namespace rondel
