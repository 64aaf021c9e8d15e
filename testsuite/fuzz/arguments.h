// Arguments for the C API, drawn from a fuzzer's bytes. Most are good, so that sequences get far.
// The rest are what a caller with a bug would pass: stale and foreign handles, nulls, wrong counts
// and absurd numbers. No pointer ever reaches less memory than its count says.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "rondel.h"

namespace rondel::fuzz {

// Of an op's parameter, as in jit/ops/table.pyi.
enum class Type : uint8_t {
  kTensor,
  kOperand,
  kTensors,
  kScalar,
  kInt,
  kFloat,
  kBool,
  kDim,
  kInts,
  kShape,
  kPairs,
  kDtype,
  kDevice,
  kChoice,
  kIndex
};
// By the op's number.
extern const std::vector<std::vector<Type>> kSignatures;

enum class Kind : uint8_t { kScope, kTensor, kDim, kJit, kReplay, kProgram, kCanceller, kProfile };
inline constexpr int kKindCount = static_cast<int>(Kind::kProfile) + 1;

template <typename T>
struct List {
  T* data;
  int64_t count;
};

class Arguments {
 public:
  explicit Arguments(std::string_view bytes) : bytes_(bytes) {}

  bool empty() const { return bytes_.empty(); }
  // Zero once the bytes have run out.
  int Below(int limit);
  bool Rarely() { return Below(32) == 31; }
  template <typename T>
  T OneOf(std::initializer_list<T> options) {
    return options.begin()[Below(static_cast<int>(options.size()))];
  }

  // From 0 to `limit` - 1, but for mistakes.
  int64_t Number(int limit);
  rd_dim Size();
  const char* Name();
  template <typename T>
  T* Maybe(T* pointer) {
    return Rarely() ? nullptr : pointer;
  }
  // The same, for a struct that starts with its size.
  template <typename T>
  T* Sized(T& options) {
    options.size = Rarely() ? Below(sizeof(T)) : sizeof(T);
    return Maybe(&options);
  }

  // Handles stay here after their release. The recent ones are the likeliest.
  void Remember(Kind kind, rd_handle handle);
  rd_handle Handle(Kind kind);
  const std::vector<rd_handle>& All(Kind kind) const { return handles_[static_cast<int>(kind)]; }

  // These last as long as this object.
  rd_spec* Spec();
  rd_array Array(rd_spec spec);
  rd_array Array();
  List<rd_tensor> Tensors();
  List<rd_value> Words(const std::vector<Type>& types);
  template <typename T>
  List<T> ListOf(const std::vector<T>& items) {
    T* const data = reinterpret_cast<T*>(Allocate(items.size() * sizeof(T)));
    std::ranges::copy(items, data);
    return {Maybe(data), Rarely() ? std::ssize(items) - 1 - Below(2) : std::ssize(items)};
  }

 private:
  char* Allocate(size_t bytes) { return memory_.emplace_back(bytes).data(); }
  rd_spec LiteralSpec();
  void AddValue(Type type, std::vector<rd_value>& words, int depth);
  void AddList(Type item, std::vector<rd_value>& words, int depth);
  void AddIndex(std::vector<rd_value>& words, int depth);

  std::string_view bytes_;
  std::array<std::vector<rd_handle>, kKindCount> handles_;
  std::deque<std::vector<char>> memory_;
  std::deque<rd_spec> specs_;
};

}  // namespace rondel::fuzz
