// A user's kernel in the graph IR.
//
// The inputs of a kKernel's region, its body, are the node's operands, then memory that starts out
// uninitialised, and last a token. The outputs are the inputs whose last contents are the results,
// and last a token. A result that is an operand replaces it. Memory that is neither is scratch:
// each combination of the parallel axes' indices has its own, which lasts from step to step.
//
// Loads, stores, copies and waits happen in the order of their nodes. The token, which has no
// elements, passes through each that has an effect, and so only keeps them alive and apart. An
// operand that is no result is never written, and may also be used as an ordinary value. A cond or
// a while reaches memory through inputs that it does not replace. Nothing in a body has a device.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "jit/graph/graph.h"

namespace rondel {

inline constexpr int64_t kMaxGridSize = (int64_t{1} << 31) - 1;

struct GridAxis {
  // From 0 to kMaxGridSize, or the call is an IndexError.
  Dim size = 0;
  // If not negative, this operand, an int64 scalar, is the size instead.
  int operand = -1;
  // Its steps may run in any order, or at once. The other axes' run in row-major order.
  bool is_parallel = false;
};

struct CheckOptions {
  enum class Copies : uint8_t { kOnWait, kOnStart };
  enum class Uninitialized : uint8_t { kError, kNan, kZero };

  bool races = true;
  Copies copies = Copies::kOnWait;
  Uninitialized uninitialized = Uninitialized::kError;
  bool skip_floating_point = false;
  int64_t seed = 0;
};

// The operation of a kKernel, taken apart.
struct KernelCall {
  // Checks the form of the attributes, but not the body.
  static absl::StatusOr<KernelCall> Parse(const Operation& operation);
  // For an operation that has been verified.
  static KernelCall Of(const Operation& operation) { return *Parse(operation); }
  Operation ToOperation() const;

  // All the body's inputs but the token.
  int memory_count() const { return static_cast<int>(body->inputs().size()) - 1; }
  const TensorType& TypeOf(int memory) const { return body->inputs()[memory].parameter.type(); }
  absl::Span<const Graph::Output> results() const {
    return absl::MakeConstSpan(body->outputs()).first(body->outputs().size() - 1);
  }
  // Negative if it is none.
  int ResultOf(int memory) const;
  bool IsScratch(int memory) const { return memory >= operand_count && ResultOf(memory) < 0; }
  // Of every operand and result.
  Device device() const { return body->outputs().front().device; }

  // Its own, and one for each memory. None holds a space.
  std::string name;
  std::vector<std::string> memory_names;
  int operand_count = 0;
  std::vector<GridAxis> grid;
  // If set, the checker runs it, and its device is the CPU.
  std::optional<CheckOptions> check;
  Region body;
};

// The parts of a kAddress, which names an element of memory for each of its own. Along each axis,
// that is block_index * block_size + index.
//
// An access checks that each block index is zero or that of a block which starts inside the memory,
// and, wherever its mask is true, that each index lies in the block. An element of a block that is
// past the memory's edge loads as zero, as does one where the mask is false, and neither is stored.
// Of stores to one element, the last wins.
class Address {
 public:
  explicit Address(const Node& node) : node_(node) {}

  const Value& memory() const { return node_.operand(0); }
  int rank() const { return memory().rank(); }
  const Dim& block_size(int axis) const { return node_.dims()[axis]; }
  // An int64 scalar.
  const Value& block_index(int axis) const { return node_.operand(1 + axis); }
  // int64s that broadcast to the shape, as an access's values and mask do.
  const Value& indices(int axis) const { return node_.operand(1 + rank() + axis); }
  const Shape& shape() const { return node_.type().shape; }
  // Of the access in the user's code, such as "model.py:12". It may be empty.
  const std::string& place() const { return node_.operation().text; }

 private:
  const Node& node_;
};

// A kStartCopy begins to copy between two addresses of one type, and a kWait finishes the oldest
// unfinished copy of its semaphore, which is one element of scratch that nothing else touches.
constexpr bool HasEffect(Opcode opcode) { return opcode >= Opcode::kStore; }
constexpr bool IsAccess(Opcode opcode) { return opcode >= Opcode::kLoad; }

// The mask of a load or a store, or null.
Value MaskOf(const Node& access);

// Whether each trip of a while gives this input a new value. False for a cond.
bool IsCarried(const Operation& operation, int input);

}  // namespace rondel
