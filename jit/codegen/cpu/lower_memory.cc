#include "jit/codegen/cpu/lower_memory.h"

#include <numeric>

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsX86.h"

namespace rondel::codegen {
namespace {

using llvm::BasicBlock;
using llvm::Value;

llvm::Align AlignOf(const Access& access) { return llvm::Align(SizeOf(access.type.dtype)); }

Value* Advance(IrBuilder& ir, const Access& access, Value* pointer, Value* elements) {
  return ir.CreateGEP(LlvmType(ir, {access.type.dtype}), pointer, elements);
}

// Copies the lanes that are on, lowest first, between memory and a vector in `slot`. LLVM would
// unroll this into a branch for each lane, which is slow to compile.
void CopyLanes(IrBuilder& ir, const Access& access, Value* slot, bool to_slot) {
  Value* offsets = nullptr;
  if (access.offsets != nullptr) {
    offsets = NewSlot(ir, access.offsets->getType());
    ir.CreateStore(access.offsets, offsets);
  }
  Value* all = ir.CreateZExt(ir.CreateBitCast(access.mask, ir.getIntNTy(access.type.lanes)),
                             ir.getInt64Ty());
  BasicBlock* before = ir.GetInsertBlock();
  BasicBlock* body = NewBlock(ir);
  BasicBlock* after = NewBlock(ir);
  ir.CreateCondBr(ir.CreateIsNull(all), after, body);

  ir.SetInsertPoint(body);
  llvm::PHINode* pending = ir.CreatePHI(ir.getInt64Ty(), 2);
  Value* lane = ir.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, pending, ir.getTrue());
  Value* offset = lane;
  if (offsets != nullptr) {
    llvm::Type* type = access.offsets->getType()->getScalarType();
    offset = ir.CreateLoad(type, ir.CreateGEP(type, offsets, lane));
  }
  Value* in_memory = Advance(ir, access, access.pointer, offset);
  Value* in_slot = Advance(ir, access, slot, lane);
  ir.CreateStore(ir.CreateLoad(LlvmType(ir, {access.type.dtype}), to_slot ? in_memory : in_slot),
                 to_slot ? in_slot : in_memory);
  Value* rest = ir.CreateAnd(pending, ir.CreateSub(pending, ir.getInt64(1)));
  pending->addIncoming(all, before);
  pending->addIncoming(rest, body);
  ir.CreateCondBr(ir.CreateIsNull(rest), after, body);
  ir.SetInsertPoint(after);
}

bool IsScalarMask(const Access& access) { return LanesOf(access.mask) == 1; }

// Whether the access has no mask, or one that the machine applies.
bool IsDirect(const X86Target& target, const Access& access) {
  return access.mask == nullptr ||
         (!IsScalarMask(access) && target.CanMask(access.opcode, SizeOf(access.type.dtype)));
}

Value* ReadDirectly(IrBuilder& ir, const Access& access, Value* mask) {
  llvm::Type* type = LlvmType(ir, access.type);
  Value* zero = llvm::Constant::getNullValue(type);
  if (access.offsets != nullptr) {
    return ir.CreateMaskedGather(type, Advance(ir, access, access.pointer, access.offsets),
                                 AlignOf(access), mask, zero);
  }
  if (mask == nullptr) return ir.CreateAlignedLoad(type, access.pointer, AlignOf(access));
  return ir.CreateMaskedLoad(type, access.pointer, AlignOf(access), mask, zero);
}

void WriteDirectly(IrBuilder& ir, const Access& access, Value* value, Value* mask) {
  if (access.offsets != nullptr) {
    ir.CreateMaskedScatter(value, Advance(ir, access, access.pointer, access.offsets),
                           AlignOf(access), mask);
  } else if (mask == nullptr) {
    ir.CreateAlignedStore(value, access.pointer, AlignOf(access));
  } else {
    ir.CreateMaskedStore(value, access.pointer, AlignOf(access), mask);
  }
}

}  // namespace

Value* LowerRead(IrBuilder& ir, const X86Target& target, Access access) {
  if (IsDirect(target, access)) {
    return ReadDirectly(ir, access,
                        access.mask != nullptr ? target.MaskForLoad(ir, access.mask) : nullptr);
  }
  if (IsScalarMask(access)) {
    access.pointer = ir.CreateSelect(access.mask, access.pointer, Zeros(ir));
    return ReadDirectly(ir, access, nullptr);
  }
  llvm::Type* type = LlvmType(ir, access.type);
  Value* slot = NewSlot(ir, type);
  const auto by_lanes = [&] {
    ir.CreateStore(llvm::Constant::getNullValue(type), slot);
    CopyLanes(ir, access, slot, /*to_slot=*/true);
  };
  if (access.offsets != nullptr) {
    by_lanes();
  } else {
    Branch(
        ir, ir.CreateAndReduce(access.mask),
        [&] { ir.CreateStore(ReadDirectly(ir, access, nullptr), slot); }, by_lanes);
  }
  return ir.CreateLoad(type, slot);
}

void LowerWrite(IrBuilder& ir, const X86Target& target, const Access& access, Value* value) {
  if (IsDirect(target, access)) return WriteDirectly(ir, access, value, access.mask);
  const auto whole = [&] { WriteDirectly(ir, access, value, nullptr); };
  if (IsScalarMask(access)) return Branch(ir, access.mask, whole, [] {});
  const auto by_lanes = [&] {
    Value* slot = NewSlot(ir, value->getType());
    ir.CreateStore(value, slot);
    CopyLanes(ir, access, slot, /*to_slot=*/false);
  };
  if (access.offsets != nullptr) return by_lanes();
  Branch(ir, ir.CreateAndReduce(access.mask), whole, by_lanes);
}

// The instructions need alignment. LLVM splits the vector for the narrowest, which needs no more
// than malloc gives.
void LowerUncachedWrite(IrBuilder& ir, Value* pointer, Value* vector) {
  constexpr uint64_t kNarrowest = 16;
  constexpr uint64_t kWidest = 64;
  const auto if_aligned = [&](uint64_t bytes, llvm::function_ref<void()> otherwise) {
    const auto write = [&] {
      llvm::Metadata* yes = llvm::ConstantAsMetadata::get(ir.getInt32(1));
      ir.CreateAlignedStore(vector, pointer, llvm::Align(bytes))
          ->setMetadata(llvm::LLVMContext::MD_nontemporal, llvm::MDNode::get(ir.getContext(), yes));
    };
    Value* excess = ir.CreateAnd(ir.CreatePtrToInt(pointer, ir.getInt64Ty()), bytes - 1);
    Branch(ir, ir.CreateIsNull(excess), write, otherwise);
  };
  const uint64_t size = vector->getType()->getPrimitiveSizeInBits().getFixedValue() / 8;
  if_aligned(std::gcd(size, kWidest), [&] {
    if_aligned(kNarrowest, [&] { ir.CreateAlignedStore(vector, pointer, llvm::Align(1)); });
  });
}

void FenceUncachedWrites(llvm::Function& function) {
  const auto is_uncached = [](const llvm::Instruction& x) {
    return x.hasMetadata(llvm::LLVMContext::MD_nontemporal);
  };
  if (llvm::none_of(llvm::instructions(function), is_uncached)) return;
  for (BasicBlock& block : function) {
    if (auto* leave = llvm::dyn_cast_or_null<llvm::ReturnInst>(block.getTerminator()))
      IrBuilder(leave).CreateIntrinsic(llvm::Intrinsic::x86_sse_sfence, {});
  }
}

}  // namespace rondel::codegen
