#include "jit/kernel/schedules/accumulator.h"

#include <numeric>
#include <vector>

#include "jit/kernel/math/scalar_ops.h"

namespace rondel::kernel {
namespace {

bool IsFloat32Sum(const Node& node) {
  return node.opcode() == Opcode::kReduce && node.operation().scalar_op == ScalarOp::kAdd &&
         node.type().dtype == DType::kFloat32;
}

// The plain instruction passes on a new NaN. To keep an old one, setting every bit is cheaper than
// choosing between the two.
Reg Combine(ScalarOp op, Reg before, Reg x) {
  if (!IsFloat(x.dtype()) || (op != ScalarOp::kMax && op != ScalarOp::kMin)) {
    return EmitScalarOp(op, x.dtype(), {before, x});
  }
  loop::Builder& builder = *x.builder;
  const DType bits = SignedOfSize(SizeOf(x.dtype()));
  const Reg extreme = builder.Bitcast(op == ScalarOp::kMax ? Max(before, x) : Min(before, x), bits);
  return builder.Bitcast(extreme | -builder.Convert(before != before, bits), x.dtype());
}

}  // namespace

Reg CombineLanes(Reg vector, absl::FunctionRef<Reg(Reg, Reg)> combine) {
  while (vector.lanes() > 1) {
    const auto half = [&](int first) {
      std::vector<int> picks(vector.lanes() / 2);
      std::iota(picks.begin(), picks.end(), first);
      return vector.builder->Shuffle(vector, vector, picks);
    };
    const Reg low = half(0);
    vector = combine(low, half(vector.lanes() / 2));
  }
  return vector;
}

Accumulator::Accumulator(loop::Builder& builder, const Node& node, int lanes, bool flushes)
    : builder_(builder), op_(node.operation().scalar_op), dtype_(node.type().dtype) {
  partial_ = builder.Declare(Identity(PartialDType(node), lanes));
  if (flushes && IsFloat32Sum(node)) flushed_ = builder.Declare(Identity(DType::kFloat64, lanes));
}

DType Accumulator::PartialDType(const Node& node) {
  const ScalarOp op = node.operation().scalar_op;
  // These have no blocks to flush after, and a product may overflow on its way to a finite result.
  const bool widens = node.type().dtype == DType::kFloat32 &&
                      (op == ScalarOp::kAdd || op == ScalarOp::kMul) && !IsFloat32Sum(node);
  return widens ? DType::kFloat64 : node.type().dtype;
}

bool Accumulator::NeedsFlushes(const Node& node, const Dim& steps) {
  return IsFloat32Sum(node) && steps.Bounds().max > kStepsPerFlush;
}

Reg Accumulator::Identity(DType dtype, int lanes) {
  return builder_.Splat(builder_.Bits(dtype, IdentityOf(op_, dtype)), lanes);
}

void Accumulator::Add(Point& point, int element) {
  const DType dtype = partial_.type.dtype;
  const Reg before = builder_.Get(partial_);
  const Reg after = op_ == ScalarOp::kAdd && dtype == dtype_
                        ? point.AddTo(before, element)
                        : Combine(op_, before, builder_.Convert(point.ValueOf(element), dtype));
  const Reg mask = Both(point.lanes().mask, point.lanes().exists);
  builder_.Set(partial_, mask ? Select(mask, after, before) : after);
}

void Accumulator::Flush() {
  if (!flushed_) return;
  const Reg partial = builder_.Convert(builder_.Get(partial_), DType::kFloat64);
  builder_.Set(*flushed_, builder_.Get(*flushed_) + partial);
  builder_.Set(partial_, Identity(dtype_, partial.lanes()));
}

Reg Accumulator::Total() { return builder_.Get(flushed_.value_or(partial_)); }

Reg Accumulator::PerLane() { return builder_.Convert(Total(), dtype_); }

Reg Accumulator::AcrossLanes(Share share) {
  const Reg total = CombineLanes(Total(), [&](Reg a, Reg b) { return Combine(op_, a, b); });
  return builder_.Convert(share(op_, total), dtype_);
}

}  // namespace rondel::kernel
