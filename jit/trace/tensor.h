#pragma once

#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "jit/graph/node.h"
#include "runtime/device.h"

namespace rondel {

class Cell;

// A view of a cell, which holds an immutable value until a write gives it another. Copies of a
// tensor are the same tensor. Reading and writing go through a Tracer.
class Tensor {
 public:
  Tensor() = default;
  // A tensor with a cell of its own.
  Tensor(Value value, Device device);
  explicit Tensor(std::shared_ptr<Cell> cell) : cell_(std::move(cell)) {}

  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  // Negative axes count from the end.
  const Dim& dim(int axis) const { return shape()[axis < 0 ? axis + rank() : axis]; }
  Device device() const;

  // Another view of the same cell, through a reshape, permute, broadcast or slice of build.h.
  Tensor View(Operation view) const;

  const std::shared_ptr<Cell>& cell() const { return cell_; }
  bool is_view() const { return last_step_ != nullptr; }
  // Several of its elements may be the same element of the cell.
  bool is_broadcast() const;
  // It has the cell's elements in the cell's order.
  bool is_reshape_of_cell() const;
  // The type that its views start from. It has the elements of the cell's type, and differs from it
  // only where a size has been made symbolic, or plain again.
  const TensorType& base_type() const;
  // What this tensor shows of a value that the cell could hold.
  Value ViewOf(const Value& whole) const;

  // Ends the name of a symbol for a size that goes with another, such as the axis that it is cut
  // from.
  static constexpr char kDerivedSuffix[] = "_";
  // The same view, in which an axis has a bound dim for its size. So do the axes that it comes
  // from.
  Tensor WithSymbolicAxis(int axis, const Dim& size) const;
  Tensor WithDims(absl::FunctionRef<Dim(const Dim&)> change) const;

  // All of a tensor but its cell, which it does not keep alive.
  class Layout;

 private:
  struct Step;

  // First to last.
  std::vector<Operation> Views() const;
  Tensor Rebuilt(TensorType base, std::vector<Operation> views) const;

  std::shared_ptr<Cell> cell_;
  // Null for the cell's type.
  std::shared_ptr<const TensorType> base_;
  std::shared_ptr<Step> last_step_;
};

class Tensor::Layout {
 public:
  explicit Layout(const Tensor& tensor);

  const TensorType& type() const;
  const TensorType& base_type() const { return base_; }
  Device device() const { return device_; }
  bool is_view() const { return last_step_ != nullptr; }

  bool Fits(const Tensor& tensor) const;
  bool HasViewsOf(const Layout& other) const;
  Tensor On(std::shared_ptr<Cell> cell) const;

 private:
  TensorType base_;
  Device device_;
  std::shared_ptr<Step> last_step_;
};

}  // namespace rondel
