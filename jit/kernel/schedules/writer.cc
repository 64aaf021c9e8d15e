#include "jit/kernel/schedules/writer.h"

#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "runtime/buffer.h"
#include "runtime/kernel_abi.h"

namespace rondel::kernel {
namespace {

bool FitsInt32(const Dim& dim) {
  const Interval bounds = dim.Bounds();
  if (bounds.min < std::numeric_limits<int32_t>::min() ||
      bounds.max > std::numeric_limits<int32_t>::max()) {
    return false;
  }
  // Sums and products may wrap on the way, but what is divided or compared may not.
  return absl::c_all_of(dim.terms(), [](const Term& term) {
    return absl::c_all_of(term.factors, [](const AtomRef& atom) {
      return atom->is_symbol() || (FitsInt32(atom->a) && FitsInt32(atom->b));
    });
  });
}

Reg EmitAtom(loop::Builder& builder, const Atom& atom, DType dtype,
             absl::FunctionRef<Reg(const Atom&)> value_of) {
  if (atom.is_symbol()) return builder.Convert(value_of(atom), dtype);
  const Reg a = EmitDim(builder, atom.a, dtype, value_of);
  Reg b = EmitDim(builder, atom.b, dtype, value_of);
  if (atom.kind == Atom::Kind::kMin) return Min(a, b);
  if (atom.kind == Atom::Kind::kMax) return Max(a, b);

  const bool is_quotient = atom.kind == Atom::Kind::kFloorDiv;
  const Reg divisor = atom.b.Bounds().min > 0 ? b : Max(b, Like(b, 1));
  Reg result;
  if (ProvablyNonNegative(atom.a)) {
    const DType plain = UnsignedOfSize(SizeOf(dtype));
    const Reg x = builder.Bitcast(a, plain);
    const Reg y = builder.Bitcast(divisor, plain);
    result = builder.Bitcast(is_quotient ? x / y : x % y, dtype);
  } else {
    const Reg rest = a % divisor;
    result = is_quotient ? a / divisor - builder.Convert(rest < 0.0, dtype)
                         : Select(rest < 0.0, rest + divisor, rest);
  }
  return atom.b.Bounds().min > 0 || !is_quotient ? result : Select(b == 0.0, b, result);
}

}  // namespace

DType NarrowestFor(const Dim& dim) { return FitsInt32(dim) ? DType::kInt32 : DType::kInt64; }

Reg EmitDim(loop::Builder& builder, const Dim& dim, DType dtype,
            absl::FunctionRef<Reg(const Atom&)> value_of) {
  Reg sum = builder.Integer(dtype, dim.constant());
  for (const Term& term : dim.terms()) {
    Reg product = builder.Integer(dtype, term.coefficient);
    for (const AtomRef& atom : term.factors) {
      product = product * EmitAtom(builder, *atom, dtype, value_of);
    }
    sum = sum + product;
  }
  return sum;
}

Writer::Writer(const Plan& plan, const Context& context)
    : context_(context), is_gpu_(IsGpu(plan.device)) {
  for (const Pass& pass : plan.passes) {
    for (const Value& member : pass.members) members_.insert(member.node());
  }
  work().scratch_bytes = is_gpu_ ? 0 : kMinScratchBytes;
}

Source Writer::Finish() {
  source_.code = builder_.Finish();
  return std::move(source_);
}

Reg Writer::MemoryOf(const Node& root) {
  Reg& pointer = memory_[&root];
  if (!pointer) {
    const bool changes = Computes(root) || MayOverwrite(root);
    pointer = builder_.Buffer(static_cast<int>(source_.buffers.size()), /*read_only=*/!changes);
    source_.buffers.push_back(&root);
  }
  return pointer;
}

Reg Writer::AllocateScratch(const Dim& bytes) {
  const Reg pointer =
      builder_.Offset(builder_.Scratch(), DType::kUInt8, ValueOf(work().scratch_bytes));
  work().scratch_bytes =
      work().scratch_bytes + CeilDiv(bytes, Buffer::kAlignment) * Buffer::kAlignment;
  return pointer;
}

void Writer::GiveScratchRow(const Node& root, const Dim& elements) {
  memory_[&root] = AllocateScratch(elements * SizeOf(root.type().dtype));
}

int Writer::AddCheck(std::string message) {
  work().checks.push_back(std::move(message));
  return static_cast<int>(work().checks.size());
}

Reg Writer::Parameter(const Dim& value) {
  std::vector<Dim>& scalars = work().scalars;
  const auto index = absl::c_find(scalars, value) - scalars.begin();
  if (index == std::ssize(scalars)) scalars.push_back(value);
  return builder_.Scalar(static_cast<int>(index));
}

void Writer::Bind(const Dim& variable, Reg value) {
  if (const Atom* symbol = variable.AsSymbol()) variables_[symbol->name] = {value, ++depth_};
}

void Writer::Rebind(const Dim& variable, Reg value) {
  if (const Atom* symbol = variable.AsSymbol()) variables_.at(symbol->name).value = value;
}

int Writer::DepthOf(const Atom& symbol) const {
  return symbol.kind == Atom::Kind::kIndex ? variables_.at(symbol.name).depth : 0;
}

Reg Writer::ValueOf(const Atom& symbol) {
  if (symbol.kind == Atom::Kind::kIndex) return variables_.at(symbol.name).value;
  return Parameter(Dim(std::make_shared<const Atom>(symbol)));
}

Reg Writer::ValueOf(const Dim& dim) {
  return EmitDim(builder_, dim, DType::kInt64, [&](const Atom& symbol) { return ValueOf(symbol); });
}

void Writer::ForEachTile(const Loops& loops, absl::FunctionRef<void()> body) {
  work().tiles = TripCount(loops);
  const auto run_tile = [&](Reg tile) {
    std::vector<Reg> values(loops.size());
    Reg rest = builder_.Bitcast(tile, DType::kUInt64);
    for (size_t i = loops.size(); i-- > 0;) {
      const Reg extent = builder_.Bitcast(ValueOf(Max(loops[i].extent, 1)), DType::kUInt64);
      values[i] = builder_.Bitcast(i == 0 ? rest : rest % extent, DType::kInt64);
      rest = rest / extent;
    }
    for (size_t i = 0; i < loops.size(); ++i) Bind(loops[i].variable, values[i]);
    body();
  };
  if (work().tiles == 1) {
    run_tile(builder_.Index(0));
  } else {
    builder_.For(builder_.TileBegin(), builder_.TileEnd(), 1, run_tile, /*never_empty=*/true);
  }
}

void Writer::ForEach(absl::Span<const Loop> loops, absl::FunctionRef<void()> body) {
  if (loops.empty()) return body();
  const Loop& loop = loops.front();
  const auto trip = [&](Reg value) {
    Bind(loop.variable, value);
    ForEach(loops.subspan(1), body);
  };
  builder_.For(builder_.Index(0), ValueOf(loop.extent), 1, trip, loop.extent.Bounds().min > 0);
}

void Writer::Unrolled(absl::Span<const Loop> loops, absl::FunctionRef<void()> body) {
  if (loops.empty()) return body();
  for (int64_t trip = 0; trip < loops.front().extent.constant(); ++trip) {
    Bind(loops.front().variable, builder_.Index(trip));
    Unrolled(loops.subspan(1), body);
  }
}

Lanes Writer::BindVector(const Loop& loop, Reg first, int lanes) {
  if (loop.variable.is_constant()) return {};
  Bind(loop.variable, first);
  if (Mod(loop.extent, lanes) == 0) return {loop.variable.AsSymbol(), lanes};
  const Reg count = Min(ValueOf(loop.extent) - first, builder_.Index(lanes));
  return {loop.variable.AsSymbol(), lanes,
          builder_.Ramp(DType::kInt32, lanes) < builder_.Convert(count, DType::kInt32)};
}

void Writer::ForEachVector(const Loop& loop, Reg begin, Reg end, int lanes,
                           absl::FunctionRef<void(const Lanes&)> body) {
  const auto trip = [&](Reg first, Reg mask) {
    Bind(loop.variable, first);
    body({loop.variable.AsSymbol(), lanes, mask});
  };
  const bool has_tail = Mod(loop.extent, lanes) != 0;
  const Reg whole_end = has_tail ? end & builder_.Index(-lanes) : end;
  if (loop.extent.Bounds().max >= lanes) {
    // Loads only leave a loop that is known to run, and what is computed from them leaves with
    // them.
    builder_.If(begin < whole_end, [&] {
      builder_.For(
          begin, whole_end, lanes, [&](Reg first) { trip(first, {}); }, /*never_empty=*/true);
    });
  }
  if (!has_tail) return;
  builder_.If(whole_end < end, [&] {
    const Reg count = builder_.Convert(ValueOf(Mod(loop.extent, lanes)), DType::kInt32);
    trip(whole_end, builder_.Ramp(DType::kInt32, lanes) < count);
  });
}

}  // namespace rondel::kernel
