// The loop IR: one kernel as structured control flow over scalars and vectors, for any target.
// `Builder` writes it, and says in full what each instruction means.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/dtype.h"

namespace rondel::loop {

inline constexpr int kMaxLanes = 64;
inline constexpr int kWarpSize = 32;
// The widest access that a GPU makes at once.
inline constexpr int kMaxAccessBytes = 16;
// With this number, a GPU's thread leaves in silence, since another of its block reports a failure.
inline constexpr int kNoCheck = 0;

struct Type {
  bool operator==(const Type&) const = default;

  DType dtype = DType::kBool;
  int lanes = 1;
  bool is_pointer = false;
};

// Pointers are scalars, and do not know what they point to.
inline constexpr Type kPointerType{DType::kUInt8, 1, true};
inline constexpr Type kIndexType{DType::kInt64, 1, false};

// What one machine instruction, more or less, does to each lane. Operands have one dtype, and a
// scalar beside a vector is splatted. 16-bit floats can only be moved, selected and converted.
// Floats follow IEEE 754 exactly, with no contraction. Integers wrap.
enum class Primitive : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,  // Integers truncate. Their divisor must not be 0, nor overflow the quotient.
  kRem,  // Integers only, as for kDiv.
  kFma,
  kNeg,
  kAbs,
  kSqrt,
  kFloor,
  kCeil,
  kTrunc,
  kRoundEven,
  kMin,  // a < b ? a : b, so b if either is NaN.
  kMax,  // a > b ? a : b, likewise.
  kAnd,
  kOr,
  kXor,
  kShiftLeft,   // The count is below the width.
  kShiftRight,  // Likewise. Arithmetic for signed dtypes.
  kEqual,
  kNotEqual,  // True if either is NaN.
  kLess,
  kLessEqual,
  kSelect,  // A bool, then the values for true and false.
};

// Operands are in parentheses. An optional mask comes last.
enum class Opcode : uint8_t {
  kBuffer,  // The immediate is its index.
  kScalar,  // Likewise.
  kTileBegin,
  kTileEnd,
  kScratch,
  kThread,
  kConstant,  // The immediate is the bits of every lane.
  kTable,     // The list holds elements of as many bytes as the immediate says.
  kRamp,
  kApply,     // (operands...), all with the lanes of the result.
  kConvert,   // (x)
  kBitcast,   // (x)
  kSplat,     // (scalar)
  kShuffle,   // (a, b); the list holds the picks.
  kAny,       // (mask)
  kOffset,    // (pointer, elements); the immediate is the size of an element.
  kLoad,      // (pointer, mask), where the mask may be scalar. The immediate is 1 if it is aligned.
  kGather,    // (pointer, offsets, mask)
  kExchange,  // (value, thread)
  kLoadMatrices,  // (pointer); the immediate is 1 if they are transposed.
  kMatrixFma,     // (a, b, c)
  kDeclare,       // (initial value)
  kGet,           // (declaration)
  kFor,           // (begin, end) and a block, which sees the count as this instruction's value. The
                  // immediate is the step.

  // These have no value.
  kStore,          // (pointer, value, mask), as for kLoad.
  kScatter,        // (pointer, offsets, value, mask)
  kStoreUncached,  // (pointer, value)
  kPrefetch,       // (pointer); the immediate is the cache level.
  kBarrier,
  kSet,         // (declaration, value)
  kLoop,        // Repeats its block.
  kExitUnless,  // (condition); stands in a kLoop's own block, and leaves it.
  kIf,          // (condition) and two blocks.
  kFail,        // (value); the immediate is the number of the check.
};

constexpr bool HasValue(Opcode opcode) { return opcode <= Opcode::kFor; }
// Whether the value depends on the operands alone.
constexpr bool IsPure(Opcode opcode) { return opcode <= Opcode::kOffset; }

struct Instruction {
  bool operator==(const Instruction&) const = default;

  template <typename H>
  friend H AbslHashValue(H state, const Instruction& x) {
    return H::combine(std::move(state), x.opcode, x.primitive, x.type.dtype, x.type.lanes,
                      x.operands, x.immediate, x.list);
  }

  Opcode opcode = Opcode::kConstant;
  Primitive primitive = Primitive::kAdd;  // For kApply.
  Type type = {};
  std::vector<int> operands = {};  // Indices into Kernel::instructions.
  uint64_t immediate = 0;
  std::vector<uint64_t> list = {};
  std::vector<int> blocks = {};  // Indices into Kernel::blocks.
  bool read_only = false;        // For a pointer: nothing writes what it points to.
  bool never_empty = false;      // For kFor.
};

// Instructions in the order in which they run.
using Block = std::vector<int>;

// What a kernel for a GPU needs beside its instructions.
struct GpuFrame {
  bool operator==(const GpuFrame&) const = default;

  // In a block, a multiple of kWarpSize. Zero for a CPU's kernel.
  int threads = 0;
  int64_t shared_bytes = 0;
  // How many of each it takes as parameters.
  int buffers = 0;
  int scalars = 0;
  // Its schedule, such as "matmul", which starts the name of its entry.
  std::string kind = {};
};

// `Builder` numbers instructions and blocks in reading order, so kernels that read alike are equal.
struct Kernel {
  bool operator==(const Kernel&) const = default;
  bool is_for_gpu() const { return gpu.threads > 0; }

  std::vector<Instruction> instructions;
  std::vector<Block> blocks;  // The first is the body.
  GpuFrame gpu = {};
};

// The mask of a load, store, gather or scatter, or -1.
int MaskOf(const Instruction& access);

// One instruction a line, indented by depth.
std::string ToString(const Kernel& kernel);
// One line without its blocks, for the instruction numbered `id`.
std::string ToString(const Instruction& instruction, int id);

// Bytes that are equal exactly when the kernels are. Only the same build can read them.
std::string Serialize(const Kernel& kernel);
absl::StatusOr<Kernel> Parse(absl::string_view bytes);

// Checks structure, scopes and types. A fault is an InternalError that quotes the instruction.
absl::Status Verify(const Kernel& kernel);

}  // namespace rondel::loop
