// Random kernels that are correct, and the same kernels with one essential statement left out.
#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "jit/property/kernel_program.h"

namespace rondel::property {

// Each step makes a tile, passes it through some stages, and stores it. Values are whole numbers
// from 0 to 6, which every dtype but bool holds exactly.
class RandomKernel {
 public:
  // A wait, or a store that something relies on. Each runs whenever the kernel has rows.
  enum class Essential : uint8_t { kWait, kInitialization };
  static constexpr int kOmitNothing = -1;

  explicit RandomKernel(uint64_t seed);

  const std::vector<Signature::Port>& inputs() const { return inputs_; }
  // A symbol or a constant.
  const Dim& rows() const { return rows_; }
  // For a call that `salt` stands for.
  int64_t ElementOf(uint64_t salt, int input, int64_t position) const;

  // Records the same kernel each time, but for the essential statement with that number.
  std::vector<Tensor> Record(KernelWriter& writer, absl::Span<const Tensor> arguments,
                             std::optional<CheckOptions> check, int omitted = kOmitNothing);
  // Those of the last recording.
  const std::vector<Essential>& essentials() const { return essentials_; }

 private:
  // The program's inputs.
  enum Input : uint8_t {
    kLayers,      // [depth, rows, columns]
    kMatrix,      // [rows, columns]
    kTransposed,  // [columns, rows]
    kTable,       // Holds a tile at every other row and column, with a margin.
    kSquare,      // [width, width]
    kScalar,
    kDepth,
    kState,  // [rows, columns], and writable.
  };
  static constexpr int64_t kMargin = 4;
  static constexpr int64_t kLimit = 7;

  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  bool OneIn(int64_t count) { return Below(count) == 0; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }
  DType AnyDType();

  Tensor Op(const char* name, const Words& arguments) { return writer_->Op(name, arguments); }
  Tensor Cast(const Tensor& x, DType dtype) { return Op("astype", {x, dtype}); }
  Tensor Tile(const Tensor& x);
  Tensor Mix(const Tensor& a, const Tensor& b);
  Tensor IsZero(const Tensor& x) { return Op("equal", {x, 0}); }
  // A number from 0 up to the limit, which depends on the step or on the data.
  Tensor AnyIndex(int64_t limit);
  Tensor AnyMask();
  Tensor BlockOf(const Tensor& matrix);
  // The tile's rows as a column, and its columns as a row.
  Tensor RowsOfTile();
  Tensor ColumnsOfTile();
  Tensor IsInside();
  void Need(Essential kind, absl::FunctionRef<void()> statement);
  void Wait(const Tensor& semaphore);

  void DeclareGrid();
  Tensor AnyLoad();
  Tensor AnyValue(const Tensor& tile, int depth);

  // The stages that have memory of their own.
  Tensor Stash(const Tensor& tile);
  void Scribble(const Tensor& ref, const Tensor& tile, int depth);
  Tensor Accumulate(const Tensor& tile);
  Tensor DoubleBuffer(const Tensor& tile);
  Tensor Prefetch(const Tensor& tile);
  Tensor CopyInHalves(const Tensor& tile);

  void AnyResult(const Tensor& tile);
  void UpdateInPlace(const Tensor& block, const Tensor& tile);

  const uint64_t seed_;
  std::mt19937_64 random_;
  // A tile's dtype and size, and the size of the problem.
  DType dtype_;
  int64_t height_;
  int64_t width_;
  Dim rows_;
  int64_t columns_;
  int64_t depth_;
  std::vector<Signature::Port> inputs_;

  KernelWriter* writer_ = nullptr;
  absl::Span<const Tensor> arguments_;
  std::vector<Tensor> refs_;
  // The step's block of rows, its block of columns, and its layer. Layers run in order.
  Tensor i_;
  Tensor j_;
  Tensor k_;
  // Of the steps that share this scratch.
  Tensor is_first_;
  Tensor is_last_;
  int omitted_ = kOmitNothing;
  std::vector<Essential> essentials_;
};

}  // namespace rondel::property
