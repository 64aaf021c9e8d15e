#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "jit/kernel/loop_ir.h"
#include "runtime/errors.h"

namespace rondel::loop {
namespace {

constexpr Type kConditionType{DType::kBool, 1, false};
constexpr Type kThreadType{DType::kInt32, 1, false};
constexpr uint64_t kMaxImmediate = std::numeric_limits<int32_t>::max();

bool IsWellFormed(const Type& type) {
  if (type.is_pointer) return type == kPointerType;
  return type.lanes >= 1 && type.lanes <= kMaxLanes;
}

bool IsElementSize(uint64_t bytes) { return bytes <= 8 && std::has_single_bit(bytes); }

bool ApplyFits(Primitive primitive, const Type& result, absl::Span<const Type> operands) {
  if (operands.empty()) return false;
  const Type x = operands.back();
  const Type mask{DType::kBool, x.lanes};
  if (primitive == Primitive::kSelect) {
    return operands.size() == 3 && operands[0] == mask && operands[1] == x && result == x;
  }
  if (x.is_pointer || IsHalf(x.dtype)) return false;
  const auto takes = [&](int count) {
    return operands.size() == count && std::ranges::count(operands, x) == count;
  };
  switch (primitive) {
    case Primitive::kAdd:
    case Primitive::kSub:
    case Primitive::kMul:
    case Primitive::kMin:
    case Primitive::kMax:
      return takes(2) && result == x;
    case Primitive::kDiv:
      return takes(2) && result == x && x.dtype != DType::kBool;
    case Primitive::kRem:
    case Primitive::kShiftLeft:
    case Primitive::kShiftRight:
      return takes(2) && result == x && IsInteger(x.dtype);
    case Primitive::kFma:
      return takes(3) && result == x;
    case Primitive::kNeg:
    case Primitive::kAbs:
      return takes(1) && result == x;
    case Primitive::kSqrt:
    case Primitive::kFloor:
    case Primitive::kCeil:
    case Primitive::kTrunc:
    case Primitive::kRoundEven:
      return takes(1) && result == x && IsFloat(x.dtype);
    case Primitive::kAnd:
    case Primitive::kOr:
    case Primitive::kXor:
      return takes(2) && result == x && !IsFloat(x.dtype);
    default:
      return takes(2) && result == mask;
  }
}

// Whether the operands after the first `count` are a mask for `data`, or nothing.
bool MaskFits(absl::Span<const Type> operands, int count, const Type& data, bool may_be_scalar) {
  if (data.is_pointer || !operands[0].is_pointer) return false;
  if (operands.size() == count) return true;
  return operands.size() == count + 1 && (operands[count] == Type{DType::kBool, data.lanes} ||
                                          (may_be_scalar && operands[count] == kConditionType));
}

bool OffsetsFit(const Type& offsets, const Type& data) {
  return data.lanes > 1 &&
         (offsets == Type{DType::kInt32, data.lanes} || offsets == Type{DType::kInt64, data.lanes});
}

bool TypesFit(const Instruction& x, absl::Span<const Type> in) {
  const Type& out = x.type;
  const auto takes = [&](std::initializer_list<Type> types) {
    return std::ranges::equal(in, types);
  };
  const bool maps_numbers = in.size() == 1 && !in[0].is_pointer && !out.is_pointer;
  switch (x.opcode) {
    case Opcode::kBuffer:
      return in.empty() && out.is_pointer && x.immediate <= kMaxImmediate;
    case Opcode::kScratch:
      return in.empty() && out.is_pointer;
    case Opcode::kScalar:
    case Opcode::kTileBegin:
    case Opcode::kTileEnd:
      return in.empty() && out == kIndexType && x.immediate <= kMaxImmediate;
    case Opcode::kConstant:
    case Opcode::kRamp:
      return in.empty() && !out.is_pointer;
    case Opcode::kTable:
      return in.empty() && out.is_pointer && IsElementSize(x.immediate);
    case Opcode::kApply:
      return ApplyFits(x.primitive, out, in);
    case Opcode::kConvert:
      return maps_numbers && in[0].lanes == out.lanes;
    case Opcode::kBitcast:
      return maps_numbers && in[0].lanes == out.lanes && SizeOf(in[0].dtype) == SizeOf(out.dtype) &&
             in[0].dtype != DType::kBool && out.dtype != DType::kBool;
    case Opcode::kSplat:
      return maps_numbers && in[0] == Type{out.dtype} && out.lanes > 1;
    case Opcode::kShuffle:
      return in.size() == 2 && in[0] == in[1] && !in[0].is_pointer &&
             out == Type{in[0].dtype, static_cast<int>(x.list.size())} &&
             std::ranges::max(x.list) < 2 * in[0].lanes;
    case Opcode::kAny:
      return maps_numbers && in[0].dtype == DType::kBool && out == kConditionType;
    case Opcode::kOffset:
      return takes({kPointerType, kIndexType}) && out.is_pointer && IsElementSize(x.immediate);
    case Opcode::kLoad:
      return !in.empty() && MaskFits(in, 1, out, true);
    case Opcode::kStore:
      return in.size() >= 2 && MaskFits(in, 2, in[1], true);
    case Opcode::kGather:
      return in.size() >= 2 && MaskFits(in, 2, out, false) && OffsetsFit(in[1], out);
    case Opcode::kScatter:
      return in.size() >= 3 && MaskFits(in, 3, in[2], false) && OffsetsFit(in[1], in[2]);
    case Opcode::kStoreUncached:
      return in.size() == 2 && in[0] == kPointerType && !in[1].is_pointer &&
             in[1].dtype != DType::kBool &&
             in[1].lanes * SizeOf(in[1].dtype) % kMaxAccessBytes == 0;
    case Opcode::kThread:
      return in.empty() && out == kThreadType;
    case Opcode::kExchange:
      return takes({out, kThreadType}) && !out.is_pointer && out.lanes == 1;
    case Opcode::kLoadMatrices:
      return takes({kPointerType}) && IsHalf(out.dtype) && out.lanes == 8;
    case Opcode::kMatrixFma:
      return !in.empty() && IsHalf(in[0].dtype) && out == Type{DType::kFloat32, 4} &&
             takes({{in[0].dtype, 8}, {in[0].dtype, 4}, out});
    case Opcode::kPrefetch:
      return takes({kPointerType}) && (x.immediate == 1 || x.immediate == 2);
    case Opcode::kDeclare:
    case Opcode::kGet:
      return takes({out});
    case Opcode::kSet:
      return in.size() == 2 && in[0] == in[1];
    case Opcode::kFor:
      return takes({kIndexType, kIndexType}) && out == kIndexType &&
             static_cast<int64_t>(x.immediate) > 0;
    case Opcode::kBarrier:
    case Opcode::kLoop:
      return in.empty();
    case Opcode::kExitUnless:
    case Opcode::kIf:
      return takes({kConditionType});
    case Opcode::kFail:
      return takes({kIndexType}) && x.immediate <= kMaxImmediate;
  }
  return false;
}

bool NeedsGpu(const Instruction& x) {
  return x.opcode == Opcode::kThread || x.opcode == Opcode::kBarrier ||
         (x.opcode >= Opcode::kExchange && x.opcode <= Opcode::kMatrixFma) ||
         (x.opcode == Opcode::kFail && x.immediate == kNoCheck);
}

int BlockCount(Opcode opcode) {
  if (opcode == Opcode::kIf) return 2;
  return opcode == Opcode::kFor || opcode == Opcode::kLoop ? 1 : 0;
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel)
      : kernel_(kernel),
        placed_(kernel.instructions.size()),
        in_scope_(kernel.instructions.size()),
        entered_(kernel.blocks.size()) {}

  absl::Status CheckBlock(int block, bool is_loop) {
    if (block < 0 || block >= entered_.size() || entered_[block]) {
      return InternalError("loop IR: block ", block, " is missing or used twice");
    }
    entered_[block] = true;
    for (int id : kernel_.blocks[block]) {
      if (id < 0 || id >= placed_.size() || placed_[id]) {
        return InternalError("loop IR: instruction ", id, " is missing or placed twice");
      }
      placed_[id] = true;
      const Instruction& x = kernel_.instructions[id];
      if (const char* fault = FaultOf(x, is_loop)) return Report(fault, id);
      in_scope_[id] = x.opcode == Opcode::kFor;
      for (int inner : x.blocks) RD_RETURN_IF_ERROR(CheckBlock(inner, x.opcode == Opcode::kLoop));
      in_scope_[id] = HasValue(x.opcode) && x.opcode != Opcode::kFor;
    }
    for (int id : kernel_.blocks[block]) in_scope_[id] = false;
    return absl::OkStatus();
  }

 private:
  const char* FaultOf(const Instruction& x, bool in_loop) const {
    if (!IsWellFormed(x.type)) return "lanes must number 1 to 64";
    if (x.blocks.size() != BlockCount(x.opcode)) return "wrong number of blocks";
    if (NeedsGpu(x) && !kernel_.is_for_gpu()) return "only a GPU can do this";
    if (x.opcode == Opcode::kExitUnless && !in_loop) return "no loop to leave";
    absl::InlinedVector<Type, 4> types;
    for (int operand : x.operands) {
      if (operand < 0 || operand >= in_scope_.size() || !in_scope_[operand]) {
        return "an operand is used outside its block";
      }
      const Instruction& source = kernel_.instructions[operand];
      const bool wants_variable =
          types.empty() && (x.opcode == Opcode::kGet || x.opcode == Opcode::kSet);
      if (wants_variable != (source.opcode == Opcode::kDeclare)) return "a variable is misused";
      types.push_back(source.type);
    }
    if (!TypesFit(x, types)) return "wrong operands";
    if ((x.opcode == Opcode::kStore || x.opcode == Opcode::kScatter ||
         x.opcode == Opcode::kStoreUncached) &&
        kernel_.instructions[x.operands[0]].read_only) {
      return "a store to read-only memory";
    }
    return nullptr;
  }

  absl::Status Report(const char* fault, int id) const {
    std::string text = ToString(kernel_.instructions[id], id);
    for (int operand : kernel_.instructions[id].operands) {
      if (operand < 0 || operand >= placed_.size()) continue;
      absl::StrAppend(&text, "\n  ", ToString(kernel_.instructions[operand], operand));
    }
    return InternalError("loop IR: ", fault, " in ", text);
  }

  const Kernel& kernel_;
  std::vector<bool> placed_;
  std::vector<bool> in_scope_;
  std::vector<bool> entered_;
};

}  // namespace

absl::Status Verify(const Kernel& kernel) { return Verifier(kernel).CheckBlock(0, false); }

}  // namespace rondel::loop
