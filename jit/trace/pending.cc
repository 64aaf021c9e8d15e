#include "jit/trace/pending.h"

#include <algorithm>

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
  for (int i = 0; i < size(); ++i) {
    const Operation& operation = (*this)[i]->operation();
    AppendToKey(key, static_cast<int>(operation.type.dtype));
    AppendDims(key, operation.type.shape, unbinder);
    if (i < leaf_count_) continue;
    AppendToKey(key, static_cast<int>(operation.opcode));
    AppendToKey(key, static_cast<int>(operation.scalar_op));
    if (operation.opcode == Opcode::kConstant) {
      numbers.push_back({i, 0, operation.ints[0]});
      continue;
    }
    AppendToKey(key, std::ssize(operation.ints));
    for (const int64_t number : operation.ints) AppendToKey(key, number);
    for (int axis = 0; axis < std::ssize(operation.dims); ++axis) {
      const Dim& dim = operation.dims[axis];
      const bool has_number =
          operation.opcode == Opcode::kSlice || operation.opcode == Opcode::kDimValue;
      if (has_number) numbers.push_back({i, axis, dim.constant()});
      AppendDims(key, {has_number ? dim - dim.constant() : dim}, unbinder);
    }
    AppendText(key, operation.text);
    AppendToKey(key, std::ssize((*this)[i]->operands()));
    for (const Value& operand : (*this)[i]->operands()) AppendToKey(key, IndexOf(operand));
  }
  for (const Binding& binding : unbinder.bindings()) {
    AppendToKey(key, binding.symbol->bounds.min);
    AppendToKey(key, binding.symbol->bounds.max);
  }
  return key;
}

std::vector<Value> Pending::Clone(absl::FunctionRef<Dim(const Dim&)> change,
                                  absl::Span<const Promoted> promoted) const {
  std::vector<Value> clones;
  std::vector<Value> operands;
  for (int i = 0; i < size(); ++i) {
    const Value& value = (*this)[i];
    operands.clear();
    for (const Value& operand : value->operands()) operands.push_back(clones[IndexOf(operand)]);
    Operation operation = MapDims(
        i < leaf_count_ ? Operation{Opcode::kParameter, value.type()} : value->operation(), change);
    Value replacement;
    for (; !promoted.empty() && promoted.front().number.entry == i; promoted.remove_prefix(1)) {
      if (operation.opcode == Opcode::kConstant) {
        replacement = FromBits(promoted.front().symbol, operation.type);
      } else {
        Dim& dim = operation.dims[promoted.front().number.axis];
        dim = dim - promoted.front().number.value + promoted.front().symbol;
      }
    }
    clones.push_back(replacement ? replacement : Value(std::move(operation), operands));
  }
  return clones;
}

}  // namespace rondel
