#include "jit/trace/tensor.h"

#include <utility>
#include <vector>

#include "jit/graph/build.h"
#include "jit/graph/compose_views.h"
#include "jit/trace/cell.h"

namespace rondel {

struct Tensor::Step {
  // A long chain is taken apart in a loop, where destructors alone would overflow the stack.
  ~Step() {
    while (previous.use_count() == 1) previous = std::exchange(previous->previous, nullptr);
  }

  std::shared_ptr<Step> previous;
  Operation view;
  bool broadcast = false;
};

Tensor::Tensor(Value value, Device device)
    : cell_(std::make_shared<Cell>(std::move(value), device)) {}

const TensorType& Tensor::type() const { return is_view() ? last_step_->view.type : cell_->type(); }

Device Tensor::device() const { return cell_->device(); }

Tensor Tensor::View(Operation view) const {
  if (view.opcode == Opcode::kBroadcast && ElementCount(view.type.shape) == ElementCount(shape())) {
    view.opcode = Opcode::kReshape;
  }
  const bool broadcast = is_broadcast() || view.opcode == Opcode::kBroadcast;
  Tensor source = *this;
  if (is_view()) {
    if (std::optional<Operation> composed = ComposeViews(last_step_->view, view)) {
      view = *std::move(composed);
      source.last_step_ = last_step_->previous;
    }
  }
  if (build::IsIdentityView(view, source.type())) return source;
  source.last_step_ = std::make_shared<Step>(source.last_step_, std::move(view), broadcast);
  return source;
}

bool Tensor::is_broadcast() const { return is_view() && last_step_->broadcast; }

bool Tensor::is_reshape_of_cell() const {
  return !is_view() ||
         (last_step_->previous == nullptr && last_step_->view.opcode == Opcode::kReshape);
}

Value Tensor::ViewOf(const Value& whole) const {
  std::vector<const Step*> steps;
  for (const Step* step = last_step_.get(); step != nullptr; step = step->previous.get()) {
    steps.push_back(step);
  }
  Value value = whole;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    Operation view = (*step)->view;
    view.type.dtype = whole.dtype();
    value = Value(std::move(view), {value});
  }
  return value;
}

}  // namespace rondel
