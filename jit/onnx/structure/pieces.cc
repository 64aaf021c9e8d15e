#include "jit/onnx/structure/pieces.h"

#include <utility>

#include "jit/graph/build.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {

absl::StatusOr<std::vector<Value>> Cut(NodeContext& n, const Value& x, int axis,
                                       const std::vector<Dim>& sizes) {
  std::vector<Value> pieces;
  Dim start = 0;
  for (const Dim& size : sizes) {
    RD_RETURN_IF_ERROR(ops::CheckSize(n.context(), "size", size));
    pieces.push_back(build::SliceAxis(x, axis, start, size));
    start = start + size;
    RD_RETURN_IF_ERROR(ops::CheckLimits(Shape{start}));
  }
  RD_RETURN_IF_ERROR(n.context().RequireEqual(start, x.dim(axis), [&] {
    return ValueError("the pieces add up to ", start.ToString(), ", but the axis has size ",
                      x.dim(axis).ToString());
  }));
  return pieces;
}

absl::StatusOr<Value> Indexed(NodeContext& n, const Value& x, int axis, const Dim& index) {
  Argument::List subscript(axis, {Argument::Slice{Argument::List(3)}});
  subscript.push_back({index});
  return n.Apply("getitem", {x, Argument{std::move(subscript)}});
}

}  // namespace rondel::onnx
