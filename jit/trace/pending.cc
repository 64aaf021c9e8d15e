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
    if (is_new) {
      // One name may be bound to several values in a graph.
      entry->second = Dim::Symbol(absl::StrCat(symbol.name, "#", bindings_.size()),
                                  symbol.bounds.min, symbol.bounds.max);
      bindings_.push_back({entry->second.terms()[0].factors[0], *symbol.bound_value});
    }
    return entry->second;
  });
  unbound_.try_emplace(dim, result);
  return result;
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

std::string Pending::StructureKey(Unbinder& unbinder) const {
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
    AppendToKey(key, std::ssize(operation.ints));
    for (const int64_t number : operation.ints) AppendToKey(key, number);
    AppendDims(key, operation.dims, unbinder);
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

std::vector<Value> Pending::Clone(absl::FunctionRef<Dim(const Dim&)> change) const {
  std::vector<Value> clones;
  std::vector<Value> operands;
  for (int i = 0; i < size(); ++i) {
    const Value& value = (*this)[i];
    operands.clear();
    for (const Value& operand : value->operands()) operands.push_back(clones[IndexOf(operand)]);
    const Operation operation =
        i < leaf_count_ ? Operation{Opcode::kParameter, value.type()} : value->operation();
    clones.emplace_back(MapDims(operation, change), operands);
  }
  return clones;
}

}  // namespace rondel
