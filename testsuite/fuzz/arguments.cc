#include "testsuite/fuzz/arguments.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "testsuite/fuzz/harness.h"

namespace rondel::fuzz {

int Arguments::Below(int limit) {
  if (bytes_.empty() || limit <= 1) return 0;
  const int byte = static_cast<uint8_t>(bytes_.front());
  bytes_.remove_prefix(1);
  return limit <= 256 ? byte % limit : (byte * 256 + Below(256)) % limit;
}

// A large size is one that no machine has the memory for, so that nothing takes long.
int64_t Arguments::Number(int limit) {
  if (!Rarely()) return Below(limit);
  return OneOf<int64_t>({-1, -2, -17, limit, 17, int64_t{1} << 52, int64_t{1} << 56,
                         int64_t{1} << 62, -(int64_t{1} << 62), INT64_MAX, INT64_MIN,
                         INT64_MIN + 1});
}

rd_dim Arguments::Size() {
  return Below(8) == 7 && !All(Kind::kDim).empty() ? Handle(Kind::kDim) : (Number(4) ^ 3);
}

const char* Arguments::Name() {
  if (Rarely())
    return OneOf<const char*>({nullptr, "", "a\nb", "a b", "\xff\xc0", "{}", "<&\"", "0"});
  return OneOf({"a", "b", "c", "d"});
}

void Arguments::Remember(Kind kind, rd_handle handle) {
  if (handle != 0) handles_[static_cast<int>(kind)].push_back(handle);
}

rd_handle Arguments::Handle(Kind kind) {
  if (Rarely()) {
    if (Below(2) == 0) return OneOf<rd_handle>({0, 1, -1, INT64_MAX, INT64_MIN});
    kind = static_cast<Kind>(Below(kKindCount));
  }
  const std::vector<rd_handle>& all = All(kind);
  const int count = static_cast<int>(all.size());
  return count == 0 ? 0 : all[count - 1 - Below(Below(4) == 3 ? count : std::min(count, 3))];
}

rd_spec Arguments::LiteralSpec() {
  rd_spec spec = {
      .dtype = Below(2) == 0 ? OneOf<int64_t>({RD_FLOAT32, RD_INT64}) : Number(RD_FLOAT64 + 1),
      .device = Number(1),
      .rank = Number(4)};
  for (int axis = 0; axis < std::min<int64_t>(spec.rank, RD_MAX_RANK); ++axis) {
    spec.shape[axis] = Number(4) ^ 3;
  }
  return spec;
}

rd_spec* Arguments::Spec() {
  rd_spec& spec = specs_.emplace_back(LiteralSpec());
  spec.shape[0] = Size();
  return Maybe(&spec);
}

rd_array Arguments::Array(rd_spec spec) {
  const int64_t width = std::max<int64_t>(rd_dtype_size(spec.dtype), 1);
  int64_t bytes = std::min(CountElements(spec, 1), kMaxElements) * width;
  if (Rarely()) bytes /= 2;
  char* const data = Allocate(bytes);
  const int first = Below(4);
  for (int64_t i = 0; i < bytes / width; ++i) {
    data[i * width] = static_cast<char>((first + i) % (spec.dtype == RD_BOOL ? 2 : 3));
  }
  return {spec, Maybe(data), Rarely() ? -1 : bytes};
}

rd_array Arguments::Array() { return Array(LiteralSpec()); }

List<rd_tensor> Arguments::Tensors() {
  std::vector<rd_tensor> tensors((Below(4) + 1) % 4);
  std::ranges::generate(tensors, [&] { return Handle(Kind::kTensor); });
  return ListOf(tensors);
}

List<rd_value> Arguments::Words(const std::vector<Type>& types) {
  std::vector<rd_value> words;
  for (const Type type : types) {
    const bool is_usual = type == Type::kTensor || type == Type::kOperand || words.empty();
    if (!is_usual && Below(3) == 2) {
      words.push_back({RD_VALUE_NONE});
    } else {
      AddValue(type, words, 0);
    }
  }
  return ListOf(words);
}

void Arguments::AddList(Type item, std::vector<rd_value>& words, int depth) {
  const int count = depth > 2 ? 0 : (Below(4) + 1) % 4;
  words.push_back({RD_VALUE_LIST, {count}});
  for (int i = 0; i < count; ++i) AddValue(item, words, depth + 1);
}

void Arguments::AddIndex(std::vector<rd_value>& words, int depth) {
  if (depth == 0) return AddList(Type::kIndex, words, depth);
  switch (Below(6)) {
    case 0:
      words.push_back({RD_VALUE_SLICE});
      for (int i = 0; i < 3; ++i) {
        Below(2) == 0 ? words.push_back({RD_VALUE_NONE})
                      : AddValue(OneOf({Type::kInt, Type::kDim, Type::kTensor}), words, depth);
      }
      return;
    case 1:
      return words.push_back({OneOf({RD_VALUE_ELLIPSIS, RD_VALUE_NONE})});
    default:
      return AddValue(OneOf({Type::kInt, Type::kDim, Type::kTensor, Type::kInts, Type::kBool}),
                      words, depth);
  }
}

void Arguments::AddValue(Type type, std::vector<rd_value>& words, int depth) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto add = [&](int64_t kind, int64_t integer) { words.push_back({kind, {integer}}); };
  if (Rarely()) return add(Number(RD_VALUE_ELLIPSIS + 1), Number(4));
  switch (type) {
    case Type::kTensor:
      return add(RD_VALUE_TENSOR, Handle(Kind::kTensor));
    case Type::kOperand:
      return AddValue(Below(4) == 3 ? Type::kScalar : Type::kTensor, words, depth);
    case Type::kTensors:
      return AddList(Type::kTensor, words, depth);
    case Type::kScalar:
      return AddValue(OneOf({Type::kInt, Type::kFloat, Type::kBool, Type::kDim}), words, depth);
    case Type::kInt:
      return add(RD_VALUE_INT, Below(4) == 3 ? -1 - Below(3) : Number(4));
    case Type::kFloat:
      return words.push_back(
          {RD_VALUE_FLOAT,
           {.real = OneOf({1.0, 0.5, -2.0, 0.0, -0.0, 1e300, kInfinity, std::nan("")})}});
    case Type::kBool:
      return add(RD_VALUE_BOOL, Number(2));
    case Type::kDim:
      return add(RD_VALUE_DIM, Size());
    case Type::kInts:
      return AddList(Type::kInt, words, depth);
    case Type::kShape:
      return AddList(Type::kDim, words, depth);
    case Type::kPairs:
      return AddList(OneOf({Type::kDim, Type::kShape}), words, depth);
    case Type::kDtype:
      return add(RD_VALUE_INT, Number(RD_FLOAT64 + 1));
    case Type::kDevice:
      return add(RD_VALUE_INT, Number(1));
    case Type::kChoice:
      return add(RD_VALUE_INT, Number(3));
    case Type::kIndex:
      return AddIndex(words, depth);
  }
}

}  // namespace rondel::fuzz
