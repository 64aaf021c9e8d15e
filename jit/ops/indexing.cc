#include "jit/ops/formulas.h"
#include "jit/ops/indices.h"
#include "jit/ops/ops.h"
#include "jit/ops/promotion.h"
#include "jit/ops/selection.h"
#include "jit/ops/shapes.h"
#include "jit/ops/subscript.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

// Whether the subscript is one mask and each element that it picks gets the same values. Such a
// write needs no count of those elements, so it compiles.
bool IsMaskedFill(const Subscript& subscript, const Operand& source) {
  if (subscript.arrays.size() != 1 || !subscript.arrays[0].is_mask()) return false;
  const auto* tensor = std::get_if<Tensor>(&source);
  if (tensor == nullptr || tensor->rank() == 0) return true;
  const ArrayIndex& mask = subscript.arrays[0];
  return tensor->rank() <= subscript.view.rank() - mask.axis - mask.axis_count();
}

absl::Status MaskedFill(Context& c, const Tensor& view, const ArrayIndex& mask,
                        const Operand& source) {
  const Shape inner = SizesOf(view.shape(), mask.axis + mask.axis_count(), view.rank());
  RD_ASSIGN_OR_RETURN(const Value value, ReadSource(c, source, view.dtype(), inner.size()));
  RD_RETURN_IF_ERROR(RequireBroadcasts(c, value.shape(), inner));
  const Value picked = WithTrailingAxes(mask.value, static_cast<int>(inner.size()));
  return c.tracer().Write(view, build::Select(picked, value, c.Read(view)));
}

}  // namespace

absl::Status Assign(Context& c, const Tensor& x, const Operand& value) {
  RD_ASSIGN_OR_RETURN(const Value source, ReadSource(c, value, x.dtype(), x.rank()));
  RD_RETURN_IF_ERROR(RequireBroadcasts(c, source.shape(), x.shape()));
  return c.tracer().Write(x, source);
}

Result Getitem(Context& c, const Tensor& x, const Index& index) {
  if (IsReference(c, x)) {
    RD_ASSIGN_OR_RETURN(const Selection selection, Select(c, x, index));
    return c.tracer().kernel()->Index(c.tracer(), selection);
  }
  RD_ASSIGN_OR_RETURN(const Subscript subscript, ParseSubscript(c, x, index));
  if (subscript.arrays.empty()) return subscript.view;
  return ApplyArrays(c, subscript, c.Read(subscript.view));
}

absl::Status Setitem(Context& c, const Tensor& x, const Index& index, const Operand& value) {
  if (IsReference(c, x)) {
    RD_ASSIGN_OR_RETURN(const Selection selection, Select(c, x, index));
    return Assign(c, c.tracer().kernel()->Refer(selection), value);
  }
  RD_ASSIGN_OR_RETURN(const Subscript subscript, ParseSubscript(c, x, index));
  const Tensor& view = subscript.view;
  if (subscript.arrays.empty()) return Assign(c, view, value);
  if (IsMaskedFill(subscript, value)) return MaskedFill(c, view, subscript.arrays[0], value);
  RD_ASSIGN_OR_RETURN(const Value positions, ApplyArrays(c, subscript, Tracer::Positions(view)));
  RD_RETURN_IF_ERROR(CheckLimits(positions));
  RD_ASSIGN_OR_RETURN(const Value source, ReadSource(c, value, x.dtype(), positions.rank()));
  RD_RETURN_IF_ERROR(RequireBroadcasts(c, source.shape(), positions.shape()));
  return c.tracer().WriteAt(view, positions, source);
}

Result Take(Context& c, const Tensor& x, const Tensor& indices, std::optional<int64_t> axis) {
  const Value source = axis ? c.Read(x) : Flatten(c.Read(x));
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis.value_or(0), source.rank()));
  RD_ASSIGN_OR_RETURN(const Value checked, CheckedIndices(c, c.Read(indices), source.dim(along)));
  return build::Gather(source, checked, along);
}

Result TakeAlongAxis(Context& c, const Tensor& x, const Tensor& indices, int64_t axis) {
  RD_ASSIGN_OR_RETURN(const int along, NormalizeAxis(axis, x.rank()));
  RD_RETURN_IF_ERROR(CheckRank("indices", indices, x.rank()));
  Shape lines = x.shape();
  lines[along] = 1;
  RD_RETURN_IF_ERROR(BroadcastTogether(c, lines, indices.shape()).status());
  RD_ASSIGN_OR_RETURN(const Value checked, CheckedIndices(c, c.Read(indices), x.dim(along)));
  return GatherAlong(c.Read(x), checked, along);
}

Result Embedding(Context& c, const Tensor& table, const Tensor& ids) {
  RD_RETURN_IF_ERROR(CheckMinRank("table", table, 1));
  RD_ASSIGN_OR_RETURN(const Value rows,
                      CheckedIndices(c, c.Read(ids), table.dim(0), Negatives::kRefuse));
  return build::Gather(c.Read(table), rows, 0);
}

Result EmbeddingBag(Context& c, const Tensor& table, const Tensor& ids, const Tensor& offsets,
                    EmbeddingBagMode mode) {
  RD_RETURN_IF_ERROR(CheckRank("table", table, 2));
  RD_RETURN_IF_ERROR(CheckRank("ids", ids, 1));
  RD_RETURN_IF_ERROR(CheckRank("offsets", offsets, 1));
  RD_RETURN_IF_ERROR(CheckFloat(table.dtype()));
  if (!IsInteger(offsets.dtype())) {
    return TypeError("offsets must be integers, not ", NameOf(offsets.dtype()));
  }
  RD_RETURN_IF_ERROR(c.RequireLessEqual(1, offsets.dim(0), [] {
    return ValueError("offsets must hold one more element than there are bags");
  }));
  RD_ASSIGN_OR_RETURN(const Value rows,
                      CheckedIndices(c, c.Read(ids), table.dim(0), Negatives::kRefuse));

  const Value bounds = c.Read(offsets, DType::kInt64);
  const Dim bags = offsets.dim(0) - 1;
  const auto checked = [&](const Value& offset, const Value& least) {
    return build::Check(offset, (least <= offset) & (offset <= FromDim(ids.dim(0))),
                        absl::StrCat(c.op_name(), ": offset {} is out of range: offsets must rise ",
                                     "from 0 to the number of ids, ", ids.dim(0).ToString()));
  };
  const Value starts = checked(build::SliceAxis(bounds, 0, 0, bags), FromDim(0));
  const Value ends = checked(build::SliceAxis(bounds, 0, 1, bags), starts);

  const ScalarOp op = mode == EmbeddingBagMode::kMax ? ScalarOp::kMax : ScalarOp::kAdd;
  const Value gathered = build::Widen(build::Gather(c.Read(table), rows, 0));
  Value reduced = build::SegmentReduce(op, gathered, starts, ends);
  const Value sizes = WithTrailingAxes(ends - starts, 1);
  if (mode == EmbeddingBagMode::kMean) {
    reduced = reduced / build::Cast(Larger(sizes, FromDim(1)), reduced.dtype());
  } else if (mode == EmbeddingBagMode::kMax) {
    reduced = build::Select(0.0 < sizes, reduced, build::Number(reduced.dtype(), 0));
  }
  return build::Cast(reduced, table.dtype());
}

}  // namespace rondel::ops
