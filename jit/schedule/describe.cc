#include "jit/schedule/describe.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "jit/kernel/schedules/formulas.h"

namespace rondel {
namespace {

using kernel::Formula;
using Residences = absl::Span<const kernel::Residence>;

constexpr size_t kMaxNames = 8;

// Empty for what computes nothing.
std::string NameInLabel(const Node& node) {
  const Opcode opcode = node.opcode();
  const ScalarOp op = node.operation().scalar_op;
  switch (opcode) {
    case Opcode::kMap:
      return NameOf(op);
    case Opcode::kReduce:
      return op == ScalarOp::kAdd ? "sum" : absl::StrCat("reduce_", NameOf(op));
    case Opcode::kMatMul:
    case Opcode::kPackedMatMul:
    case Opcode::kTiledMatMul:
      return absl::StrCat("matmul(k=", node.operand(0).dim(-1).ToString(), ")");
    case Opcode::kWinogradConv:
      return absl::StrCat("winograd(", node.ints()[0], "x", node.ints()[0],
                          ", c=", node.operand(0).dim(-1).ToString(), ")");
    case Opcode::kWindow:
      return NameOf(opcode);
    case Opcode::kBarrier:
      return "";
    default:
      return IsSource(opcode) || IsView(opcode) ? "" : NameOf(opcode);
  }
}

class Namer {
 public:
  explicit Namer(Residences residences) : residences_(residences) {}

  // Names what is inlined into the node, and then the node.
  void Visit(const Node& node) {
    if (names_.size() > kMaxNames) return;
    for (const Value& operand : node.operands()) {
      if (residences_[operand->id].is_root || !seen_.insert(operand->id).second) continue;
      Visit(*operand.node());
    }
    std::string name = NameInLabel(node);
    if (!name.empty() && !absl::c_linear_search(names_, name)) names_.push_back(std::move(name));
  }

  std::string Text() && {
    if (names_.size() > kMaxNames) {
      names_.resize(kMaxNames);
      names_.emplace_back("...");
    }
    return names_.empty() ? "move" : absl::StrJoin(names_, " ");
  }

 private:
  const Residences residences_;
  absl::flat_hash_set<int> seen_;
  std::vector<std::string> names_;
};

// How many elements of each root a kernel loads or scatters to.
class ElementCounter {
 public:
  explicit ElementCounter(Residences residences) : residences_(residences) {}

  void Add(const Node& member) {
    const Shape domain = kernel::DomainOf(member);
    kernel::Formulas formulas(residences_);
    formulas.Read(member, kernel::IndexOver(domain, "i"));
    if (member.opcode() == Opcode::kScatter) counts_[&member] = ElementCount(domain);

    std::vector<Variables> variables_of;
    for (const Formula& formula : formulas.all()) {
      Variables variables;
      formula.dim.ForEachSymbol([&](const AtomRef& symbol) {
        if (const int lookup = formulas.LookupOf(*symbol); lookup != kernel::kNoFormula) {
          Include(variables_of[lookup], variables);
        } else if (symbol->kind == Atom::Kind::kIndex) {
          Include({symbol.get()}, variables);
        }
      });
      if (formula.kind == Formula::Kind::kLoad &&
          loads_.emplace(formula.root, formula.dim).second) {
        Dim points = 1;
        for (const Atom* variable : variables) points = points * variable->a;
        counts_[formula.root] = counts_[formula.root] + points;
      }
      for (const int operand : formula.operands) Include(variables_of[operand], variables);
      variables_of.push_back(std::move(variables));
    }
  }

  // A buffer that is not read element by element is touched whole.
  Dim CountOf(const Node& buffer) const {
    const Dim whole = ElementCount(buffer.type().shape);
    const auto found = counts_.find(&buffer);
    return found == counts_.end() || found->second == whole ? whole : Min(found->second, whole);
  }

  void MarkWhole(const Node& buffer) { counts_.erase(&buffer); }

 private:
  // The loop variables that a formula depends on.
  using Variables = absl::InlinedVector<const Atom*, 4>;

  static void Include(const Variables& more, Variables& variables) {
    for (const Atom* variable : more) {
      const auto is_same = [&](const Atom* other) { return *other == *variable; };
      if (absl::c_none_of(variables, is_same)) variables.push_back(variable);
    }
  }

  const Residences residences_;
  absl::flat_hash_set<std::pair<const Node*, Dim>> loads_;
  absl::flat_hash_map<const Node*, Dim> counts_;
};

}  // namespace

std::string LabelOf(const kernel::Plan& plan, Residences residences) {
  Namer namer(residences);
  const Node* result = &plan.head();
  double most = 0;
  for (const kernel::Pass& pass : plan.passes) {
    for (const Value& member : pass.members) {
      namer.Visit(*member.node());
      if (!residences[member->id].is_stored) continue;
      const double elements = kernel::TypicalValue(ElementCount(member.shape()));
      if (elements >= most) result = member.node();
      most = std::max(most, elements);
    }
  }
  return absl::StrCat(std::move(namer).Text(), ": ", result->type().ToString());
}

Dim BytesMoved(const kernel::Plan& plan, absl::Span<const Node* const> buffers,
               Residences residences) {
  ElementCounter counter(residences);
  for (const kernel::Pass& pass : plan.passes) {
    for (const Value& member : pass.members) counter.Add(*member.node());
  }
  for (const kernel::Pass& pass : plan.passes) {
    for (const Value& member : pass.members) {
      if (member->opcode() != Opcode::kScatter) counter.MarkWhole(*member.node());
    }
  }
  Dim bytes = 0;
  for (const Node* buffer : buffers) {
    bytes = bytes + counter.CountOf(*buffer) * SizeOf(buffer->type().dtype);
  }
  return bytes;
}

}  // namespace rondel
