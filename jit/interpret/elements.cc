// The operations that make, move or map single elements.
#include <array>
#include <vector>

#include "absl/strings/str_replace.h"
#include "jit/interpret/operations.h"
#include "jit/interpret/scalar.h"
#include "runtime/errors.h"

namespace rondel::interpret {
namespace {

// The index of the operand that a view reads at `index`.
void IndexBehindView(const Operation& view, Index index, std::vector<int64_t>& source) {
  source.assign(index.begin(), index.end());
  const std::vector<int64_t>& ints = view.ints;
  if (view.opcode == Opcode::kPermute) {
    for (size_t axis = 0; axis < index.size(); ++axis) source[ints[axis]] = index[axis];
  } else if (view.opcode == Opcode::kSlice) {
    for (size_t axis = 0; axis < index.size(); ++axis) {
      source[axis] = view.dims[axis].constant() + index[axis] * ints[axis];
    }
  } else if (view.opcode == Opcode::kWindow) {
    source[ints[0]] = index[ints[0]] * ints[1] + index.back() * ints[2];
    source.pop_back();
  }
}

absl::Status CheckBelow(int64_t index, int64_t limit) {
  if (index >= 0 && index < limit) return absl::OkStatus();
  return InternalError("index ", index, " is out of range for size ", limit);
}

absl::Status CheckAllBelow(const Array& indices, int64_t limit) {
  for (int64_t i = 0; i < indices.size(); ++i) {
    RD_RETURN_IF_ERROR(CheckBelow(static_cast<int64_t>(indices.Get(i)), limit));
  }
  return absl::OkStatus();
}

}  // namespace

void Source(const Operation& operation, Array& out) {
  // What nothing has written reads as NaN or -1, so that a stray read shows.
  uint64_t bits = out.dtype() == DType::kBool ? 1 : ~uint64_t{0};
  if (operation.opcode == Opcode::kConstant) bits = operation.ints[0];
  if (operation.opcode == Opcode::kDimValue) bits = operation.dims[0].constant();
  for (int64_t i = 0; i < out.size(); ++i) out.Set(i, operation.opcode == Opcode::kIota ? i : bits);
}

void Copy(const Array& x, Array& out) {
  for (int64_t i = 0; i < out.size(); ++i) out.Set(i, x.Get(i));
}

void View(const Operation& operation, const Array& x, Array& out) {
  std::vector<int64_t> source;
  ForEachIndex(out.shape(), [&](int64_t position, Index index) {
    IndexBehindView(operation, index, source);
    out.Set(position, x.Get(PositionOf(source, x.shape())));
  });
}

absl::Status Strided(const Operation& operation, const Array& x, Array& out) {
  absl::Status status;
  ForEachIndex(out.shape(), [&](int64_t position, Index index) {
    int64_t source = operation.dims[0].constant();
    for (size_t axis = 0; axis < index.size(); ++axis) {
      source += index[axis] * operation.dims[1 + axis].constant();
    }
    status.Update(CheckBelow(source, x.size()));
    if (status.ok()) out.Set(position, x.Get(source));
  });
  return status;
}

void Map(ScalarOp op, absl::Span<const Array* const> operands, Array& out) {
  ForEachIndex(out.shape(), [&](int64_t position, Index index) {
    std::array<uint64_t, 3> bits = {};
    for (size_t i = 0; i < operands.size(); ++i) {
      bits[i] = operands[i]->Get(PositionOf(index, operands[i]->shape()));
    }
    out.Set(position, EvaluateScalar(op, operands.back()->dtype(), out.dtype(),
                                     {bits.data(), operands.size()}));
  });
}

absl::Status Check(const Operation& operation, const Array& value, const Array& ok, Array& out) {
  for (int64_t i = 0; i < out.size(); ++i) {
    if (ok.Get(i) == 0) {
      const auto culprit = static_cast<int64_t>(value.Get(i));
      return IndexError(absl::StrReplaceAll(operation.text, {{"{}", absl::StrCat(culprit)}}));
    }
  }
  Copy(value, out);
  return absl::OkStatus();
}

void Pad(const Operation& operation, const Array& x, const Array& fill, Array& out) {
  std::vector<int64_t> source(x.rank());
  ForEachIndex(out.shape(), [&](int64_t position, Index index) {
    bool inside = true;
    for (int axis = 0; axis < x.rank(); ++axis) {
      source[axis] = index[axis] - operation.dims[axis].constant();
      inside = inside && source[axis] >= 0 && source[axis] < x.dim(axis);
    }
    out.Set(position, inside ? x.Get(PositionOf(source, x.shape())) : fill.Get(0));
  });
}

void Concat(int64_t axis, absl::Span<const Array* const> pieces, Array& out) {
  std::vector<int64_t> target;
  int64_t start = 0;
  for (const Array* piece : pieces) {
    ForEachIndex(piece->shape(), [&](int64_t position, Index index) {
      target.assign(index.begin(), index.end());
      target[axis] += start;
      out.Set(PositionOf(target, out.shape()), piece->Get(position));
    });
    start += piece->dim(axis);
  }
}

absl::Status Gather(int64_t axis, const Array& x, const Array& indices, Array& out) {
  if (out.size() > 0) RD_RETURN_IF_ERROR(CheckAllBelow(indices, x.dim(axis)));
  std::vector<int64_t> source;
  ForEachIndex(out.shape(), [&](int64_t position, Index index) {
    const int64_t which = PositionOf(index.subspan(axis, indices.rank()), indices.shape());
    source.assign(index.begin(), index.begin() + axis);
    source.push_back(static_cast<int64_t>(indices.Get(which)));
    source.insert(source.end(), index.begin() + axis + indices.rank(), index.end());
    out.Set(position, x.Get(PositionOf(source, x.shape())));
  });
  return absl::OkStatus();
}

absl::Status MaskedGather(const Array& x, const Array& positions, const Array& mask, Array& out) {
  for (int64_t i = 0; i < out.size(); ++i) {
    const auto position = static_cast<int64_t>(positions.Get(i));
    const bool is_wanted = mask.Get(i) != 0;
    if (is_wanted) RD_RETURN_IF_ERROR(CheckBelow(position, x.size()));
    out.Set(i, is_wanted ? x.Get(position) : 0);
  }
  return absl::OkStatus();
}

absl::Status Scatter(const Operation& operation, const Array& base, const Array& positions,
                     const Array& values, const Array* mask, Array& out) {
  const bool unique = operation.ints[0] != 0;
  const bool skips_negatives = operation.ints[0] == 2;
  Copy(base, out);
  std::vector<bool> written(out.size());
  for (int64_t i = 0; i < positions.size(); ++i) {
    const auto position = static_cast<int64_t>(positions.Get(i));
    if ((mask != nullptr && mask->Get(i) == 0) || (skips_negatives && position < 0)) continue;
    RD_RETURN_IF_ERROR(CheckBelow(position, out.size()));
    if (unique && written[position]) return InternalError("position ", position, " is repeated");
    written[position] = true;
    out.Set(position, values.Get(i));
  }
  return absl::OkStatus();
}

}  // namespace rondel::interpret
