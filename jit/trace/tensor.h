#pragma once

#include <memory>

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
  // What this tensor shows of a value that has the cell's shape.
  Value ViewOf(const Value& whole) const;

 private:
  struct Step;

  std::shared_ptr<Cell> cell_;
  std::shared_ptr<Step> last_step_;
};

}  // namespace rondel
