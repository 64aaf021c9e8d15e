#include "jit/check/footprint.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "absl/strings/str_cat.h"

namespace rondel::check {
namespace {

using Array = BoundAddress::Array;

// Follows an array along the rows of the shape that it broadcasts to.
class Cursor {
 public:
  Cursor(const Array& array, const Sizes& shape) : array_(&array), strides_(shape.size(), 0) {
    int64_t stride = 1;
    for (size_t back = 1; back <= array.shape.size(); ++back) {
      const int64_t size = array.shape[array.shape.size() - back];
      if (size != 1) strides_[shape.size() - back] = stride;
      stride *= size;
    }
    if (!shape.empty()) along_row_ = strides_.back();
  }

  void MoveTo(const Sizes& row) {
    start_ = 0;
    for (size_t axis = 0; axis < row.size(); ++axis) start_ += row[axis] * strides_[axis];
  }

  bool varies() const { return along_row_ != 0; }
  bool counts_up() const { return varies() && array_->data == nullptr && array_->step == 1; }
  int64_t PositionAt(int64_t column) const { return start_ + column * along_row_; }

  bool Holds(int64_t column) const {
    return array_->data == nullptr || array_->data[PositionAt(column)] != std::byte{0};
  }

  int64_t IntegerAt(int64_t column) const {
    const uint64_t position = PositionAt(column);
    if (array_->data == nullptr)
      return static_cast<int64_t>(array_->first + position * array_->step);
    int64_t integer = 0;
    std::memcpy(&integer, array_->data + position * sizeof(integer), sizeof(integer));
    return integer;
  }

 private:
  const Array* array_;
  Sizes strides_;
  int64_t along_row_ = 0;
  int64_t start_ = 0;
};

// Visits the index of each row and the position of its first element, until `visit` gives false.
template <typename Visit>
void ForEachRow(const Sizes& shape, const Visit& visit) {
  const int64_t count = ProductOf(shape);
  Sizes row(shape.empty() ? 0 : shape.size() - 1, 0);
  for (int64_t offset = 0; offset < count; offset += shape.empty() ? 1 : shape.back()) {
    if (!visit(row, offset)) return;
    for (size_t axis = row.size(); axis-- > 0;) {
      if (++row[axis] < shape[axis]) break;
      row[axis] = 0;
    }
  }
}

// In the whole array. It saturates.
int64_t WholeIndex(const BoundAddress::Axis& axis, int64_t index) {
  using Limits = std::numeric_limits<int64_t>;
  const __int128 whole = static_cast<__int128>(axis.block_index) * axis.block_size + index;
  return static_cast<int64_t>(std::clamp<__int128>(whole, Limits::min(), Limits::max()));
}

std::optional<BadIndex> CheckBlocks(const BoundAddress& address) {
  for (size_t i = 0; i < address.axes.size(); ++i) {
    const BoundAddress::Axis& axis = address.axes[i];
    if (axis.block_index == 0 || (axis.block_index > 0 && WholeIndex(axis, 0) < axis.extent)) {
      continue;
    }
    BadIndex bad = {.explanation =
                        absl::StrCat("block ", axis.block_index, ", of size ", axis.block_size,
                                     ", is out of range for axis ", i, " of size ", axis.extent)};
    for (const BoundAddress::Axis& each : address.axes) bad.element.push_back(WholeIndex(each, 0));
    return bad;
  }
  return std::nullopt;
}

class Walker {
 public:
  Walker(const BoundAddress& address, Footprint& footprint)
      : address_(address),
        footprint_(footprint),
        width_(address.shape.empty() ? 1 : address.shape.back()),
        mask_(address.mask, address.shape) {
    for (const BoundAddress::Axis& axis : address.axes) {
      // Only along the memory's last axis are elements neighbours.
      has_runs_ = indices_.empty() || (has_runs_ && !indices_.back().varies());
      indices_.emplace_back(axis.indices, address.shape);
    }
  }

  std::optional<BadIndex> Walk() && {
    ForEachRow(address_.shape, [&](const Sizes& row, int64_t offset) {
      mask_.MoveTo(row);
      for (Cursor& indices : indices_) indices.MoveTo(row);
      for (int64_t column = 0; column < width_ && !bad_;) {
        column += mask_.Holds(column) ? AddRun(offset, column) : 1;
      }
      return !bad_;
    });
    return std::move(bad_);
  }

 private:
  // Takes as many elements from this column on as it can at once, and gives their number.
  int64_t AddRun(int64_t row_offset, int64_t column) {
    int64_t position = 0;
    int64_t index = 0;
    // How many elements the memory has from here to the end of its row.
    int64_t room = 1;
    for (size_t i = 0; i < indices_.size(); ++i) {
      const BoundAddress::Axis& axis = address_.axes[i];
      index = indices_[i].IntegerAt(column);
      if (index < 0 || index >= axis.block_size) return Refuse(i, column);
      const int64_t whole = axis.block_index * axis.block_size + index;
      room = room > 0 ? axis.extent - whole : 0;
      if (room > 0) position = position * axis.extent + whole;
    }
    const int64_t length = has_runs_ ? LengthOfRun(column, index) : 1;
    if (room > 0) Append({position, row_offset + column, std::min(length, room)});
    return length;
  }

  int64_t LengthOfRun(int64_t column, int64_t index) const {
    const Cursor& last = indices_.back();
    const int64_t most = std::min(width_ - column, address_.axes.back().block_size - index);
    if (last.counts_up() && !mask_.varies()) return most;
    int64_t length = 1;
    while (length < most && mask_.Holds(column + length) &&
           last.IntegerAt(column + length) == index + length) {
      ++length;
    }
    return length;
  }

  void Append(const Run& run) {
    Run* const last = footprint_.empty() ? nullptr : &footprint_.back();
    if (last != nullptr && last->position + last->length == run.position &&
        last->offset + last->length == run.offset) {
      last->length += run.length;
    } else {
      footprint_.push_back(run);
    }
  }

  int64_t Refuse(size_t culprit, int64_t column) {
    const BoundAddress::Axis& axis = address_.axes[culprit];
    bad_ = {.explanation = absl::StrCat("index ", indices_[culprit].IntegerAt(column),
                                        " is out of range for axis ", culprit,
                                        axis.block_size == axis.extent ? "" : " of the block,",
                                        " of size ", axis.block_size)};
    for (size_t i = 0; i < indices_.size(); ++i) {
      bad_->element.push_back(WholeIndex(address_.axes[i], indices_[i].IntegerAt(column)));
    }
    return 1;
  }

  const BoundAddress& address_;
  Footprint& footprint_;
  const int64_t width_;
  Cursor mask_;
  absl::InlinedVector<Cursor, 3> indices_;
  bool has_runs_ = false;
  std::optional<BadIndex> bad_;
};

}  // namespace

int64_t ProductOf(const Sizes& sizes) {
  if (std::ranges::count(sizes, 0) > 0) return 0;
  int64_t product = 1;
  for (const int64_t size : sizes) {
    if (__builtin_mul_overflow(product, size, &product)) return std::numeric_limits<int64_t>::max();
  }
  return product;
}

std::optional<BadIndex> FindFootprint(const BoundAddress& address, Footprint& footprint) {
  footprint.clear();
  if (std::optional<BadIndex> bad = CheckBlocks(address)) return bad;
  return Walker(address, footprint).Walk();
}

void Spread(const Array& array, int bytes, const Sizes& shape, std::byte* out) {
  const int64_t width = shape.empty() ? 1 : shape.back();
  Cursor cursor(array, shape);
  ForEachRow(shape, [&](const Sizes& row, int64_t offset) {
    cursor.MoveTo(row);
    const std::byte* const from = array.data + cursor.PositionAt(0) * bytes;
    if (cursor.varies()) {
      std::memcpy(out + offset * bytes, from, width * bytes);
    } else {
      Repeat(from, bytes, width, out + offset * bytes);
    }
    return true;
  });
}

void Repeat(const std::byte* element, int bytes, int64_t count, std::byte* out) {
  if (count > 0) std::memcpy(out, element, bytes);
  for (int64_t done = 1; done < count; done *= 2) {
    std::memcpy(out + done * bytes, out, std::min(done, count - done) * bytes);
  }
}

}  // namespace rondel::check
