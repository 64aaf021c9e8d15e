// The ops that only a kernel's body has.
#include <utility>

#include "jit/graph/build.h"
#include "jit/ops/formulas.h"
#include "jit/ops/ops.h"
#include "jit/ops/promotion.h"
#include "jit/ops/selection.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

constexpr int64_t kDroppedAxis = -1;

absl::StatusOr<Value> ReadMask(Context& c, const Tensor& mask) {
  if (mask.dtype() == DType::kBool) return c.Read(mask);
  return TypeError("a mask must be bools, not ", NameOf(mask.dtype()));
}

absl::StatusOr<Value> ReadFor(Context& c, const Operand& operand, const TensorType& type) {
  RD_ASSIGN_OR_RETURN(Value value, ReadSource(c, operand, type.dtype, type.rank()));
  RD_RETURN_IF_ERROR(RequireBroadcasts(c, value.shape(), type.shape));
  return value;
}

}  // namespace

Result ProgramId(Context& c, int64_t axis) {
  RD_ASSIGN_OR_RETURN(const KernelRecording* const kernel, KernelOf(c));
  return kernel->ProgramId(c.tracer(), axis);
}

Result NumPrograms(Context& c, int64_t axis) {
  RD_ASSIGN_OR_RETURN(const KernelRecording* const kernel, KernelOf(c));
  return kernel->ProgramCount(c.tracer(), axis);
}

Result BlockOf(Context& c, const Tensor& ref, const Shape& shape, const Tensors& block_index) {
  RD_ASSIGN_OR_RETURN(Selection block, SelectAll(c, ref));
  KernelRecording& kernel = *c.tracer().kernel();
  if (!block.is_whole) return ValueError("only a whole array has blocks; index a part with `at`");
  if (std::ssize(shape) != ref.rank() || std::ssize(block_index) != ref.rank()) {
    return ValueError(kernel.NameOf(block), " has ", ref.rank(), " axes, but its block has ",
                      shape.size(), " and its index ", block_index.size());
  }
  block.is_whole = false;
  block.type.shape.clear();
  block.covered_axes.clear();
  for (int axis = 0; axis < ref.rank(); ++axis) {
    const Tensor& index = block_index[axis];
    if (!IsInteger(index.dtype()) || ElementCount(index.shape()) != 1) {
      return TypeError("a block's index must be one integer, not ", index.type().ToString());
    }
    block.block_index[axis] = build::Reshape(c.Read(index, DType::kInt64), {});
    block.block[axis] = shape[axis] == kDroppedAxis ? 1 : shape[axis];
    block.indices[axis] = FromDim(0);
    if (shape[axis] == kDroppedAxis) continue;
    block.type.shape.push_back(shape[axis]);
    block.covered_axes.push_back(axis);
  }
  RD_RETURN_IF_ERROR(CheckShape(c, block.block));
  for (int axis = 0; axis < block.type.rank(); ++axis) {
    block.indices[block.covered_axes[axis]] = rondel::IndicesAlong(block.type.shape, axis);
  }
  return kernel.Refer(block);
}

Result At(Context& c, const Tensor& ref, const Index& index) {
  RD_ASSIGN_OR_RETURN(const Selection selection, Select(c, ref, index));
  return c.tracer().kernel()->Refer(selection);
}

Result LoadMasked(Context& c, const Tensor& ref, const Index& index, const Tensor& mask,
                  const std::optional<Operand>& other) {
  RD_ASSIGN_OR_RETURN(const Value wanted, ReadMask(c, mask));
  RD_ASSIGN_OR_RETURN(const Selection source, Select(c, ref, index, wanted));
  Value loaded = c.tracer().kernel()->LoadFrom(c.tracer(), source, wanted);
  if (!other) return loaded;
  RD_ASSIGN_OR_RETURN(const Value fill, ReadFor(c, *other, source.type));
  return build::Select(wanted, loaded, fill);
}

absl::Status StoreMasked(Context& c, const Tensor& ref, const Index& index, const Operand& value,
                         const Tensor& mask) {
  RD_ASSIGN_OR_RETURN(const Value wanted, ReadMask(c, mask));
  RD_ASSIGN_OR_RETURN(const Selection destination, Select(c, ref, index, wanted));
  RD_ASSIGN_OR_RETURN(const Value values, ReadFor(c, value, destination.type));
  return c.tracer().kernel()->StoreTo(c.tracer(), destination, values, wanted);
}

absl::Status StartCopy(Context& c, const Tensor& source, const Tensor& destination,
                       const Tensor& semaphore) {
  RD_ASSIGN_OR_RETURN(const Selection from, SelectAll(c, source));
  RD_ASSIGN_OR_RETURN(const Selection to, SelectAll(c, destination));
  RD_ASSIGN_OR_RETURN(const Selection signal, SelectAll(c, semaphore));
  if (source.dtype() != destination.dtype()) return TypeError("a copy cannot change the dtype");
  RD_RETURN_IF_ERROR(RequireShape(c, "the destination", destination.shape(), source.shape()));
  RD_RETURN_IF_ERROR(Tracer::CheckWritable(destination));
  return c.tracer().kernel()->StartCopy(c.tracer(), from, to, signal);
}

absl::Status WaitCopy(Context& c, const Tensor& semaphore) {
  RD_ASSIGN_OR_RETURN(const Selection signal, SelectAll(c, semaphore));
  return c.tracer().kernel()->Wait(c.tracer(), signal);
}

}  // namespace rondel::ops
