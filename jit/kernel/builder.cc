#include "jit/kernel/builder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "jit/kernel/compact.h"
#include "jit/kernel/draft.h"
#include "jit/kernel/fold.h"

namespace rondel::loop {
namespace {

using Placement = Draft::Placement;

bool IsComparison(Primitive primitive) {
  return primitive >= Primitive::kEqual && primitive <= Primitive::kLessEqual;
}

// An absent mask counts as a scalar.
int WidestOf(absl::Span<const Reg> regs) {
  int lanes = 1;
  for (const Reg& reg : regs) lanes = std::max(lanes, reg.lanes());
  return lanes;
}

}  // namespace

// Simplifies instructions on their way into the draft. Ill-typed ones pass through to Verify.
class Builder::State {
 public:
  explicit State(Builder* builder) : builder_(builder) {}

  Draft& draft() { return draft_; }

  Reg RegOf(int id) const { return {builder_, id, draft_.at(id).type}; }

  Reg Add(Instruction instruction, Placement placement = Placement::kAnywhere) {
    return RegOf(draft_.Add(std::move(instruction), placement));
  }

  Reg Constant(Type type, uint64_t bits) {
    return Add({.opcode = Opcode::kConstant, .type = type, .immediate = bits});
  }

  std::optional<uint64_t> BitsOf(Reg x) const {
    if (!x || draft_.at(x.id).opcode != Opcode::kConstant) return std::nullopt;
    return draft_.at(x.id).immediate;
  }

  bool IsReadOnly(Reg pointer) const { return draft_.at(pointer.id).read_only; }

  // The scalar behind a splat, else `x`.
  Reg Unsplat(Reg x) const {
    if (!x || draft_.at(x.id).opcode != Opcode::kSplat) return x;
    return RegOf(draft_.at(x.id).operands[0]);
  }

  // A load, store, gather or scatter, unless its mask is known to be clear.
  Reg Access(Instruction access, Reg mask) {
    const std::optional<uint64_t> bits = BitsOf(mask);
    if (bits == 0) return Constant(access.type, 0);
    if (mask && !bits) access.operands.push_back(mask.id);
    const bool is_pure = HasValue(access.opcode) && draft_.at(access.operands[0]).read_only;
    return Add(std::move(access), is_pure ? Placement::kGuarded : Placement::kHere);
  }

  // The operands have equal lanes.
  Reg Apply(Primitive primitive, absl::Span<Reg> operands) {
    if (Reg folded = Fold(primitive, operands)) return folded;
    Instruction x{.opcode = Opcode::kApply, .primitive = primitive, .type = operands.back().type};
    for (const Reg& operand : operands) x.operands.push_back(operand.id);
    if (IsComparison(primitive)) x.type.dtype = DType::kBool;
    if (primitive == Primitive::kSelect && operands.size() == 3) {
      x.read_only = IsReadOnly(operands[1]) && IsReadOnly(operands[2]);
    }
    return Add(std::move(x),
               MayTrap(primitive, operands.back()) ? Placement::kGuarded : Placement::kAnywhere);
  }

 private:
  bool MayTrap(Primitive primitive, Reg divisor) const {
    if (primitive != Primitive::kDiv && primitive != Primitive::kRem) return false;
    if (IsFloat(divisor.dtype())) return false;
    const std::optional<uint64_t> bits = BitsOf(divisor);
    return !bits || *bits == 0 || DecodeInteger(divisor.dtype(), *bits) == -1;
  }

  // Returns a simpler equal of the result, if any. Puts commutative operands in a fixed order.
  Reg Fold(Primitive primitive, absl::Span<Reg> operands) {
    if (primitive == Primitive::kSelect && operands.size() == 3) {
      if (operands[0].dtype() != DType::kBool || operands[1].type != operands[2].type) return {};
      if (const auto bits = BitsOf(operands[0])) return operands[*bits != 0 ? 1 : 2];
      return operands[1].id == operands[2].id ? operands[1] : Reg{};
    }
    const Type type = operands[0].type;
    if (type.is_pointer || IsFloat(type.dtype) || operands.back().type != type) return {};
    if (operands.size() == 1 && BitsOf(operands[0])) return FoldUnary(primitive, operands[0]);
    if (operands.size() != 2) return {};
    Reg& a = operands[0];
    Reg& b = operands[1];
    if (IsCommutative(primitive) && !BitsOf(b) && (BitsOf(a) || a.id > b.id)) std::swap(a, b);
    return FoldBinary(primitive, a, b);
  }

  Reg FoldUnary(Primitive primitive, Reg constant) {
    if (primitive != Primitive::kNeg && primitive != Primitive::kAbs) return {};
    const Reg negated = 0 - constant;
    if (primitive == Primitive::kNeg) return negated;
    return IsSigned(constant.dtype()) ? Max(constant, negated) : constant;
  }

  Reg FoldBinary(Primitive primitive, Reg a, Reg b) {
    const DType dtype = a.dtype();
    const Type result{IsComparison(primitive) ? DType::kBool : dtype, a.lanes()};
    if (a.id == b.id) {
      if (IsComparison(primitive) || primitive == Primitive::kSub || primitive == Primitive::kXor) {
        return Constant(result, *FoldConstants(primitive, dtype, 0, 0));
      }
      if (primitive >= Primitive::kMin && primitive <= Primitive::kOr) return a;
    }
    const std::optional<uint64_t> right = BitsOf(b);
    if (!right) return {};
    if (const std::optional<uint64_t> left = BitsOf(a)) {
      const std::optional<uint64_t> bits = FoldConstants(primitive, dtype, *left, *right);
      return bits ? Constant(result, *bits) : Reg{};
    }
    if (IsIdentity(primitive, dtype, *right)) return a;
    if (const auto bits = FoldAbsorbing(primitive, dtype, *right)) return Constant(result, *bits);
    if (primitive == Primitive::kSub) return a + (0 - b);

    const Instruction& inner = draft_.at(a.id);
    if (inner.opcode == Opcode::kRamp && IsInteger(dtype) &&
        (primitive == Primitive::kLess || primitive == Primitive::kLessEqual)) {
      const uint64_t first = *FoldConstants(primitive, dtype, 0, *right);
      const uint64_t last = *FoldConstants(primitive, dtype, a.lanes() - 1, *right);
      return first == last ? Constant(result, first) : Reg{};
    }
    // (x + 1) + 2 is x + 3, and likewise for products.
    if ((primitive == Primitive::kAdd || primitive == Primitive::kMul) &&
        inner.opcode == Opcode::kApply && inner.primitive == primitive &&
        BitsOf(RegOf(inner.operands.back()))) {
      const Reg x = RegOf(inner.operands.front());
      const Reg constant = RegOf(inner.operands.back());
      return builder_->Apply(primitive, {x, builder_->Apply(primitive, {constant, b})});
    }
    return {};
  }

  Builder* builder_;
  Draft draft_;
};

Builder::Builder() : state_(std::make_unique<State>(this)) {}
Builder::~Builder() = default;

Kernel Builder::Finish() { return Compact(std::exchange(state_->draft(), Draft()).Take()); }

Reg Builder::Buffer(int index, bool read_only) {
  return state_->Add({.opcode = Opcode::kBuffer,
                      .type = kPointerType,
                      .immediate = static_cast<uint64_t>(index),
                      .read_only = read_only});
}

Reg Builder::Scalar(int index) {
  return state_->Add(
      {.opcode = Opcode::kScalar, .type = kIndexType, .immediate = static_cast<uint64_t>(index)});
}

Reg Builder::TileBegin() { return state_->Add({.opcode = Opcode::kTileBegin, .type = kIndexType}); }
Reg Builder::TileEnd() { return state_->Add({.opcode = Opcode::kTileEnd, .type = kIndexType}); }
Reg Builder::Scratch() { return state_->Add({.opcode = Opcode::kScratch, .type = kPointerType}); }

Reg Builder::Bits(DType dtype, uint64_t bits) {
  const DType carrier = IsFloat(dtype) ? UnsignedOfSize(SizeOf(dtype)) : dtype;
  return state_->Constant({dtype}, EncodeInteger(carrier, static_cast<int64_t>(bits)));
}

Reg Builder::Integer(DType dtype, int64_t value) {
  return Bits(dtype, EncodeInteger(dtype, value));
}

Reg Builder::Float(DType dtype, double value) {
  if (IsFloat(dtype)) return Bits(dtype, EncodeFloat(dtype, value));
  return Bits(dtype, value < 0 ? static_cast<uint64_t>(static_cast<int64_t>(value))
                               : static_cast<uint64_t>(value));
}

Reg Builder::Table(DType dtype, absl::Span<const uint64_t> elements) {
  return state_->Add({.opcode = Opcode::kTable,
                      .type = kPointerType,
                      .immediate = static_cast<uint64_t>(SizeOf(dtype)),
                      .list = {elements.begin(), elements.end()},
                      .read_only = true});
}

Reg Builder::Apply(Primitive primitive, absl::Span<const Reg> operands) {
  const int lanes = WidestOf(operands);
  absl::InlinedVector<Reg, 3> widened;
  for (const Reg& operand : operands) widened.push_back(Splat(operand, lanes));
  return state_->Apply(primitive, absl::MakeSpan(widened));
}

Reg Builder::Convert(Reg x, DType dtype) {
  const Type type{dtype, x.lanes()};
  if (x.type == type) return x;
  if (const auto bits = state_->BitsOf(x); bits && !IsFloat(x.dtype()) && !IsFloat(dtype)) {
    return state_->Constant(type, EncodeInteger(dtype, DecodeInteger(x.dtype(), *bits)));
  }
  return state_->Add({.opcode = Opcode::kConvert, .type = type, .operands = {x.id}});
}

Reg Builder::Bitcast(Reg x, DType dtype) {
  const Type type{dtype, x.lanes()};
  if (x.type == type) return x;
  if (const auto bits = state_->BitsOf(x); bits && SizeOf(dtype) == SizeOf(x.dtype())) {
    return Splat(Bits(dtype, *bits), x.lanes());
  }
  return state_->Add({.opcode = Opcode::kBitcast, .type = type, .operands = {x.id}});
}

Reg Builder::Splat(Reg x, int lanes) {
  if (x.lanes() == lanes) return x;
  const Type type{x.dtype(), lanes};
  if (const auto bits = state_->BitsOf(x)) return state_->Constant(type, *bits);
  return state_->Add({.opcode = Opcode::kSplat, .type = type, .operands = {x.id}});
}

Reg Builder::Ramp(DType dtype, int lanes) {
  if (lanes == 1) return Bits(dtype, 0);
  return state_->Add({.opcode = Opcode::kRamp, .type = {dtype, lanes}});
}

Reg Builder::Shuffle(Reg a, Reg b, absl::Span<const int> picks) {
  const int lanes = WidestOf({a, b});
  return state_->Add({.opcode = Opcode::kShuffle,
                      .type = {a.dtype(), static_cast<int>(picks.size())},
                      .operands = {Splat(a, lanes).id, Splat(b, lanes).id},
                      .list = {picks.begin(), picks.end()}});
}

Reg Builder::Any(Reg mask) {
  if (const auto bits = state_->BitsOf(mask)) return Bits(mask.dtype(), *bits);
  mask = state_->Unsplat(mask);
  if (mask.lanes() == 1) return mask;
  return state_->Add({.opcode = Opcode::kAny, .type = {DType::kBool}, .operands = {mask.id}});
}

Reg Builder::Offset(Reg pointer, DType dtype, Reg elements) {
  if (IsInteger(elements.dtype())) elements = Convert(elements, DType::kInt64);
  if (state_->BitsOf(elements) == 0) return pointer;
  return state_->Add({.opcode = Opcode::kOffset,
                      .type = kPointerType,
                      .operands = {pointer.id, elements.id},
                      .immediate = static_cast<uint64_t>(SizeOf(dtype)),
                      .read_only = state_->IsReadOnly(pointer)});
}

Reg Builder::Load(Reg pointer, DType dtype, int lanes, Reg mask, bool aligned) {
  return state_->Access({.opcode = Opcode::kLoad,
                         .type = {dtype, lanes},
                         .operands = {pointer.id},
                         .immediate = aligned && lanes > 1},
                        state_->Unsplat(mask));
}

void Builder::Store(Reg pointer, Reg value, Reg mask, bool aligned) {
  value = Splat(value, WidestOf({value, mask}));
  state_->Access({.opcode = Opcode::kStore,
                  .operands = {pointer.id, value.id},
                  .immediate = aligned && value.lanes() > 1},
                 state_->Unsplat(mask));
}

Reg Builder::Gather(Reg pointer, DType dtype, Reg offsets, Reg mask) {
  const int lanes = WidestOf({offsets, mask});
  if (lanes == 1) return Load(Offset(pointer, dtype, offsets), dtype, 1, mask);
  return state_->Access({.opcode = Opcode::kGather,
                         .type = {dtype, lanes},
                         .operands = {pointer.id, Splat(offsets, lanes).id}},
                        mask ? Splat(mask, lanes) : mask);
}

void Builder::Scatter(Reg pointer, Reg offsets, Reg value, Reg mask) {
  const int lanes = WidestOf({offsets, value, mask});
  if (lanes == 1) return Store(Offset(pointer, value.dtype(), offsets), value, mask);
  const Instruction scatter{
      .opcode = Opcode::kScatter,
      .operands = {pointer.id, Splat(offsets, lanes).id, Splat(value, lanes).id}};
  state_->Access(scatter, mask ? Splat(mask, lanes) : mask);
}

void Builder::StoreUncached(Reg pointer, Reg value) {
  state_->Add({.opcode = Opcode::kStoreUncached, .operands = {pointer.id, value.id}},
              Placement::kHere);
}

void Builder::Prefetch(Reg pointer, int level) {
  state_->Add({.opcode = Opcode::kPrefetch,
               .operands = {pointer.id},
               .immediate = static_cast<uint64_t>(level)},
              Placement::kHere);
}

Variable Builder::Declare(Reg initial) {
  const Reg declaration =
      state_->Add({.opcode = Opcode::kDeclare, .type = initial.type, .operands = {initial.id}},
                  Placement::kHere);
  return {declaration.id, declaration.type};
}

Reg Builder::Get(Variable variable) {
  return state_->Add({.opcode = Opcode::kGet, .type = variable.type, .operands = {variable.id}},
                     Placement::kHere);
}

void Builder::Set(Variable variable, Reg value) {
  state_->Add(
      {.opcode = Opcode::kSet, .operands = {variable.id, Splat(value, variable.type.lanes).id}},
      Placement::kHere);
}

void Builder::For(Reg begin, Reg end, int64_t step, absl::FunctionRef<void(Reg)> body,
                  bool never_empty) {
  if (begin.id == end.id) return;
  const std::optional<uint64_t> first = state_->BitsOf(begin);
  const std::optional<uint64_t> limit = state_->BitsOf(end);
  if (first && limit && begin.type == kIndexType && end.type == kIndexType && step > 0) {
    if (static_cast<int64_t>(*first) >= static_cast<int64_t>(*limit)) return;
    if (*limit - *first <= static_cast<uint64_t>(step)) return body(begin);
    never_empty = true;
  }
  state_->draft().AddNested({.opcode = Opcode::kFor,
                             .type = kIndexType,
                             .operands = {begin.id, end.id},
                             .immediate = static_cast<uint64_t>(step),
                             .never_empty = never_empty},
                            1, never_empty, [&](int id, int) { body(state_->RegOf(id)); });
}

void Builder::While(absl::FunctionRef<Reg()> condition, absl::FunctionRef<void()> body) {
  state_->draft().AddNested({.opcode = Opcode::kLoop}, 1, /*always_runs=*/true, [&](int, int) {
    const Reg goes_on = condition();
    state_->Add({.opcode = Opcode::kExitUnless, .operands = {goes_on.id}}, Placement::kHere);
    state_->draft().MayLeaveBlock();
    if (state_->BitsOf(goes_on) != 0) body();
  });
}

void Builder::If(Reg condition, absl::FunctionRef<void()> then) {
  If(condition, then, [] {});
}

void Builder::If(Reg condition, absl::FunctionRef<void()> then,
                 absl::FunctionRef<void()> otherwise) {
  if (const auto bits = state_->BitsOf(condition)) return *bits != 0 ? then() : otherwise();
  state_->draft().AddNested({.opcode = Opcode::kIf, .operands = {condition.id}}, 2,
                            /*always_runs=*/false,
                            [&](int, int position) { position == 0 ? then() : otherwise(); });
}

void Builder::Fail(int check, Reg value) {
  state_->Add(
      {.opcode = Opcode::kFail, .operands = {value.id}, .immediate = static_cast<uint64_t>(check)},
      Placement::kHere);
  state_->draft().MayLeaveKernel();
}

Reg Builder::Thread() { return state_->Add({.opcode = Opcode::kThread, .type = {DType::kInt32}}); }

void Builder::Barrier() { state_->Add({.opcode = Opcode::kBarrier}, Placement::kHere); }

Reg Builder::Exchange(Reg value, Reg thread) {
  return state_->Add(
      {.opcode = Opcode::kExchange, .type = value.type, .operands = {value.id, thread.id}},
      Placement::kHere);
}

Reg Builder::LoadMatrices(Reg row, DType dtype, bool transposed) {
  return state_->Add({.opcode = Opcode::kLoadMatrices,
                      .type = {dtype, 8},
                      .operands = {row.id},
                      .immediate = transposed},
                     Placement::kHere);
}

Reg Builder::MatrixFma(Reg a, Reg b, Reg c) {
  return state_->Add({.opcode = Opcode::kMatrixFma, .type = c.type, .operands = {a.id, b.id, c.id}},
                     Placement::kHere);
}

Reg Like(Reg model, double number) { return model.builder->Float(model.dtype(), number); }

}  // namespace rondel::loop
