#include "jit/trace/tensor.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "jit/graph/build.h"
#include "jit/graph/compose_views.h"
#include "jit/graph/graph.h"
#include "jit/trace/cell.h"

namespace rondel {
namespace {

// The operand's axis that a view's axis runs along, if there is just one.
std::optional<int> SourceAxis(const Operation& view, const Shape& source, int axis) {
  const Shape& shape = view.type.shape;
  if (view.opcode == Opcode::kPermute) return view.ints[axis];
  if (view.opcode == Opcode::kSlice) return axis;
  if (view.opcode == Opcode::kBroadcast) {
    const int aligned = axis - static_cast<int>(shape.size() - source.size());
    return aligned >= 0 && source[aligned] != 1 ? std::optional(aligned) : std::nullopt;
  }
  const Dim before = ElementCount(absl::MakeSpan(shape).first(axis));
  for (int other = 0; other < std::ssize(source); ++other) {
    if (source[other] == shape[axis] &&
        ElementCount(absl::MakeSpan(source).first(other)) == before) {
      return other;
    }
  }
  return std::nullopt;
}

}  // namespace

struct Tensor::Step {
  // A long chain is taken apart in a loop, where destructors alone would overflow the stack.
  ~Step() {
    while (previous.use_count() == 1) previous = std::exchange(previous->previous, nullptr);
  }

  static bool Same(const Step* a, const Step* b) {
    for (; a != b; a = a->previous.get(), b = b->previous.get()) {
      if (a == nullptr || b == nullptr || a->view != b->view) return false;
    }
    return true;
  }

  std::shared_ptr<Step> previous;
  Operation view;
  bool broadcast = false;
};

Tensor::Tensor(Value value, Device device)
    : cell_(std::make_shared<Cell>(std::move(value), device)) {}

const TensorType& Tensor::type() const { return is_view() ? last_step_->view.type : base_type(); }

const TensorType& Tensor::base_type() const { return base_ != nullptr ? *base_ : cell_->type(); }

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

std::vector<Operation> Tensor::Views() const {
  std::vector<Operation> views;
  for (const Step* step = last_step_.get(); step != nullptr; step = step->previous.get()) {
    views.push_back(step->view);
  }
  std::ranges::reverse(views);
  return views;
}

Value Tensor::ViewOf(const Value& whole) const {
  const Shape& base = base_type().shape;
  Value value = whole.shape() == base ? whole : build::Reshape(whole, base);
  for (Operation& view : Views()) {
    view.type.dtype = whole.dtype();
    value = Value(std::move(view), {value});
  }
  return value;
}

Tensor Tensor::Rebuilt(TensorType base, std::vector<Operation> views) const {
  Tensor rebuilt(cell_);
  if (base != cell_->type()) rebuilt.base_ = std::make_shared<const TensorType>(std::move(base));
  for (Operation& view : views) {
    const bool broadcast = rebuilt.is_broadcast() || view.opcode == Opcode::kBroadcast;
    rebuilt.last_step_ = std::make_shared<Step>(rebuilt.last_step_, std::move(view), broadcast);
  }
  return rebuilt;
}

Tensor Tensor::WithSymbolicAxis(int axis, const Dim& size) const {
  TensorType base = base_type();
  std::vector<Operation> views = Views();
  if (!views.empty() && views.front().opcode == Opcode::kReshape) {
    base = views.front().type;
    views.erase(views.begin());
  }
  Dim symbol = size;
  for (size_t i = views.size(); i-- > 0;) {
    const Shape& source = i == 0 ? base.shape : views[i - 1].type.shape;
    const std::optional<int> source_axis = SourceAxis(views[i], source, axis);
    views[i].type.shape[axis] = symbol;
    if (!source_axis) return Rebuilt(std::move(base), std::move(views));
    axis = *source_axis;
    if (views[i].opcode != Opcode::kSlice) continue;
    const Dim whole = Dim::Symbol(symbol.AsSymbol()->name + kDerivedSuffix, 0, kMaxElements);
    symbol = Dim::BoundSymbol(*whole.AsSymbol(), source[axis].BoundValue().value_or(0));
  }
  base.shape[axis] = symbol;
  return Rebuilt(std::move(base), std::move(views));
}

Tensor Tensor::WithDims(absl::FunctionRef<Dim(const Dim&)> change) const {
  std::vector<Operation> views = Views();
  for (Operation& view : views) view = MapDims(std::move(view), change);
  return Rebuilt(MapDims({Opcode::kParameter, base_type()}, change).type, std::move(views));
}

Tensor::Layout::Layout(const Tensor& tensor)
    : base_(tensor.base_type()), device_(tensor.device()), last_step_(tensor.last_step_) {}

const TensorType& Tensor::Layout::type() const { return is_view() ? last_step_->view.type : base_; }

bool Tensor::Layout::Fits(const Tensor& tensor) const {
  return device_ == tensor.device() && base_ == tensor.base_type() &&
         Step::Same(last_step_.get(), tensor.last_step_.get());
}

bool Tensor::Layout::HasViewsOf(const Layout& other) const {
  return base_ == other.base_ && Step::Same(last_step_.get(), other.last_step_.get());
}

Tensor Tensor::Layout::On(std::shared_ptr<Cell> cell) const {
  Tensor tensor(std::move(cell));
  if (base_ != tensor.cell_->type()) tensor.base_ = std::make_shared<const TensorType>(base_);
  tensor.last_step_ = last_step_;
  return tensor;
}

}  // namespace rondel
