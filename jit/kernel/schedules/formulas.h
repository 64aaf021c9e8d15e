// How single elements are computed, once views and maps are inlined down to the roots.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "jit/kernel/schedules/indexing.h"
#include "jit/kernel/schedules/plan.h"

namespace rondel::kernel {

struct Formula {
  enum class Kind : uint8_t {
    kConstant,
    kIndex,        // The int64 value of `dim`.
    kNonNegative,  // Whether `dim` is.
    kApply,
    kLoad,   // Position `dim` of `root`. Where its one optional operand is false, any value.
    kStore,  // Not a value, but the position `dim` of `root` that a kernel writes.
  };

  bool is_access() const { return kind >= Kind::kLoad; }

  Kind kind;
  DType dtype;
  Dim dim = 0;
  const Node* root = nullptr;
  ScalarOp op = ScalarOp::kAdd;
  uint64_t bits = 0;
  absl::InlinedVector<int, 3> operands = {};
  int uses = 0;
  // An exponential whose operand is never above zero.
  bool decays = false;
};

inline constexpr int kNoFormula = -1;

// What a root reads at one point of its domain.
struct Reading {
  // The value of a map or a check, or else the element of the main operand.
  int element = kNoFormula;
  int ok = kNoFormula;     // Of a check.
  int begin = kNoFormula;  // Of a segment.
  int end = kNoFormula;
  Dim position = 0;         // That a scatter writes.
  int wanted = kNoFormula;  // Whether it does, if it may not.
};

// A DAG of formulas, numbered so that operands come first.
class Formulas {
 public:
  explicit Formulas(absl::Span<const Residence> residences) : residences_(residences) {}

  // A scatter's base and a product's panels are not read element by element, and are left out.
  Reading Read(const Node& root, const Index& index);
  // The operand broadcasts to the index.
  int ReadOperand(const Value& operand, const Index& index);
  int AddStore(const Node& root, Dim position);

  const std::vector<Formula>& all() const { return formulas_; }
  const Formula& operator[](int id) const { return formulas_[id]; }

  // An index that comes from data stands in dims as a variable. This gives its formula, or
  // kNoFormula for any other symbol.
  int LookupOf(const Atom& symbol) const;
  bool has_lookups() const { return !lookups_.empty(); }

  void ChangeDims(absl::FunctionRef<Dim(const Formula&)> change);
  // The arithmetic that they do, counting a math function as several operations.
  int64_t Cost() const;
  int64_t OpCount() const;

 private:
  int Element(const Value& value, const Index& index, int guard);
  int Inline(const Node& node, const Index& index, int guard);
  int InlineGather(const Node& node, const Index& index, int guard);
  int InlineMaskedGather(const Node& node, const Index& index, int guard);
  int InlinePad(const Node& node, const Index& index, int guard);
  int InlineConcat(const Node& node, const Index& index, int guard);
  Dim AsDim(int id, const Dim& extent);
  Dim AsMaskedPosition(int id, const Dim& extent);

  int Add(Formula formula);
  int Apply(ScalarOp op, DType dtype, absl::InlinedVector<int, 3> operands);
  // In these, kNoFormula stands for true.
  int Both(int a, int b);
  int Within(const Dim& index, const Dim& size);
  int Choose(int condition, int if_true, int if_false);

  absl::Span<const Residence> residences_;
  std::vector<Formula> formulas_;
  absl::flat_hash_map<std::tuple<const Node*, Index, int>, int> elements_;
  absl::flat_hash_map<std::string, int> lookups_;
};

}  // namespace rondel::kernel
