#include "jit/ops/subscript.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "jit/ops/formulas.h"
#include "jit/ops/indices.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

// Pulls a number in far enough that sums cannot overflow, but not so far that it falls in an axis.
Dim Tamed(const Dim& dim) {
  return dim.is_constant() ? std::clamp(dim.constant(), -2 * kMaxElements, 2 * kMaxElements) : dim;
}

absl::StatusOr<std::optional<Dim>> SliceBound(const Argument& bound) {
  if (std::holds_alternative<Argument::None>(bound.value)) return std::nullopt;
  if (const std::optional<Dim> dim = AsSaturatedDim(bound)) return Tamed(*dim);
  return TypeError("a slice takes integers and dims, not ", Describe(bound));
}

// How many indices lie from `start` up to `stop`, if their signs are known. It names the size as
// seldom as it can, so that a slice of a slice of a slice does not double its expression each time.
std::optional<Dim> ForwardSpan(const Dim& start, const std::optional<Dim>& stop, const Dim& size) {
  const auto has_sign = [](const Dim& bound) {
    return ProvablyNonNegative(bound) || ProvablyLess(bound, 0);
  };
  if (!has_sign(start) || (stop && !has_sign(*stop))) return std::nullopt;
  const auto span_to = [&](const Dim& end) {
    return ProvablyNonNegative(start) ? end - start : Min(end - size - start, end);
  };
  if (stop && ProvablyNonNegative(*stop)) return Max(Min(span_to(*stop), span_to(size)), 0);
  return Max(span_to(size + stop.value_or(0)), 0);
}

// Gives an unwieldy expression of bound dims a symbol of its own.
Dim Abbreviated(const Dim& dim) {
  constexpr int64_t kMaxComplexity = 32;
  const std::optional<int64_t> value =
      dim.Complexity() > kMaxComplexity ? dim.BoundValue() : std::nullopt;
  if (!value) return dim;
  std::string name;
  dim.ForEachSymbol([&](const AtomRef& symbol) { name = symbol->name; });
  const Dim symbol = Dim::Symbol(name + Tensor::kDerivedSuffix, 0, dim.Bounds().max);
  return Dim::BoundSymbol(*symbol.AsSymbol(), *value);
}

absl::StatusOr<Range> ResolveInteger(Context& c, const Dim& index, const Dim& size, int axis) {
  const auto error = [&] {
    return IndexError("index ", index.ToString(), " is out of range for axis ", axis, " of size ",
                      size.ToString());
  };
  RD_RETURN_IF_ERROR(c.RequireLessEqual(Tamed(index), size - 1, error));
  RD_RETURN_IF_ERROR(c.RequireLessEqual(-size, Tamed(index), error));
  return Range{Wrapped(Tamed(index), size), 1};
}

// Reads an array that is spelled as nested lists of integers, or of bools.
class LiteralReader {
 public:
  absl::StatusOr<Value> Read(const Argument& list) {
    for (const Argument* item = &list; shape_.size() <= kMaxRank;) {
      const auto* items = std::get_if<Argument::List>(&item->value);
      if (items == nullptr) break;
      shape_.emplace_back(std::ssize(*items));
      if (items->empty()) break;
      item = &items->front();
    }
    RD_RETURN_IF_ERROR(CheckLimits(shape_));
    RD_RETURN_IF_ERROR(Append(list, 0));
    const int64_t bytes = std::ssize(numbers_) * SizeOf(DType::kInt64);
    RD_ASSIGN_OR_RETURN(BufferRef buffer, Buffer::CopyOf(numbers_.data(), bytes));
    const Value value(TensorType{DType::kInt64, shape_}, std::move(buffer));
    return all_bools_ && !numbers_.empty() ? IsNonzero(value) : value;
  }

 private:
  absl::Status Append(const Argument& item, size_t depth) {
    const auto* items = std::get_if<Argument::List>(&item.value);
    if (items != nullptr ? depth == shape_.size() || shape_[depth] != std::ssize(*items)
                         : depth != shape_.size()) {
      return ValueError("the lists in an index differ in length or depth");
    }
    if (items != nullptr) {
      for (const Argument& inner : *items) RD_RETURN_IF_ERROR(Append(inner, depth + 1));
    } else if (const auto* flag = std::get_if<bool>(&item.value)) {
      numbers_.push_back(*flag ? 1 : 0);
    } else if (const std::optional<Dim> dim = AsSaturatedDim(item)) {
      RD_ASSIGN_OR_RETURN(numbers_.emplace_back(), Tracer::ValueOf(*dim));
      all_bools_ = false;
    } else {
      return TypeError("a list in an index takes integers or bools, not ", Describe(item));
    }
    return absl::OkStatus();
  }

  Shape shape_;
  std::vector<int64_t> numbers_;
  bool all_bools_ = true;
};

absl::StatusOr<Item> ReadItem(Context& c, const Argument& item) {
  if (std::holds_alternative<Argument::None>(item.value)) return Item(Argument::None());
  if (std::holds_alternative<Argument::Ellipsis>(item.value)) return Item(Argument::Ellipsis());
  if (const std::optional<Dim> dim = AsSaturatedDim(item)) return Item(*dim);
  if (const auto* slice = std::get_if<Argument::Slice>(&item.value)) return Item(slice);
  if (const auto* flag = std::get_if<bool>(&item.value)) {
    return Item(build::Integer(DType::kBool, *flag ? 1 : 0));
  }
  if (std::holds_alternative<Argument::List>(item.value)) {
    RD_ASSIGN_OR_RETURN(Value array, LiteralReader().Read(item));
    return Item(std::move(array));
  }
  const auto* tensor = std::get_if<Tensor>(&item.value);
  if (tensor != nullptr && !IsFloat(tensor->dtype())) return Item(c.Read(*tensor));
  return TypeError("cannot index with ", Describe(item));
}

int AxesNamedBy(const Item& item) {
  if (const auto* array = std::get_if<Value>(&item)) return ArrayIndex{*array, 0}.axis_count();
  return std::holds_alternative<Dim>(item) || std::holds_alternative<const Argument::Slice*>(item);
}

// Walks along the items and the axes of x together.
class SubscriptBuilder {
 public:
  SubscriptBuilder(Context& c, const Tensor& x) : c_(c), x_(x) {}

  absl::Status Add(const Item& item, int ellipsis_length) {
    const int axis = static_cast<int>(starts_.size());
    NotePlace(std::holds_alternative<Dim>(item) || std::holds_alternative<Value>(item));
    if (const auto* index = std::get_if<Dim>(&item)) {
      RD_ASSIGN_OR_RETURN(const Range range, ResolveInteger(c_, *index, x_.dim(axis), axis));
      Select(range);
    } else if (const auto* slice = std::get_if<const Argument::Slice*>(&item)) {
      RD_ASSIGN_OR_RETURN(const Range range, ResolveSlice(**slice, x_.dim(axis)));
      Select(range);
      shape_.push_back(range.length);
    } else if (const auto* array = std::get_if<Value>(&item)) {
      return AddArray({*array, static_cast<int>(shape_.size())}, axis);
    } else if (std::holds_alternative<Argument::None>(item)) {
      shape_.emplace_back(1);
    } else {
      KeepWhole(ellipsis_length);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Subscript> Finish() {
    KeepWhole(x_.rank() - static_cast<int>(starts_.size()));
    RD_RETURN_IF_ERROR(CheckLimits(shape_));
    const Tensor sliced = x_.View(build::SliceOf(x_.type(), starts_, steps_, lengths_));
    return Subscript{sliced.View(build::ReshapeOf(sliced.type(), shape_)), arrays_,
                     place_.value_or(0)};
  }

 private:
  // If the arrays and the integers are all adjacent, the arrays' axes take their place. Otherwise
  // those axes come first.
  void NotePlace(bool is_advanced) {
    if (is_advanced && !follows_advanced_) place_ = place_ ? 0 : static_cast<int>(shape_.size());
    follows_advanced_ = is_advanced;
  }

  absl::Status AddArray(const ArrayIndex& array, int axis) {
    for (int i = 0; array.is_mask() && i < array.axis_count(); ++i) {
      RD_RETURN_IF_ERROR(c_.RequireEqual(array.value.dim(i), x_.dim(axis + i), [&] {
        return IndexError("a mask of shape ", ToString(array.value.shape()),
                          " does not match axis ", axis + i, " of size ",
                          x_.dim(axis + i).ToString());
      }));
    }
    arrays_.push_back(array);
    KeepWhole(array.axis_count());
    return absl::OkStatus();
  }

  void Select(const Range& range) {
    starts_.push_back(range.start);
    steps_.push_back(range.step);
    lengths_.push_back(range.length);
  }

  void KeepWhole(int axis_count) {
    for (int i = 0; i < axis_count; ++i) {
      shape_.push_back(x_.shape()[starts_.size()]);
      Select({0, shape_.back()});
    }
  }

  Context& c_;
  const Tensor& x_;
  // One of each for every axis of x so far.
  std::vector<Dim> starts_;
  std::vector<int64_t> steps_;
  Shape lengths_;
  // Of the view.
  Shape shape_;
  std::vector<ArrayIndex> arrays_;
  std::optional<int> place_;
  bool follows_advanced_ = false;
};

}  // namespace

Dim Wrapped(const Dim& index, const Dim& size) {
  if (ProvablyNonNegative(index)) return index;
  if (ProvablyLess(index, 0)) return index + size;
  return index + size * Min(Max(-index, 0), 1);
}

absl::StatusOr<Range> ResolveSlice(const Argument::Slice& slice, const Dim& size) {
  if (slice.bounds.size() != 3) return TypeError("a slice needs a start, a stop and a step");
  RD_ASSIGN_OR_RETURN(const std::optional<Dim> start, SliceBound(slice.bounds[0]));
  RD_ASSIGN_OR_RETURN(const std::optional<Dim> stop, SliceBound(slice.bounds[1]));
  RD_ASSIGN_OR_RETURN(const std::optional<Dim> stride, SliceBound(slice.bounds[2]));
  RD_ASSIGN_OR_RETURN(int64_t step, Tracer::ValueOf(stride.value_or(1)));
  if (step == 0) return ValueError("a slice's step must not be zero");
  step = Tamed(step).constant();

  const Dim low = step > 0 ? 0 : -1;
  const Dim high = size + low;
  const auto clamped = [&](const Dim& bound) {
    if (ProvablyNonNegative(bound)) return Min(bound, high);
    const Dim raised = Max(Wrapped(bound, size), low);
    return ProvablyLess(bound, 0) ? raised : Min(raised, high);
  };
  const Dim first = start ? clamped(*start) : (step > 0 ? low : high);
  const Dim end = stop ? clamped(*stop) : (step > 0 ? high : low);
  const std::optional<Dim> forward =
      step > 0 ? ForwardSpan(start.value_or(0), stop, size) : std::nullopt;
  const Dim span = Abbreviated(forward ? *forward : Max(step > 0 ? end - first : first - end, 0));
  if (span == 0) return Range{0, 0};
  // A step past the end of the axis is never taken, and must not reach the index arithmetic.
  if (std::abs(step) >= std::min(size.Bounds().max, kMaxElements))
    return Range{first, Min(span, 1)};
  return Range{first, CeilDiv(span, std::abs(step)), step};
}

absl::StatusOr<Items> ReadItems(Context& c, const Index& index, int rank) {
  // Each axis may be dropped and another added, and there may be an ellipsis.
  if (index.items.size() > 2 * kMaxRank + 1) {
    return IndexError("too many indices: ", index.items.size(), " for rank ", rank);
  }
  std::vector<Item> items;
  int named = 0;
  int ellipses = 0;
  for (const Argument& argument : index.items) {
    RD_ASSIGN_OR_RETURN(items.emplace_back(), ReadItem(c, argument));
    named += AxesNamedBy(items.back());
    ellipses += std::holds_alternative<Argument::Ellipsis>(items.back()) ? 1 : 0;
  }
  if (ellipses > 1) return IndexError("an index may hold only one ellipsis");
  if (named > rank) return IndexError("too many indices: ", named, " for rank ", rank);
  return Items{std::move(items), rank - named};
}

absl::StatusOr<Subscript> ParseSubscript(Context& c, const Tensor& x, const Index& index) {
  RD_ASSIGN_OR_RETURN(const Items read, ReadItems(c, index, x.rank()));
  SubscriptBuilder builder(c, x);
  for (const Item& item : read.items) RD_RETURN_IF_ERROR(builder.Add(item, read.unnamed_axes));
  return builder.Finish();
}

absl::StatusOr<Value> ApplyArrays(Context& c, const Subscript& subscript, const Value& whole) {
  // The indexed axes merge into one, and the arrays into positions along it.
  Ints indexed;
  Value positions;
  for (const ArrayIndex& array : subscript.arrays) {
    const int end = array.axis + array.axis_count();
    for (int axis = array.axis; axis < end; ++axis) indexed.push_back(axis);
    const Dim size = ElementCount(SizesOf(whole.shape(), array.axis, end));
    RD_ASSIGN_OR_RETURN(const Value indices, array.is_mask()
                                                 ? TruePositions(c, array.value)
                                                 : CheckedIndices(c, array.value, size));
    if (positions) {
      RD_RETURN_IF_ERROR(BroadcastTogether(c, positions.shape(), indices.shape()).status());
    }
    positions = positions ? positions * FromDim(size) + indices : indices;
  }
  Ints order = OtherAxes(indexed, whole.rank());
  Shape merged = SizesOf(whole.shape(), order);
  order.insert(order.begin() + subscript.place, indexed.begin(), indexed.end());
  merged.insert(merged.begin() + subscript.place, ElementCount(SizesOf(whole.shape(), indexed)));
  return build::Gather(build::Reshape(build::Permute(whole, order), merged), positions,
                       subscript.place);
}

}  // namespace rondel::ops
