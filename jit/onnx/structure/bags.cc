#include "jit/onnx/structure/bags.h"

#include <algorithm>
#include <initializer_list>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "jit/graph/build.h"
#include "jit/onnx/limits.h"
#include "jit/onnx/survey.h"
#include "jit/ops/formulas.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

// What a name in the body stands for, over all the trips.
struct Lanes {
  enum class Kind {
    // `item`, whatever the trip.
    kSame,
    // Row i of `value`.
    kEach,
    // `value[starts[i]:ends[i]]`.
    kBag,
    // The sequence that the loop carries, before the trip and once it has gained row i of `value`.
    kSequence,
    kAppended,
  };

  static Lanes Same(Item item) { return {.kind = Kind::kSame, .item = std::move(item)}; }
  static Lanes Each(Value value) { return {.kind = Kind::kEach, .value = std::move(value)}; }

  Kind kind;
  Item item = {};
  Value value = {};
  Value starts = {};
  Value ends = {};
  // For kEach: it is the number `i + offset`, or the bool `i < limit`.
  std::optional<Dim> offset = std::nullopt;
  std::optional<Dim> limit = std::nullopt;
};

using Kind = Lanes::Kind;
using Operands = std::vector<Lanes>;
using Step = absl::StatusOr<Lanes>;

absl::Status Declined() { return UnsupportedError("it is not a loop over bags"); }

bool IsOneOf(const NodeDef& node, std::initializer_list<absl::string_view> ops) {
  return absl::c_linear_search(ops, node.op);
}

bool HasSubgraph(const NodeDef& node) {
  return absl::c_any_of(node.attributes, [](const Attribute& attribute) {
    return std::holds_alternative<std::shared_ptr<const GraphDef>>(attribute.value);
  });
}

// Each loop that is not over bags is turned away by this, before any of it is traced.
bool HasSlice(const GraphDef& graph) {
  return absl::c_any_of(graph.nodes, [](const NodeDef& node) { return node.op == "Slice"; });
}

class BagBody {
 public:
  BagBody(Importer& importer, const Frame& frame, Dim count)
      : importer_(importer), frame_(frame), count_(std::move(count)) {}

  bool has_reduced() const { return has_reduced_; }

  Lanes Counter(const Dim& first, const Shape& shape) const {
    const Value numbers = build::Iota({count_}) + ops::FromDim(first);
    Lanes counter = Lanes::Each(build::Reshape(numbers, ops::Joined({count_}, shape)));
    counter.offset = first;
    return counter;
  }

  absl::StatusOr<Operands> Run(const GraphDef& graph, const Operands& arguments) {
    if (arguments.size() != graph.inputs.size()) return Declined();
    scopes_.emplace_back();
    for (size_t i = 0; i < arguments.size(); ++i) Define(graph.inputs[i], arguments[i]);
    for (const TensorDef& tensor : graph.initializers) {
      RD_ASSIGN_OR_RETURN(Item item, importer_.ItemFor(tensor, /*is_initializer=*/true));
      Define(tensor.name, Lanes::Same(std::move(item)));
    }
    for (const NodeDef& node : graph.nodes) {
      if (node.outputs.size() != 1) return Declined();
      RD_ASSIGN_OR_RETURN(Lanes output, RunNode(node, LookUp(node.inputs)));
      Define(node.outputs[0], std::move(output));
    }
    Operands outputs = LookUp(graph.outputs);
    scopes_.pop_back();
    return outputs;
  }

 private:
  void Define(absl::string_view name, Lanes lanes) {
    scopes_.back().insert_or_assign(name, std::move(lanes));
  }

  Lanes LookUp(const std::string& name) const {
    if (name.empty()) return Lanes::Same({});
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    const Item* const outer = frame_.Find(name);
    return Lanes::Same(outer != nullptr ? *outer : Item());
  }

  Operands LookUp(const std::vector<std::string>& names) const {
    Operands operands;
    for (const std::string& name : names) operands.push_back(LookUp(name));
    return operands;
  }

  // Null unless it is a tensor that is the same for all trips.
  Value SameValue(const Lanes& x) const {
    return x.kind == Kind::kSame && x.item.is_tensor() ? importer_.Read(x.item.tensor) : Value();
  }

  std::optional<Dim> SameDim(const Lanes& x) const {
    const Value value = SameValue(x);
    return value ? importer_.PeekDim(value) : std::nullopt;
  }

  // A row for each trip, with at least `rank` axes after the first.
  absl::StatusOr<Value> Rows(const Lanes& x, int rank = 0) const {
    Value rows = x.kind == Kind::kEach ? x.value : SameValue(x);
    if (!rows) return Declined();
    if (x.kind == Kind::kSame) rows = build::Broadcast(rows, ops::Joined({count_}, rows.shape()));
    while (rows.rank() <= rank) rows = build::Unsqueeze(rows, 1);
    return rows;
  }

  // The node's own operator, on these inputs.
  absl::StatusOr<Value> Apply(const NodeDef& node, Items inputs) {
    RD_ASSIGN_OR_RETURN(const Items outputs, importer_.RunNode(node, frame_, std::move(inputs)));
    if (!outputs[0].is_tensor()) return Declined();
    return importer_.Read(outputs[0].tensor);
  }

  static Items SameItems(const Operands& x) {
    Items items;
    for (const Lanes& lanes : x) items.push_back(lanes.item);
    return items;
  }

  Step RunNode(const NodeDef& node, const Operands& x) {
    if (importer_.model().functions.contains(node.op)) return Declined();
    RD_ASSIGN_OR_RETURN(const int opset, OpsetOf(node, frame_.root().function, importer_.model()));
    NodeImport n(importer_, node, frame_, opset, SameItems(x));
    if (node.op == "If" && x.size() == 1) return If(n, x[0]);
    if (HasSubgraph(node)) return Declined();
    if (absl::c_all_of(x, [](const Lanes& lanes) { return lanes.kind == Kind::kSame; })) {
      RD_ASSIGN_OR_RETURN(const Items outputs, importer_.RunNode(node, frame_, SameItems(x)));
      return Lanes::Same(outputs[0]);
    }
    if (node.op == "Identity") return x[0];
    if (node.op == "SequenceInsert" && x.size() == 2 && x[0].kind == Kind::kSequence) {
      RD_ASSIGN_OR_RETURN(Value rows, Rows(x[1]));
      return Lanes{.kind = Kind::kAppended, .value = std::move(rows)};
    }
    if (absl::c_any_of(x, [](const Lanes& lanes) { return lanes.kind >= Kind::kSequence; })) {
      return Declined();
    }
    if (node.op == "CastLike" && x.size() == 2 && x[1].value) {
      const Lanes like = Lanes::Same(build::Integer(x[1].value.dtype(), 0));
      return RunNode(node, {x[0], like});
    }
    if (IsOneOf(node, {"Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Less", "Greater", "Not",
                       "Where", "Cast", "CastLike"})) {
      return Elementwise(node, x);
    }
    if (node.op == "Slice" && x.size() >= 3) return Slice(n, x);
    if (node.op == "Gather" && x.size() == 2) return Gather(n, node, x);
    // The rest have only their first input vary.
    if (!std::all_of(x.begin() + 1, x.end(), [](auto& y) { return y.kind == Kind::kSame; })) {
      return Declined();
    }
    if (IsOneOf(node, {"Reshape", "Squeeze", "Unsqueeze"})) return Reshape(n, node, x);
    if (IsOneOf(node, {"ReduceSum", "ReduceMean", "ReduceMax"})) return Reduce(n, x[0]);
    return Declined();
  }

  Step Elementwise(const NodeDef& node, const Operands& x) {
    const auto bag = std::ranges::find(x, Kind::kBag, &Lanes::kind);
    int rank = 0;
    for (const Lanes& y : x) {
      if (y.kind == Kind::kSame && !y.item.is_tensor()) return Declined();
      rank = std::max(rank, y.kind == Kind::kSame ? y.item.tensor.rank()
                                                  : y.value.rank() - (y.kind == Kind::kEach));
    }
    Items inputs;
    for (const Lanes& y : x) {
      if (y.kind == Kind::kSame) {
        if (bag != x.end() && y.item.tensor.rank() == rank) return Declined();
        inputs.push_back(y.item);
      } else if (bag == x.end()) {
        RD_ASSIGN_OR_RETURN(inputs.emplace_back(), Rows(y, rank));
      } else {
        // Bags of two tensors line up if they were cut at the same offsets.
        if (y.kind != Kind::kBag || y.value.rank() != rank ||
            y.starts.node() != bag->starts.node() || y.ends.node() != bag->ends.node()) {
          return Declined();
        }
        inputs.emplace_back(y.value);
      }
    }
    Lanes result = bag != x.end() ? *bag : Lanes::Each({});
    RD_ASSIGN_OR_RETURN(result.value, Apply(node, std::move(inputs)));
    if (x.size() == 2 && x[0].offset && rank <= 1) {
      const std::optional<Dim> other = SameDim(x[1]);
      if (other && node.op == "Add") result.offset = *x[0].offset + *other;
      if (other && node.op == "Less") result.limit = *other - *x[0].offset;
    }
    return result;
  }

  Step Reshape(NodeImport& n, const NodeDef& node, const Operands& x) {
    Lanes result = x[0];
    Items inputs = SameItems(x);
    if (result.kind == Kind::kBag) {
      RD_ASSIGN_OR_RETURN(const std::optional<Ints> axes, n.IntsOr(1, "axes"));
      if (node.op != "Unsqueeze" || !axes || axes->size() != 1 || axes->front() == 0 ||
          axes->front() == -result.value.rank() - 1) {
        return Declined();
      }
      inputs[0] = result.value;
      RD_ASSIGN_OR_RETURN(result.value, Apply(node, std::move(inputs)));
      return result;
    }
    const Shape row = ops::SizesOf(result.value.shape(), 1, result.value.rank());
    inputs[0] = build::Parameter({result.value.dtype(), row});
    RD_ASSIGN_OR_RETURN(const Value reshaped, Apply(node, std::move(inputs)));
    result.value = build::Reshape(result.value, ops::Joined({count_}, reshaped.shape()));
    return result;
  }

  Step Gather(NodeImport& n, const NodeDef& node, const Operands& x) {
    if (x[0].kind != Kind::kSame || n.Int("axis", 0) != 0) return Declined();
    Lanes result = {x[1].kind, {}, {}, x[1].starts, x[1].ends};
    RD_ASSIGN_OR_RETURN(result.value, Apply(node, {x[0].item, x[1].value}));
    return result;
  }

  // Where each trip's slice starts or ends, by Slice's rules. Equal bounds give the same node.
  absl::StatusOr<Value> Bounds(const Lanes& given, const Dim& size) {
    RD_ASSIGN_OR_RETURN(const Value rows, Rows(given));
    if (!IsSigned(rows.dtype()) || rows.shape() != Shape{count_, 1}) return Declined();
    const Value source = rows->opcode() == Opcode::kReshape ? rows->operand(0) : rows;
    auto& [kept, bounds] = bounds_[{source.node(), size}];
    if (bounds) return bounds;
    kept = source;
    const Value index = build::Cast(build::Reshape(rows, {count_}), DType::kInt64);
    const Value wrapped = build::Select(index < 0.0, index + ops::FromDim(size), index);
    return bounds = ops::Smaller(ops::Larger(wrapped, ops::FromDim(0)), ops::FromDim(size));
  }

  Step Slice(NodeImport& n, const Operands& x) {
    const Value whole = SameValue(x[0]);
    if (!whole || whole.rank() == 0) return Declined();
    for (int index = 3; index < std::ssize(x); ++index) {
      const bool is_left_out = x[index].kind == Kind::kSame && !n.has_input(index);
      if (!is_left_out && SameDim(x[index]) != Dim(index == 3 ? 0 : 1)) return Declined();
    }
    if (x[1].offset && x[2].offset && *x[2].offset - *x[1].offset == 1 &&
        ProvablyNonNegative(*x[1].offset)) {
      RD_RETURN_IF_ERROR(n.context().RequireLessEqual(*x[1].offset + count_, whole.dim(0), [] {
        return IndexError("the loop goes past the last offset");
      }));
      return Lanes::Each(build::Unsqueeze(build::SliceAxis(whole, 0, *x[1].offset, count_), 1));
    }
    Lanes bag = {.kind = Kind::kBag, .value = whole};
    // The ids and their weights may have two names for their one size.
    if (!size_) size_ = whole.dim(0);
    RD_RETURN_IF_ERROR(n.context().RequireEqual(*size_, whole.dim(0), [] {
      return ValueError("the tensors that are cut into bags differ in length");
    }));
    RD_ASSIGN_OR_RETURN(bag.starts, Bounds(x[1], *size_));
    RD_ASSIGN_OR_RETURN(bag.ends, Bounds(x[2], *size_));
    return bag;
  }

  Step Reduce(NodeImport& n, const Lanes& bag) {
    RD_ASSIGN_OR_RETURN(const std::optional<Ints> axes, n.IntsOr(1, "axes"));
    if (bag.kind != Kind::kBag || axes != Ints{0} || !IsFloat(bag.value.dtype())) return Declined();
    has_reduced_ = true;
    const Value ends = ops::Larger(bag.starts, bag.ends);
    const ScalarOp op = n.op_type() == "ReduceMax" ? ScalarOp::kMax : ScalarOp::kAdd;
    Value rows = build::SegmentReduce(op, build::Widen(bag.value), bag.starts, ends);
    if (n.op_type() == "ReduceMean") {
      const Value sizes = ops::Larger(ends - bag.starts, ops::FromDim(1));
      rows = rows / build::Cast(ops::WithTrailingAxes(sizes, rows.rank() - 1), rows.dtype());
    }
    rows = build::Cast(rows, bag.value.dtype());
    return Lanes::Each(n.Flag("keepdims", true) ? build::Unsqueeze(rows, 1) : rows);
  }

  Step Branch(NodeImport& n, const char* name) {
    RD_ASSIGN_OR_RETURN(const NodeImport::Subgraph branch, n.GraphAttribute(name));
    if (&branch.frame != &frame_ || scopes_.size() > kMaxNesting) return Declined();
    RD_ASSIGN_OR_RETURN(const Operands outputs, Run(branch.graph, {}));
    return outputs.size() == 1 ? Step(outputs[0]) : Declined();
  }

  // Both branches are computed for every bag.
  Step If(NodeImport& n, const Lanes& condition) {
    if (const std::optional<Dim> known = SameDim(condition); known && known->is_constant()) {
      return Branch(n, *known != 0 ? "then_branch" : "else_branch");
    }
    RD_ASSIGN_OR_RETURN(Value flags, Rows(condition));
    if (flags.dtype() != DType::kBool || ElementCount(flags.shape()) != count_) return Declined();
    flags = build::Reshape(flags, {count_});
    RD_ASSIGN_OR_RETURN(Lanes a, Branch(n, "then_branch"));
    RD_ASSIGN_OR_RETURN(const Lanes b, Branch(n, "else_branch"));
    if (a.kind == Kind::kBag && b.kind == Kind::kBag && a.value.node() == b.value.node()) {
      a.starts = build::Select(flags, a.starts, b.starts);
      a.ends = build::Select(flags, a.ends, b.ends);
      return a;
    }
    RD_ASSIGN_OR_RETURN(const Value if_true, Rows(a));
    RD_ASSIGN_OR_RETURN(const Value if_false, Rows(b));
    if (if_true.type() != if_false.type()) return Declined();
    return Lanes::Each(
        build::Select(ops::WithTrailingAxes(flags, if_true.rank() - 1), if_true, if_false));
  }

  Importer& importer_;
  const Frame& frame_;
  const Dim count_;
  std::vector<absl::flat_hash_map<absl::string_view, Lanes>> scopes_;
  std::optional<Dim> size_;
  absl::flat_hash_map<std::pair<const Node*, Dim>, std::pair<Value, Value>> bounds_;
  bool has_reduced_ = false;
};

struct Pass {
  // How many trips the body's own condition allows, if it sets a limit.
  std::optional<Dim> limit;
  Items results;
};

// The state may hold only counters, and sequences that start empty and gain a tensor a trip.
absl::StatusOr<Pass> RunPass(Importer& importer, const NodeImport::Subgraph& graph,
                             const Items& state, const Dim& count) {
  BagBody body(importer, graph.frame, count);
  Operands before = {body.Counter(0, {}), Lanes::Same(build::Integer(DType::kBool, 1))};
  for (const Item& item : state) {
    if (item.kind == Item::Kind::kSequence && item.elements->empty()) {
      before.push_back({Kind::kSequence});
      continue;
    }
    if (!item.is_tensor() || item.tensor.dtype() != DType::kInt64) return Declined();
    const std::optional<Dim> first = importer.PeekDim(importer.Read(item.tensor));
    if (!first) return Declined();
    before.push_back(body.Counter(*first, item.tensor.shape()));
  }
  RD_ASSIGN_OR_RETURN(const Operands after, body.Run(graph.graph, before));
  if (!body.has_reduced() || after.size() <= state.size()) return Declined();

  Pass pass;
  if (after[0].limit) {
    pass.limit = *after[0].limit + 1;
  } else if (!after[0].item.is_tensor() ||
             importer.PeekDim(importer.Read(after[0].item.tensor)) != Dim(1)) {
    return Declined();
  }
  for (size_t i = 1; i < after.size(); ++i) {
    const Lanes& last = after[i];
    const Lanes* const first = i <= state.size() ? &before[i + 1] : nullptr;
    if (first == nullptr && last.kind == Kind::kEach) {
      pass.results.emplace_back(last.value);
    } else if (first != nullptr && first->kind == Kind::kSequence && last.kind == Kind::kAppended) {
      pass.results.push_back(Item::Stack(last.value));
    } else if (first != nullptr && first->offset && last.offset == *first->offset + 1 &&
               last.value.type() == first->value.type()) {
      pass.results.emplace_back(
          build::Reshape(ops::FromDim(*first->offset + count), state[i - 1].tensor.shape()));
    } else {
      return Declined();
    }
  }
  return pass;
}

absl::StatusOr<Dim> CountTrips(NodeImport& n, const NodeImport::Subgraph& body,
                               const Iteration& loop) {
  Importer& importer = n.importer();
  const std::optional<Dim> starts = importer.PeekDim(loop.starts);
  std::optional<Dim> count = loop.count ? importer.PeekDim(loop.count) : std::nullopt;
  if (!starts || (loop.count && !count)) return Declined();
  // What the condition is does not depend on the number of lanes.
  const size_t assertions = importer.recording().assertions().size();
  RD_ASSIGN_OR_RETURN(const Pass trial, RunPass(importer, body, loop.state, 0));
  importer.recording().WithdrawAssertions(assertions);
  if (!trial.limit) return count && *starts == 1 ? absl::StatusOr<Dim>(*count) : Declined();
  if (count || *starts != importer.facts().Simplify(IsLess(0, *trial.limit))) return Declined();
  return *trial.limit;
}

absl::StatusOr<Items> TryBags(NodeImport& n, const NodeImport::Subgraph& body,
                              const Iteration& loop) {
  RD_ASSIGN_OR_RETURN(Dim count, CountTrips(n, body, loop));
  // There is one more offset than there are bags, so never none: `max(size - 1, 0)` is `size - 1`.
  if (count.terms().size() == 1) {
    const Atom& atom = *count.terms()[0].factors[0];
    const Dim operand = atom.a == 0 ? atom.b : atom.a;
    if (atom.kind == Atom::Kind::kMax && count == Max(operand, 0)) count = operand;
  }
  RD_RETURN_IF_ERROR(
      n.context().RequireLessEqual(0, count, [] { return ValueError("there are no offsets"); }));
  RD_ASSIGN_OR_RETURN(Pass pass, RunPass(n.importer(), body, loop.state, count));
  return std::move(pass.results);
}

}  // namespace

std::optional<Items> ReduceBags(NodeImport& n, const NodeImport::Subgraph& body,
                                const Iteration& loop) {
  if (!HasSlice(body.graph)) return std::nullopt;
  ImportRecording& recording = n.importer().recording();
  const size_t assertions = recording.assertions().size();
  absl::StatusOr<Items> results = TryBags(n, body, loop);
  if (results.ok()) return *std::move(results);
  recording.WithdrawAssertions(assertions);
  return std::nullopt;
}

}  // namespace rondel::onnx
