// Writes a kernel in the loop IR.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "jit/kernel/loop_ir.h"
#include "runtime/dtype.h"

namespace rondel::loop {

class Builder;

// A scalar, a vector or a pointer in a register. It may be used inside the block that defines it.
struct Reg {
  explicit operator bool() const { return builder != nullptr; }
  DType dtype() const { return type.dtype; }
  int lanes() const { return type.lanes; }

  Builder* builder = nullptr;
  int id = -1;
  Type type;
};

// A register that can be assigned, for what loops carry.
struct Variable {
  int id = -1;
  Type type;
};

// The builder keeps each pure instruction once, folds integer constants, and places it in the
// outermost block where its operands exist, so schedules need not think about common or invariant
// subexpressions. A load from a read-only buffer counts as pure, but it never leaves an `If` or a
// loop that may be empty, nor passes a `Fail`; nor does an integer division by anything but a
// constant. Arithmetic that only one branch of an `If` uses ends up in that branch.
class Builder {
 public:
  Builder();
  ~Builder();

  // Drops the instructions that nothing uses.
  Kernel Finish();

  // The arguments of a KernelFunction. The integers are int64. On a GPU, a block's threads all run
  // the one tile TileBegin, and Scratch is its shared memory, which starts on kMaxAccessBytes.
  Reg Buffer(int index, bool read_only);
  Reg Scalar(int index);
  Reg TileBegin();
  Reg TileEnd();
  Reg Scratch();

  Reg Bits(DType dtype, uint64_t bits);
  Reg Integer(DType dtype, int64_t value);
  Reg Float(DType dtype, double value);
  Reg Index(int64_t value) { return Integer(DType::kInt64, value); }
  // A pointer to read-only constants that travel with the code.
  Reg Table(DType dtype, absl::Span<const uint64_t> elements);

  Reg Apply(Primitive primitive, absl::Span<const Reg> operands);
  // Between any two dtypes, with one rounding to nearest even. A number is true unless it is zero.
  // A float that an integer dtype cannot hold gives an unspecified value, though never a poison.
  Reg Convert(Reg x, DType dtype);
  Reg Bitcast(Reg x, DType dtype);

  // Returns a vector of that many lanes as it is.
  Reg Splat(Reg x, int lanes);
  // 0, 1, 2, ...
  Reg Ramp(DType dtype, int lanes);
  // Picks from the lanes of `a` followed by those of `b`. One pick gives a scalar.
  Reg Shuffle(Reg a, Reg b, absl::Span<const int> picks);
  // Whether any lane of a bool vector is set.
  Reg Any(Reg mask);

  // The pointer `elements` of `dtype` further on. It may lie outside its buffer.
  Reg Offset(Reg pointer, DType dtype, Reg elements);
  // A mask is a bool, scalar or with as many lanes. Lanes that it clears touch no memory, and load
  // as zero. In memory a bool is a byte, and any byte but zero is true.
  // An aligned pointer is a multiple of the vector's size, or of kMaxAccessBytes if that is less.
  Reg Load(Reg pointer, DType dtype, int lanes, Reg mask = {}, bool aligned = false);
  void Store(Reg pointer, Reg value, Reg mask = {}, bool aligned = false);
  // Lane i is at `pointer` plus `offsets[i]` elements, which are int32 or int64. Of lanes that
  // store to one place, the last wins.
  Reg Gather(Reg pointer, DType dtype, Reg offsets, Reg mask = {});
  void Scatter(Reg pointer, Reg offsets, Reg value, Reg mask = {});
  // For a CPU. Stores a multiple of kMaxAccessBytes of numbers, at any address, and where it can
  // does so without bringing their lines into the cache. Other threads see them once the kernel
  // returns.
  void StoreUncached(Reg pointer, Reg value);
  // Asks for a cache line in level 1 or 2. Any address is safe.
  void Prefetch(Reg pointer, int level);

  Variable Declare(Reg initial);
  Reg Get(Variable variable);
  void Set(Variable variable, Reg value);

  // Counts an int64 from `begin` while it is below `end`. `step` is positive. A loop whose bounds
  // are constants is known to run, or is dropped; `never_empty` vouches for the others.
  void For(Reg begin, Reg end, int64_t step, absl::FunctionRef<void(Reg)> body,
           bool never_empty = false);
  // Conditions are scalar bools.
  void While(absl::FunctionRef<Reg()> condition, absl::FunctionRef<void()> body);
  void If(Reg condition, absl::FunctionRef<void()> then);
  void If(Reg condition, absl::FunctionRef<void()> then, absl::FunctionRef<void()> otherwise);
  // Returns from the kernel with the number of a failed check and an int64 scalar. On a GPU only
  // the thread does, so all of its block must before the next barrier or operation of a whole warp.
  void Fail(int check, Reg value);

  // The rest are for a GPU. The thread's number in its block, an int32.
  Reg Thread();
  // Waits for the whole block, whose earlier accesses to any memory then precede its later ones.
  void Barrier();
  // All the threads of a warp must reach these three together, and they order no access.
  // The scalar `value` of the warp's thread numbered `thread`, an int32 below kWarpSize.
  Reg Exchange(Reg value, Reg thread);
  // PTX's ldmatrix.m8n8.x4: each thread points to an aligned row of eight 16-bit floats in shared
  // memory, and gets eight lanes, two from each matrix.
  Reg LoadMatrices(Reg row, DType dtype, bool transposed);
  // PTX's mma.m16n8k16.row.col: `a` has eight lanes and `b` four of one 16-bit float, in the order
  // of PTX's fragments, and `c` and the result four of float32. The order of the sum is not fixed.
  Reg MatrixFma(Reg a, Reg b, Reg c);

 private:
  class State;
  std::unique_ptr<State> state_;
};

// Formulas: `x * 0.5 + y`. A number takes the dtype of the register beside it, so for an integer
// dtype it must be a whole number that a double holds exactly.
Reg Like(Reg model, double number);

#define RD_REG_OPERATOR(symbol, primitive)                                    \
  inline Reg operator symbol(Reg a, Reg b) {                                  \
    return a.builder->Apply(Primitive::primitive, {a, b});                    \
  }                                                                           \
  inline Reg operator symbol(Reg a, double b) { return a symbol Like(a, b); } \
  inline Reg operator symbol(double a, Reg b) { return Like(b, a) symbol b; }
RD_REG_OPERATOR(+, kAdd)
RD_REG_OPERATOR(-, kSub)
RD_REG_OPERATOR(*, kMul)
RD_REG_OPERATOR(/, kDiv)
RD_REG_OPERATOR(%, kRem)
RD_REG_OPERATOR(&, kAnd)
RD_REG_OPERATOR(|, kOr)
RD_REG_OPERATOR(^, kXor)
RD_REG_OPERATOR(<<, kShiftLeft)
RD_REG_OPERATOR(>>, kShiftRight)
RD_REG_OPERATOR(==, kEqual)
RD_REG_OPERATOR(!=, kNotEqual)
RD_REG_OPERATOR(<, kLess)
RD_REG_OPERATOR(<=, kLessEqual)
#undef RD_REG_OPERATOR

inline Reg operator-(Reg x) { return x.builder->Apply(Primitive::kNeg, {x}); }
inline Reg Min(Reg a, Reg b) { return a.builder->Apply(Primitive::kMin, {a, b}); }
inline Reg Max(Reg a, Reg b) { return a.builder->Apply(Primitive::kMax, {a, b}); }
inline Reg Fma(Reg a, Reg b, Reg c) { return a.builder->Apply(Primitive::kFma, {a, b, c}); }
inline Reg Select(Reg condition, Reg if_true, Reg if_false) {
  return condition.builder->Apply(Primitive::kSelect, {condition, if_true, if_false});
}

}  // namespace rondel::loop
