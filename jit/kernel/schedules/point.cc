#include "jit/kernel/schedules/point.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "absl/algorithm/container.h"
#include "jit/kernel/math/scalar_ops.h"

namespace rondel::kernel {
namespace {

using Kind = Formula::Kind;

// The maximum or minimum of a float and a number, as in a ReLU, or else null. With `x` second, the
// plain instruction keeps its NaN. It also keeps its -0, which adding zero clears.
Reg Limited(ScalarOp op, Reg x, const Formula& limit) {
  if (limit.kind != Kind::kConstant || !IsFloat(limit.dtype) || IsHalf(limit.dtype)) return {};
  const double number = DecodeFloat(limit.dtype, limit.bits);
  if (std::isnan(number) || (number == 0 && std::signbit(number))) return {};
  const Reg result = op == ScalarOp::kMax ? Max(Like(x, number), x) : Min(Like(x, number), x);
  return number == 0 ? result + 0.0 : result;
}

}  // namespace

bool IsAlignedAlong(const Formula& access, const Atom& variable, int lanes) {
  const int elements = std::min(lanes, loop::kMaxAccessBytes / SizeOf(access.dtype));
  return StrideOf(access.dim, variable) == Dim(1) &&
         Mod(access.dim.Substitute(variable, 0), elements) == 0;
}

Point::Point(Writer& writer, const Formulas& formulas, Lanes lanes)
    : writer_(writer),
      builder_(writer.builder()),
      formulas_(formulas),
      lanes_(lanes),
      values_(formulas.all().size()) {}

Reg Point::ValueOf(int id) {
  if (!values_[id]) values_[id] = Compute(formulas_[id]);
  return values_[id];
}

Reg Point::Compute(const Formula& formula) {
  if (const auto held = writer_.loaded.find(&formula); held != writer_.loaded.end())
    return held->second;
  switch (formula.kind) {
    case Kind::kIndex:
      return builder_.Convert(EmitVarying(formula.dim, NarrowestFor(formula.dim)), DType::kInt64);
    case Kind::kNonNegative:
      return 0.0 <= EmitVarying(formula.dim, NarrowestFor(formula.dim));
    case Kind::kApply:
      return Apply(formula);
    case Kind::kLoad:
      return Load(formula);
    default:
      return builder_.Bits(formula.dtype, formula.bits);
  }
}

// A product that something else uses too is rounded, so that both users see the same number.
bool Point::IsLoneProduct(int id) const {
  const Formula& formula = formulas_[id];
  return formula.kind == Kind::kApply && formula.op == ScalarOp::kMul && formula.uses == 1 &&
         IsFloat(formula.dtype) && !IsHalf(formula.dtype);
}

Reg Point::AddTo(Reg total, int id) {
  if (!IsLoneProduct(id)) return EmitScalarOp(ScalarOp::kAdd, total.dtype(), {total, ValueOf(id)});
  const Reg factor = ValueOf(formulas_[id].operands[0]);
  return Fma(factor, ValueOf(formulas_[id].operands[1]), total);
}

Reg Point::Apply(const Formula& formula) {
  for (int side = 0; formula.op == ScalarOp::kAdd && side < 2; ++side) {
    const int product = formula.operands[side];
    if (IsLoneProduct(product)) return AddTo(ValueOf(formula.operands[1 - side]), product);
  }
  absl::InlinedVector<Reg, 3> operands;
  for (const int operand : formula.operands) operands.push_back(ValueOf(operand));
  if (formula.decays) return EmitDecay(operands[0]);
  if (formula.op == ScalarOp::kMax || formula.op == ScalarOp::kMin) {
    if (const Reg limited = Limited(formula.op, operands[0], formulas_[formula.operands[1]]))
      return limited;
  }
  return EmitScalarOp(formula.op, formula.dtype, operands);
}

Reg Point::Load(const Formula& load) {
  if (const auto held = writer_.in_registers.find(load.root); held != writer_.in_registers.end()) {
    return held->second;
  }
  const Reg guard = Both(load.operands.empty() ? Reg() : ValueOf(load.operands[0]), lanes_.exists);
  const Reg mask = Both(guard, lanes_.mask);
  const Address address = AddressOf(load);
  switch (address.form) {
    case Address::Form::kUniform:
      return builder_.Load(address.pointer, load.dtype, 1,
                           guard && guard.lanes() > 1 ? builder_.Any(mask) : guard);
    case Address::Form::kForward:
      return builder_.Load(address.pointer, load.dtype, lanes_.count, mask, address.is_aligned);
    case Address::Form::kBackward:
      return Reversed(builder_.Load(address.pointer, load.dtype, lanes_.count, Reversed(mask)));
    default:
      return builder_.Gather(address.pointer, load.dtype, address.offsets, mask);
  }
}

void Point::Store(int id, Reg value, Reg wanted) {
  const Reg mask = Both(Both(lanes_.mask, lanes_.exists), wanted);
  const Address address = AddressOf(formulas_[id]);
  const Reg vector = builder_.Splat(value, lanes_.count);
  if (!mask && address.form == Address::Form::kForward &&
      writer_.uncached.contains(&formulas_[id])) {
    builder_.StoreUncached(address.pointer, vector);
  } else if (lanes_.count == 1 || address.form == Address::Form::kForward) {
    builder_.Store(address.pointer, vector, mask, address.is_aligned);
  } else if (address.form == Address::Form::kBackward) {
    builder_.Store(address.pointer, Reversed(vector), Reversed(mask));
  } else {
    const Reg offsets = address.offsets ? address.offsets : builder_.Integer(DType::kInt32, 0);
    builder_.Scatter(address.pointer, builder_.Splat(offsets, lanes_.count), vector, mask);
  }
}

void Point::Check(Reg value, Reg ok, const std::string& message) {
  Reg bad = builder_.Splat(Both(ok == 0.0, Both(lanes_.mask, lanes_.exists)), lanes_.count);
  builder_.If(lanes_.count > 1 ? builder_.Any(bad) : bad, [&] {
    Reg first = builder_.Splat(value, lanes_.count);
    // Each round keeps, of two neighbours, the earlier if it is bad.
    while (first.lanes() > 1) {
      const auto every_other = [&](Reg vector, int start) {
        std::vector<int> picks;
        for (int lane = start; lane < vector.lanes(); lane += 2) picks.push_back(lane);
        return builder_.Shuffle(vector, vector, picks);
      };
      first = Select(every_other(bad, 0), every_other(first, 0), every_other(first, 1));
      bad = every_other(bad, 0) | every_other(bad, 1);
    }
    builder_.Fail(writer_.AddCheck(message), first);
  });
}

Point::Address Point::AddressOf(const Formula& access) {
  const Reg memory = writer_.MemoryOf(*access.root);
  const auto at = [&](const Dim& uniform) { return Advance(memory, access.dtype, uniform); };
  std::vector<Term> terms;
  for (const Term& term : access.dim.terms()) {
    if (Varies(Dim(0, {term}))) terms.push_back(term);
  }
  if (terms.empty()) return {Address::Form::kUniform, at(access.dim)};

  const Dim varying(0, std::move(terms));
  const std::optional<Dim> stride = StrideOf(varying, *lanes_.variable);
  if (!stride || Varies(*stride) || Varies(varying.Substitute(*lanes_.variable, 0))) {
    return {Address::Form::kScattered, at(access.dim - varying),
            EmitVarying(varying, NarrowestFor(varying))};
  }
  if (*stride == 1) {
    const bool is_aligned =
        writer_.is_gpu() && IsAlignedAlong(access, *lanes_.variable, lanes_.count);
    return {Address::Form::kForward, at(access.dim), {}, is_aligned};
  }
  if (*stride == -1) return {Address::Form::kBackward, at(access.dim - (lanes_.count - 1))};
  const DType dtype = NarrowestFor(*stride * lanes_.count);
  return {Address::Form::kScattered, at(access.dim),
          builder_.Ramp(dtype, lanes_.count) * EmitVarying(*stride, dtype)};
}

// Adds the terms of outer loops first, so that the builder can hoist them. The constant is an
// argument, so that kernels which read different slices share their code.
Reg Point::Advance(Reg pointer, DType dtype, const Dim& uniform) {
  std::vector<std::pair<int, Dim>> terms;
  for (const Term& term : uniform.terms()) {
    auto& [depth, dim] = terms.emplace_back(0, Dim(0, {term}));
    dim.ForEachSymbol([&, &depth = depth](const AtomRef& symbol) {
      const bool from_data = formulas_.LookupOf(*symbol) != kNoFormula;
      depth =
          std::max(depth, from_data ? std::numeric_limits<int>::max() : writer_.DepthOf(*symbol));
    });
  }
  std::ranges::stable_sort(terms, {}, &std::pair<int, Dim>::first);
  if (uniform.constant() != 0) {
    pointer = builder_.Offset(pointer, dtype, writer_.Parameter(uniform.constant()));
  }
  for (const auto& [depth, dim] : terms) {
    // A GPU's registers have 32 bits.
    const DType width = writer_.is_gpu() ? NarrowestFor(dim) : DType::kInt64;
    const Reg elements = EmitDim(builder_, dim, width, [&](const Atom& symbol) {
      const int lookup = formulas_.LookupOf(symbol);
      return lookup != kNoFormula ? ValueOf(lookup) : writer_.ValueOf(symbol);
    });
    pointer = builder_.Offset(pointer, dtype, elements);
  }
  return pointer;
}

bool Point::Varies(const Dim& dim) {
  bool varies = false;
  dim.ForEachSymbol([&](const AtomRef& symbol) {
    if (lanes_.count == 1 || varies) return;
    const int lookup = formulas_.LookupOf(*symbol);
    varies = lookup != kNoFormula ? ValueOf(lookup).lanes() > 1 : *symbol == *lanes_.variable;
  });
  return varies;
}

Reg Point::EmitVarying(const Dim& dim, DType dtype) {
  return EmitDim(builder_, dim, dtype, [&](const Atom& symbol) {
    if (const int lookup = formulas_.LookupOf(symbol); lookup != kNoFormula) return ValueOf(lookup);
    const Reg first = builder_.Convert(writer_.ValueOf(symbol), dtype);
    const bool varies = lanes_.count > 1 && symbol == *lanes_.variable;
    return varies ? first + builder_.Ramp(dtype, lanes_.count) : first;
  });
}

Reg Point::Reversed(Reg vector) {
  if (!vector || vector.lanes() == 1) return vector;
  std::vector<int> picks(vector.lanes());
  std::iota(picks.rbegin(), picks.rend(), 0);
  return builder_.Shuffle(vector, vector, picks);
}

}  // namespace rondel::kernel
