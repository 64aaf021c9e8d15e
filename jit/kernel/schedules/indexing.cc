#include "jit/kernel/schedules/indexing.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace rondel::kernel {

Index IndexOver(absl::Span<const Dim> shape, absl::string_view prefix) {
  Index index;
  for (const Dim& extent : shape) {
    index.push_back(Dim::Index(absl::StrCat(prefix, index.size()), extent));
  }
  return index;
}

Dim PositionOf(absl::Span<const Dim> index, absl::Span<const Dim> shape) {
  Dim position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    position = position * shape[axis] + index[axis];
  return RecombineDivisions(position);
}

Index ReshapeIndex(absl::Span<const Dim> index, absl::Span<const Dim> from,
                   absl::Span<const Dim> to) {
  Index result(to.size());
  size_t from_begin = 0;
  size_t to_begin = 0;
  const auto convert_until = [&](size_t from_end, size_t to_end) {
    const size_t count = from_end - from_begin;
    Dim position = PositionOf(index.subspan(from_begin, count), from.subspan(from_begin, count));
    while (to_begin < to_end && to[to_begin] == 1) ++to_begin;
    for (size_t axis = to_end; axis-- > to_begin;) {
      result[axis] = axis == to_begin ? position : Mod(position, to[axis]);
      if (axis > to_begin) position = FloorDiv(position, to[axis]);
    }
    from_begin = from_end;
    to_begin = to_end;
  };
  for (size_t from_end = 1; from_end < from.size(); ++from_end) {
    const Dim count = ElementCount(from.subspan(from_begin, from_end - from_begin));
    Dim other = 1;
    for (size_t to_end = to_begin + 1; to_end < to.size(); ++to_end) {
      other = other * to[to_end - 1];
      if (other != count) continue;
      convert_until(from_end, to_end);
      break;
    }
  }
  convert_until(from.size(), to.size());
  return result;
}

Index BroadcastIndex(absl::Span<const Dim> index, absl::Span<const Dim> operand) {
  Index result(index.end() - operand.size(), index.end());
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) result[axis] = 0;
  }
  return result;
}

Index SourceIndex(const Node& view, const Index& index) {
  const Shape& source = view.operand(0).shape();
  const std::vector<int64_t>& ints = view.ints();
  Index result(source.size());
  switch (view.opcode()) {
    case Opcode::kReshape:
      return ReshapeIndex(index, view.type().shape, source);
    case Opcode::kPermute:
      for (size_t axis = 0; axis < index.size(); ++axis) result[ints[axis]] = index[axis];
      return result;
    case Opcode::kSlice:
      for (size_t axis = 0; axis < index.size(); ++axis) {
        result[axis] = view.dims()[axis] + index[axis] * ints[axis];
      }
      return result;
    case Opcode::kWindow:
      result.assign(index.begin(), index.end() - 1);
      result[ints[0]] = index[ints[0]] * ints[1] + index.back() * ints[2];
      return result;
    case Opcode::kStrided: {
      Dim position = view.dims()[0];
      for (size_t axis = 0; axis < index.size(); ++axis) {
        position = position + index[axis] * view.dims()[1 + axis];
      }
      return ReshapeIndex({position}, {ElementCount(source)}, source);
    }
    default:
      return BroadcastIndex(index, source);
  }
}

std::optional<Dim> StrideOf(const Dim& dim, const Atom& variable) {
  std::vector<Term> stride;
  for (const Term& term : dim.terms()) {
    Term rest = {term.coefficient, {}};
    for (const AtomRef& factor : term.factors) {
      if (*factor == variable) continue;
      if (!factor->is_symbol() && Dim(factor).Mentions(variable)) return std::nullopt;
      rest.factors.push_back(factor);
    }
    const size_t power = term.factors.size() - rest.factors.size();
    if (power > 1) return std::nullopt;
    if (power == 1) stride.push_back(std::move(rest));
  }
  return Dim(0, std::move(stride));
}

double TypicalValue(const Dim& dim) {
  static constexpr int64_t kTypicalSymbol = 64;
  return static_cast<double>(dim.Evaluate([](const Atom& symbol) {
    return std::clamp(kTypicalSymbol, symbol.bounds.min, symbol.bounds.max);
  }));
}

std::vector<Dim> Joined(absl::Span<const Dim> first, absl::Span<const Dim> second) {
  std::vector<Dim> joined(first.begin(), first.end());
  joined.insert(joined.end(), second.begin(), second.end());
  return joined;
}

}  // namespace rondel::kernel
