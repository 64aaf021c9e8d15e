#include "jit/user_kernel/lines.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "jit/graph/build.h"
#include "jit/kernel/schedules/indexing.h"
#include "jit/user_kernel/symbols.h"

namespace rondel::user_kernel {
namespace {

using kernel::Index;

constexpr int kMaxDepth = 64;
constexpr int64_t kMaxComplexity = 64;

bool IsExact(const Dim& dim, DType dtype) {
  const auto is_unsaturated = [](const Term& term) { return IsTame(term.coefficient); };
  if (dim.Complexity() > kMaxComplexity || !IsTame(dim.constant()) ||
      !absl::c_all_of(dim.terms(), is_unsaturated)) {
    return false;
  }
  const auto [min, max] = dim.Bounds();
  return dtype == DType::kInt64 ||
         (IsTame(dim) && min >= (IsSigned(dtype) ? RangeOf(dtype).min : 0) &&
          max <= RangeOf(dtype).max);
}

std::optional<Dim> Apply(ScalarOp op, const std::vector<Dim>& x) {
  if (op == ScalarOp::kCast) return x[0];
  if (op == ScalarOp::kNeg) return -x[0];
  if (op == ScalarOp::kAdd) return x[0] + x[1];
  if (op == ScalarOp::kSub) return x[0] - x[1];
  if (op == ScalarOp::kMul) return x[0] * x[1];
  if (!absl::c_all_of(x, IsTame)) return std::nullopt;
  if (op == ScalarOp::kMin) return Min(x[0], x[1]);
  if (op == ScalarOp::kMax) return Max(x[0], x[1]);
  if (x[1].Bounds().min <= 0) return std::nullopt;
  return op == ScalarOp::kMod ? Mod(x[0], x[1]) : FloorDiv(x[0], x[1]);
}

bool HasFormula(ScalarOp op) {
  using enum ScalarOp;
  return absl::c_linear_search(
      std::array{kCast, kNeg, kAdd, kSub, kMul, kMin, kMax, kMod, kFloorDiv}, op);
}

// Evaluates integers at a symbolic index.
class Evaluator {
 public:
  explicit Evaluator(RoutineWriter& writer) : writer_(writer) {}

  std::optional<Dim> At(const Value& value, const Index& index, int depth = 0) {
    if (!IsInteger(value.dtype())) return std::nullopt;
    const std::pair key(value.node(), index);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    std::optional<Dim> dim;
    // What a stored value was computed from may have been overwritten since.
    if (depth < kMaxDepth && !writer_.IsInMemory(value)) dim = Derive(value, index, depth + 1);
    if (dim && !IsExact(*dim, value.dtype())) dim.reset();
    if (!dim && ElementCount(value.shape()) == 1) dim = writer_.SymbolFor(value);
    return known_[key] = dim;
  }

 private:
  std::optional<Dim> Derive(const Value& value, const Index& index, int depth) {
    const Opcode opcode = value->opcode();
    if (opcode == Opcode::kConstant) return DecodeInteger(value.dtype(), value->ints()[0]);
    if (opcode == Opcode::kDimValue) return value->dims()[0];
    if (opcode == Opcode::kIota) return kernel::PositionOf(index, value.shape());
    if (IsView(opcode))
      return At(value->operand(0), kernel::SourceIndex(*value.node(), index), depth);
    if (opcode == Opcode::kGather && value->operand(0).rank() == 1) {
      const std::optional<Dim> picked = At(value->operand(1), index, depth);
      return picked ? At(value->operand(0), {*picked}, depth) : std::nullopt;
    }
    if (opcode != Opcode::kMap || !HasFormula(value->operation().scalar_op)) return std::nullopt;
    std::vector<Dim> operands;
    for (const Value& operand : value->operands()) {
      std::optional<Dim> dim = At(operand, kernel::BroadcastIndex(index, operand.shape()), depth);
      if (!dim) return std::nullopt;
      operands.push_back(*std::move(dim));
    }
    return Apply(value->operation().scalar_op, operands);
  }

  RoutineWriter& writer_;
  absl::flat_hash_map<std::pair<const Node*, Index>, std::optional<Dim>> known_;
};

bool HasVariables(const Dim& dim) {
  bool found = false;
  dim.ForEachSymbol([&](const AtomRef& symbol) { found |= symbol->kind == Atom::Kind::kIndex; });
  return found;
}

}  // namespace

Line operator+(Line a, const Line& b) {
  a.start = a.start + b.start;
  for (size_t axis = 0; axis < b.strides.size(); ++axis) {
    a.strides[axis] = a.strides[axis] + b.strides[axis];
  }
  return a;
}

Line operator*(Line line, const Dim& factor) {
  line.start = line.start * factor;
  for (Dim& stride : line.strides) stride = stride * factor;
  return line;
}

std::optional<Line> LineOf(RoutineWriter& writer, const Value& integers, const Shape& shape) {
  const Index index = kernel::IndexOver(shape, "element");
  const std::optional<Dim> element =
      Evaluator(writer).At(integers, kernel::BroadcastIndex(index, integers.shape()));
  if (!element) return std::nullopt;
  Line line = {RecombineDivisions(*element), std::vector<Dim>(shape.size())};
  Dim span = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Atom* variable = index[axis].AsSymbol();
    if (variable == nullptr) continue;
    const std::optional<Dim> stride = kernel::StrideOf(line.start, *variable);
    if (!stride || HasVariables(*stride)) return std::nullopt;
    const auto [least, most] = stride->Bounds();
    span = span + *stride * shape[axis] * (least < 0 ? -1 : 1);
    if ((least < 0 && most > 0) || !IsTame(span)) return std::nullopt;
    line.strides[axis] = *stride;
    line.start = line.start.Substitute(*variable, 0);
  }
  return line;
}

Dim DimOf(RoutineWriter& writer, const Value& scalar) {
  return Evaluator(writer).At(scalar, {}).value();
}

Reach ReachOf(const Line& line, const Shape& shape) {
  Reach reach = {line.start, line.start};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Dim& end = line.strides[axis].Bounds().min < 0 ? reach.first : reach.last;
    end = end + line.strides[axis] * (shape[axis] - 1);
  }
  return reach;
}

Value Pick(const Value& x, const Line& line, const Shape& shape) {
  return Value({.opcode = Opcode::kStrided,
                .type = {x.dtype(), shape},
                .dims = kernel::Joined({line.start}, line.strides)},
               {x});
}

Value ValuesOf(const Line& line, const Shape& shape) {
  return Pick(build::Iota({kMaxElements}), line, shape);
}

}  // namespace rondel::user_kernel
