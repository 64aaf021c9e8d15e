// The graph IR: a DAG of pure operations on whole tensors.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "jit/graph/scalar_op.h"
#include "runtime/buffer.h"
#include "runtime/device.h"
#include "runtime/shape.h"

namespace rondel {

// "Position" means an element's number in row-major order. Dims that an op needs to be equal may
// differ in form, when the tracer has required their equality.
enum class Opcode : uint8_t {
  // Sources.
  kParameter,      // An input of a graph, or a placeholder under compile.
  kBuffer,         // A finished value. Only the tracer has these.
  kConstant,       // Every element has the bits ints[0].
  kDimValue,       // The int64 scalar dims[0].
  kIota,           // Each int64 element is its own position.
  kUninitialized,  // A base that scatters are about to fill.

  // Views, which move no data once fused.
  kReshape,
  kPermute,    // Axis i is the operand's axis ints[i].
  kBroadcast,  // By NumPy's rule.
  kSlice,      // Index i of axis a reads dims[a] + i * ints[a], which is always in range.
  kWindow,     // ints = {axis, step, dilation}. Index i of that axis and j of a new last axis read
               // i * step + j * dilation.
  kStrided,    // Reads position dims[0] plus each index times the next of dims. Made by lowering.

  // Element by element.
  kMap,     // Applies scalar_op. Operands broadcast by NumPy's rule.
  kCheck,   // (value, ok), of one shape: the int64 value. Where ok is false, an IndexError whose
            // message is text, with "{}" standing for the value.
  kPad,     // (x, scalar fill). Index i of axis a reads i - dims[a], or the fill if out of range.
  kConcat,  // Along axis ints[0].
  kGather,  // (x, indices). The axes of the int64 indices, all in range, replace axis ints[0].
  // (x, positions, mask), the last two of the result's shape: x at these positions, or zero where
  // the mask is false and the position may be anything. Made by lowering.
  kMaskedGather,

  // (base, positions, values): base with the values at these int64 positions, all in range. Values
  // have the positions' shape. The last of equal positions wins; ints[0] is 1 if none are equal.
  // Lowering may make it 2: none are equal, but for negative ones, which are skipped.
  // It may also add a mask, of the positions' shape, outside of which they are skipped.
  kScatter,

  // These never see 16-bit floats. Their scalar_op is kAdd, kMul, kMax or kMin.
  kReduce,         // Drops the axes ints, which are sorted.
  kSegmentReduce,  // (x, starts, ends). Row i reduces x[starts[i]:ends[i]], which is in range.
  kScan,           // Inclusive, along the last axis.

  // For each row of int64 keys, the indices of as many smallest ones as the result's last axis
  // holds, in ascending order of key, then of index.
  kArgSort,
  // (keys, order), of one shape; ints = {run, ways}. Each `run` indices of a row of `order` are as
  // kArgSort would give them, and so is each `run * ways` of the result. Made by lowering.
  kMergeRuns,

  // These never see 16-bit floats or bools. Batch axes broadcast by NumPy's rule.
  kMatMul,  // [..., m, k] and [..., k, n].
  // [..., m, k] and [..., panels, k, width]: the columns in zero-padded panels. Made by lowering.
  kPackedMatMul,
  // As kMatMul, but both operands may be of one 16-bit float. Made by lowering for a GPU.
  kTiledMatMul,
  // [n, c, h, w] and [out, c / groups, kh, kw], with no padding.
  // ints = {stride h, stride w, dilation h, dilation w, groups}.
  kConv2d,
  // (x [n, h, w, c], weight [out, c, 3, 3], the weight's transform [panels, points, c, width]):
  // a convolution, channels last, of x among zeros, dims = {above, left} of them before it. Each
  // patch of the result is ints[0] pixels square. Made by lowering; see winograd.h.
  kWinogradConv,
  // (q [..., m, d], k [..., n, d], v [..., n, e], scalar scale, bias broadcastable to [..., m, n]):
  // softmax(q @ k^T * scale + bias) @ v. A row whose scores are all -inf gives zeros.
  kAttention,

  // Its operand, which is computed into memory by a kernel that nothing else joins.
  kBarrier,

  // Its operand, which is computed on the device ints[0]. Every node runs where its user does, and
  // only this one crosses devices.
  kTransfer,

  // These four have several results, which only kResult reads, and their own type is that of no
  // elements. Their operands are their regions' inputs, each on that input's device, and then any
  // predicate, a bool scalar on the CPU. Result i is their regions' output i.
  kCond,  // Runs the first region if the predicate holds, and else the second.
  // Runs the region while the predicate holds. Its last output is the next predicate, and no
  // result. Each other output replaces an input for the next trip.
  kWhile,
  // Calls the custom op named text, with ints as the letters of its access. The region only
  // declares it: an input for each argument that it reads, and an output for each that it writes.
  kCustom,
  kKernel,  // Runs the region, a user's kernel, at each step of a grid. See user_kernel.h.
  kResult,  // The operand's result ints[0].

  // Only a kernel's body has these, which user_kernel.h explains.
  kProgramId,  // (token): the step's int64 index along grid axis ints[0].
  kAddress,    // (memory, block index for each axis, indices for each axis)
  kLoad,       // (token, address, optional mask)
  kStore,      // (token, address, values, optional mask)
  kStartCopy,  // (token, source address, destination address, semaphore's address)
  kWait,       // (token, semaphore's address)
};
inline constexpr int kOpcodeCount = static_cast<int>(Opcode::kWait) + 1;

const char* NameOf(Opcode opcode);

constexpr bool IsSource(Opcode opcode) { return opcode <= Opcode::kUninitialized; }
constexpr bool IsView(Opcode opcode) {
  return opcode >= Opcode::kReshape && opcode <= Opcode::kStrided;
}
constexpr bool HasRegions(Opcode opcode) {
  return opcode >= Opcode::kCond && opcode <= Opcode::kKernel;
}

class Graph;
// A graph inside a node. It has no weights, and sees nothing around it but the symbols.
using Region = std::shared_ptr<const Graph>;

// Everything about a node but its operands.
struct Operation {
  friend bool operator==(const Operation&, const Operation&) = default;

  Opcode opcode;
  TensorType type;
  ScalarOp scalar_op = ScalarOp::kAdd;
  std::vector<int64_t> ints = {};
  std::vector<Dim> dims = {};
  std::string text = {};
  std::vector<Region> regions = {};
};

class Node;

// A reference to a node: one immutable tensor value.
class Value {
 public:
  Value() = default;
  Value(Operation operation, absl::Span<const Value> operands);
  Value(TensorType type, BufferRef buffer);

  Node* node() const { return node_.get(); }
  Node* operator->() const { return node_.get(); }
  explicit operator bool() const { return node_ != nullptr; }
  int64_t use_count() const { return node_.use_count(); }

  inline const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  // Negative axes count from the end.
  const Dim& dim(int axis) const { return shape()[axis < 0 ? axis + rank() : axis]; }

 private:
  std::shared_ptr<Node> node_;
};

// What the tracer notes on a node. The trace lock guards it.
struct TraceMarks {
  // The id of a cell whose value it was just before or after a write, or 0.
  uint64_t written_cell = 0;
  // How many tensors hold it that a user has kept.
  int32_t keepers = 0;
  // An earlier read computed it without storing it.
  bool computed_before = false;
  // It is a buffer now, but was computed from other values.
  bool was_pending = false;
  // A run that failed has overwritten something that it is computed from.
  bool is_lost = false;
  // Some thread is computing it now.
  bool in_flight = false;
};

class Node {
 public:
  Node(Operation operation, absl::Span<const Value> operands, BufferRef buffer);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  // The serial that the next node will exceed.
  static uint64_t LastSerial();

  const Operation& operation() const { return operation_; }
  Opcode opcode() const { return operation_.opcode; }
  const TensorType& type() const { return operation_.type; }
  const std::vector<int64_t>& ints() const { return operation_.ints; }
  const std::vector<Dim>& dims() const { return operation_.dims; }
  absl::Span<const Value> operands() const { return operands_; }
  const Value& operand(int i) const { return operands_[i]; }
  const BufferRef& buffer() const { return buffer_; }

  // Grows in order of creation, so operands always have smaller serials.
  uint64_t serial() const { return serial_; }
  // It, or something that it depends on, has more than kMaxElements.
  bool oversized() const { return oversized_; }
  // It was made from a check or a region that had not yet run, a vast value, or something that has
  // no value yet.
  bool may_fail() const { return may_fail_.load(std::memory_order_relaxed); }

  // Turns the node into a kBuffer and lets go of its history. Because of this, code that sees the
  // tracer's nodes without the trace lock may look at nothing but their types and serials.
  void Finish(BufferRef buffer);
  // Makes a buffer node that nothing else holds count as a new one.
  void Renew();

  TraceMarks marks;
  // The device of the tensor that last held it, if any did.
  std::atomic<std::optional<Device>> home;
  // Its place in the Graph that owns it.
  int id = -1;

 private:
  void ReleaseOperands();

  Operation operation_;
  absl::InlinedVector<Value, 2> operands_;
  BufferRef buffer_;
  uint64_t serial_;
  bool oversized_;
  std::atomic<bool> may_fail_;
};

const TensorType& Value::type() const { return node_->type(); }

}  // namespace rondel
