// Random tensor code, for tests that run it in two ways and compare.
#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "jit/ops/apply.h"
#include "jit/trace/cell.h"
#include "jit/trace/effects.h"

namespace rondel::property {

// Small whole numbers, as the bytes of a tensor.
BufferRef RandomElements(std::mt19937_64& random, DType dtype, int64_t count);

// Arguments of ops.
Argument Dims(absl::Span<const Dim> dims);
inline Argument Int(int64_t number) { return {number}; }

// The same seed gives the same ops. Most values stay small whole numbers, so they are exact in any
// order of summation, and comparisons, casts and indices of them can be checked exactly too. An
// inexact value only ever meets ops that are well conditioned.
class RandomProgram {
 public:
  struct Result {
    Tensor tensor;
    bool is_exact;
  };

  // Any ops; those and branches and loops; or a network's layers, at sizes that have schedules of
  // their own.
  enum class Flavor : uint8_t { kOps, kRegions, kLayers };

  // `symbols` may stand in the arguments' shapes.
  RandomProgram(uint64_t seed, std::vector<Dim> symbols, Flavor flavor);

  const std::vector<TensorType>& argument_types() const { return argument_types_; }
  // The tensors from outside, which the body reads and may write.
  const std::vector<Tensor>& captured() const { return captured_; }

  // Records the same body each time.
  std::vector<Result> Record(Tracer& tracer, absl::Span<const Tensor> arguments);

 private:
  using List = Argument::List;
  using Made = std::optional<Tensor>;

  // Sums of products of such numbers are still exact in float32.
  static constexpr double kMaxBound = 16;

  int64_t Below(int64_t limit);
  bool OneIn(int64_t count) { return Below(count) == 0; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }
  DType AnyDType();
  Dim AnySize();
  Shape AnyShape();
  Argument AnyAxis(const Tensor& x) { return {Below(std::max(x.rank(), 1))}; }
  Argument AnySlice();
  List AnySubscript(const Tensor& x);

  Tensor Pick(bool must_be_exact = true);
  Tensor Weight(DType dtype, const Shape& shape);
  // An exact tensor that broadcasts with `x`.
  Tensor Partner(const Tensor& x);
  Made Indices(const Shape& shape, const Dim& size);
  Made AsFloat(const Tensor& x);

  // Nothing, if the op refuses its arguments or the result is large.
  Made Try(const char* op, const List& arguments);
  double& BoundOf(const Tensor& x) { return bounds_[x.cell()->id()]; }
  // Adds a result to the pool. `bound` limits its magnitude, and is negative if it is inexact.
  void Keep(const Made& made, double bound);

  void AddSteps(int64_t count);
  void AddMap();
  void AddView();
  void AddReshape();
  void AddWrite();
  void AddJoin();
  void AddReduction();
  void AddLookup();
  void AddProduct();
  void AddWindows();
  void AddInexact();

  // From 0 to 2, by the data.
  Made SmallNumber();
  Tensor AddBody(const Tensor& model);
  void KeepResult(absl::StatusOr<Effects> effects);
  void AddBranches();
  void AddLoop();

  TensorType AnyImageType();
  Made Scaled(const Tensor& x, double factor);
  Made Convolved(const Tensor& image);
  Made Attended(const Tensor& image);
  Made AnyLayer(const Tensor& image);
  std::vector<Result> RecordLayers(const Tensor& image);

  const uint64_t seed_;
  const std::vector<Dim> symbols_;
  const Flavor flavor_;
  std::mt19937_64 random_;
  std::vector<TensorType> argument_types_;
  std::vector<Tensor> captured_;

  Tracer* tracer_ = nullptr;
  int depth_ = 0;
  std::vector<Tensor> pool_;
  // By cell, so that a write through one view holds for all.
  absl::flat_hash_map<uint64_t, double> bounds_;
};

}  // namespace rondel::property
