#include "jit/trace/pending.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "jit/graph/build.h"
#include "jit/trace/recording.h"

namespace rondel {
namespace {

bool IsLeaf(const Value& value) {
  return value->opcode() == Opcode::kBuffer || value->opcode() == Opcode::kParameter;
}

void AppendText(std::string& key, absl::string_view text) {
  AppendToKey(key, std::ssize(text));
  key.append(text.data(), text.size());
}

void AppendDims(std::string& key, absl::Span<const Dim> dims, Unbinder& unbinder) {
  AppendToKey(key, std::ssize(dims));
  for (const Dim& dim : dims) {
    key.push_back(dim.is_constant() ? 'c' : 's');
    if (dim.is_constant()) {
      AppendToKey(key, dim.constant());
    } else {
      AppendText(key, unbinder.Unbind(dim).ToString());
    }
  }
}

Value FromBits(const Dim& bits, const TensorType& type) {
  const DType carrier = IsFloat(type.dtype) ? UnsignedOfSize(SizeOf(type.dtype)) : type.dtype;
  const Value scalar = build::Bitcast(build::Cast(build::DimValue(bits), carrier), type.dtype);
  return build::Broadcast(scalar, type.shape);
}

class KeyWriter {
 public:
  KeyWriter(std::string& key, Unbinder& unbinder, std::vector<Pending::Number>& numbers)
      : key_(key), unbinder_(unbinder), numbers_(numbers) {}

  void WriteLeaf(const TensorType& type) {
    ++place_;
    AppendToKey(key_, static_cast<int>(type.dtype));
    AppendDims(key_, type.shape, unbinder_);
  }

  void WriteNode(const Node& node, absl::FunctionRef<int(const Value&)> index_of) {
    const Operation& operation = node.operation();
    WriteLeaf(operation.type);
    AppendToKey(key_, static_cast<int>(operation.opcode));
    AppendToKey(key_, static_cast<int>(operation.scalar_op));
    if (operation.opcode == Opcode::kConstant) {
      numbers_.push_back({&node, place_, 0, operation.ints[0]});
      return;
    }
    AppendToKey(key_, std::ssize(operation.ints));
    for (const int64_t number : operation.ints) AppendToKey(key_, number);
    for (int axis = 0; axis < std::ssize(operation.dims); ++axis) {
      const Dim& dim = operation.dims[axis];
      const bool has_number = operation.opcode == Opcode::kSlice ||
                              operation.opcode == Opcode::kDimValue ||
                              operation.opcode == Opcode::kKernel;
      if (has_number) numbers_.push_back({&node, place_, axis, dim.constant()});
      AppendDims(key_, {has_number ? dim - dim.constant() : dim}, unbinder_);
    }
    AppendText(key_, operation.text);
    AppendToKey(key_, std::ssize(node.operands()));
    for (const Value& operand : node.operands()) AppendToKey(key_, index_of(operand));
    for (const Region& region : operation.regions) WriteRegion(*region);
  }

 private:
  void WriteRegion(const Graph& region) {
    AppendToKey(key_, region.size());
    for (const Value& value : region.nodes()) {
      WriteNode(*value.node(), [](const Value& operand) { return operand->id; });
    }
    for (const Graph::Input& input : region.inputs()) {
      AppendToKey(key_, static_cast<int>(input.device));
    }
    AppendToKey(key_, std::ssize(region.outputs()));
    for (const auto& [value, replaces, device] : region.outputs()) {
      for (const int number : {value->id, replaces + 1, static_cast<int>(device)}) {
        AppendToKey(key_, number);
      }
    }
  }

  std::string& key_;
  Unbinder& unbinder_;
  std::vector<Pending::Number>& numbers_;
  int place_ = -1;
};

// Takes the nodes in the order in which a KeyWriter did.
class Cloner {
 public:
  Cloner(absl::FunctionRef<Dim(const Dim&)> change, absl::Span<const Pending::Promoted> promoted)
      : change_(change), promoted_(promoted) {}

  Value Clone(Operation operation, absl::Span<const Value> operands) {
    ++place_;
    const std::vector<Region> regions = std::exchange(operation.regions, {});
    operation = MapDims(std::move(operation), change_);
    while (!promoted_.empty() && promoted_.front().number.place == place_) {
      const auto& [number, symbol] = promoted_.front();
      promoted_.remove_prefix(1);
      if (operation.opcode == Opcode::kConstant) return FromBits(symbol, operation.type);
      operation.dims[number.axis] = operation.dims[number.axis] - number.value + symbol;
    }
    for (const Region& region : regions) operation.regions.push_back(Clone(*region));
    return {std::move(operation), operands};
  }

 private:
  Region Clone(const Graph& region) {
    std::vector<Value> clones;
    std::vector<Value> operands;
    for (const Value& value : region.nodes()) {
      operands.clear();
      for (const Value& operand : value->operands()) operands.push_back(clones[operand->id]);
      clones.push_back(Clone(value->operation(), operands));
    }
    return std::make_shared<const Graph>(region.WithValues(clones));
  }

  const absl::FunctionRef<Dim(const Dim&)> change_;
  absl::Span<const Pending::Promoted> promoted_;
  int place_ = -1;
};

}  // namespace

void AppendToKey(std::string& key, int64_t number) {
  auto bits = static_cast<uint64_t>(number);
  for (; bits >= 0x80; bits >>= 7) key.push_back(static_cast<char>(bits | 0x80));
  key.push_back(static_cast<char>(bits));
}

Dim Unbinder::Unbind(const Dim& dim) {
  if (const auto found = unbound_.find(dim); found != unbound_.end()) return found->second;
  Dim result = dim.Substitute([&](const Atom& symbol) -> std::optional<Dim> {
    if (!symbol.bound_value) {
      status_ = UnboundDimError(dim);
      return std::nullopt;
    }
    const auto [entry, is_new] =
        unbound_.try_emplace(Dim::BoundSymbol(symbol, *symbol.bound_value));
    if (is_new) entry->second = AddSymbol(symbol.name, symbol.bounds, *symbol.bound_value);
    return entry->second;
  });
  unbound_.try_emplace(dim, result);
  return result;
}

Dim Unbinder::AddSymbol(absl::string_view name, Interval bounds, int64_t value) {
  // One name may be bound to several values in a graph.
  Dim symbol = Dim::Symbol(absl::StrCat(name, "#", bindings_.size()), bounds.min, bounds.max);
  bindings_.push_back({symbol.terms()[0].factors[0], value});
  return symbol;
}

Pending::Pending(absl::Span<const Value> roots) {
  std::vector<Entry> found;
  const auto visit = [&](const Value& value) -> Entry& {
    const auto [position, is_new] = index_.try_emplace(value.node(), found.size());
    if (is_new) found.push_back({&value});
    return found[position->second];
  };
  for (const Value& root : roots) visit(root).is_root = true;
  for (size_t i = 0; i < found.size(); ++i) {
    for (const Value& operand : (*found[i].value)->operands()) ++visit(operand).uses;
  }

  std::vector<Entry> inner;
  for (const Entry& entry : found) {
    if (!IsLeaf(*entry.value)) inner.push_back(entry);
  }
  std::ranges::sort(inner, {}, [](const Entry& entry) { return (*entry.value)->serial(); });

  std::vector<bool> placed(found.size());
  const auto place_if_leaf = [&](const Value& value) {
    if (!IsLeaf(value) || placed[IndexOf(value)]) return;
    placed[IndexOf(value)] = true;
    entries_.push_back(found[IndexOf(value)]);
  };
  for (const Entry& entry : inner) {
    for (const Value& operand : (*entry.value)->operands()) place_if_leaf(operand);
  }
  for (const Value& root : roots) place_if_leaf(root);
  leaf_count_ = size();
  entries_.insert(entries_.end(), inner.begin(), inner.end());
  for (int i = 0; i < size(); ++i) index_[(*this)[i].node()] = i;
}

std::string Pending::StructureKey(Unbinder& unbinder, std::vector<Number>& numbers) const {
  std::string key;
  AppendToKey(key, leaf_count_);
  AppendToKey(key, size());
  KeyWriter writer(key, unbinder, numbers);
  for (int i = 0; i < leaf_count_; ++i) writer.WriteLeaf((*this)[i].type());
  for (int i = leaf_count_; i < size(); ++i) {
    writer.WriteNode(*(*this)[i].node(), [this](const Value& operand) { return IndexOf(operand); });
  }
  for (const Binding& binding : unbinder.bindings()) {
    AppendToKey(key, binding.symbol->bounds.min);
    AppendToKey(key, binding.symbol->bounds.max);
  }
  return key;
}

std::vector<Value> Pending::Clone(absl::FunctionRef<Dim(const Dim&)> change,
                                  absl::Span<const Promoted> promoted) const {
  Cloner cloner(change, promoted);
  std::vector<Value> clones;
  std::vector<Value> operands;
  for (int i = 0; i < size(); ++i) {
    const Value& value = (*this)[i];
    operands.clear();
    for (const Value& operand : value->operands()) operands.push_back(clones[IndexOf(operand)]);
    clones.push_back(cloner.Clone(
        i < leaf_count_ ? Operation{Opcode::kParameter, value.type()} : value->operation(),
        operands));
  }
  return clones;
}

}  // namespace rondel
