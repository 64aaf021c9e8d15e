#include "jit/codegen/cpu/x86_target.h"

#include <algorithm>

#include "jit/codegen/cpu/lower_memory.h"
#include "jit/codegen/cpu/reload_constants.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsX86.h"

namespace rondel::codegen {

namespace {

// The parameters of a KernelFunction.
enum Parameter : uint8_t { kBuffers, kScalars, kBegin, kEnd, kScratch };

llvm::Value* LoadArgument(IrBuilder& ir, Parameter table, const loop::Instruction& x) {
  llvm::Type* type = LlvmType(ir, x.type);
  return MarkInvariant(
      ir.CreateLoad(type, ir.CreateConstGEP1_64(type, ArgumentAt(ir, table), x.immediate)));
}

// Keeps LLVM from finding that a mask is constant, by flipping it by a false that it cannot see.
llvm::Value* Opaque(IrBuilder& ir, llvm::Value* mask) {
  llvm::BasicBlock& entry = ir.GetInsertBlock()->getParent()->getEntryBlock();
  IrBuilder start(&entry, entry.begin());
  auto* identity =
      llvm::InlineAsm::get(llvm::FunctionType::get(ir.getInt32Ty(), {ir.getInt32Ty()}, false), "",
                           "=r,0", /*hasSideEffects=*/false);
  llvm::CallInst* zero = start.CreateCall(identity, {ir.getInt32(0)});
  zero->setDoesNotAccessMemory();
  return ir.CreateXor(mask, start.CreateVectorSplat(LanesOf(mask), start.CreateIsNotNull(zero)));
}

}  // namespace

llvm::Function* X86Target::Enter(IrBuilder& ir, llvm::Module& module,
                                 const loop::Kernel& /*kernel*/) const {
  llvm::Type* pointer = ir.getPtrTy();
  llvm::Type* index = ir.getInt64Ty();
  llvm::Function* function = llvm::Function::Create(
      llvm::FunctionType::get(ir.getInt32Ty(), {pointer, pointer, index, index, pointer}, false),
      llvm::GlobalValue::ExternalLinkage, "kernel", module);
  SetAttributes(*function);
  ir.SetInsertPoint(llvm::BasicBlock::Create(ir.getContext(), "", function));
  return function;
}

void X86Target::Return(IrBuilder& ir) const {
  ir.CreateRet(ir.getInt32(0));
  llvm::Function& function = *ir.GetInsertBlock()->getParent();
  FenceUncachedWrites(function);
  // AVX-512 has registers to spare, and can broadcast an operand from memory.
  if (!has_avx512_) ReloadConstants(function, /*least_bits=*/4 * 256);
}

llvm::Value* X86Target::LowerOwn(IrBuilder& ir, const loop::Kernel& /*kernel*/,
                                 const loop::Instruction& x,
                                 llvm::ArrayRef<llvm::Value*> operands) const {
  switch (x.opcode) {
    case loop::Opcode::kBuffer:
      return LoadArgument(ir, kBuffers, x);
    case loop::Opcode::kScalar:
      return LoadArgument(ir, kScalars, x);
    case loop::Opcode::kTileBegin:
      return ArgumentAt(ir, kBegin);
    case loop::Opcode::kTileEnd:
      return ArgumentAt(ir, kEnd);
    case loop::Opcode::kScratch:
      return ArgumentAt(ir, kScratch);
    case loop::Opcode::kStoreUncached:
      LowerUncachedWrite(ir, operands[0], operands[1]);
      return nullptr;
    case loop::Opcode::kPrefetch:
      // A read of data, whose locality is 3 for the first level.
      return ir.CreateIntrinsic(
          llvm::Intrinsic::prefetch, {ir.getPtrTy()},
          {operands[0], ir.getInt32(0), ir.getInt32(4 - x.immediate), ir.getInt32(1)});
    case loop::Opcode::kFail:
      ir.CreateStore(operands[0], ArgumentAt(ir, kScratch));
      ir.CreateRet(ir.getInt32(x.immediate));
      ir.SetInsertPoint(NewBlock(ir));
      return nullptr;
    default:
      return nullptr;
  }
}

llvm::Value* X86Target::Read(IrBuilder& ir, const Access& access) const {
  return LowerRead(ir, *this, access);
}

// With AVX-512, LLVM 22 merges a truncation into a masked store. If it then finds that just one
// lane is on, it stores that lane at its width before the truncation, over what follows.
void X86Target::Write(IrBuilder& ir, const Access& access, llvm::Value* value) const {
  const DType dtype = access.type.dtype;
  const bool may_be_truncated = SizeOf(dtype) < 8 && dtype != DType::kFloat32;
  Access guarded = access;
  if (has_avx512_ && may_be_truncated && access.mask != nullptr && LanesOf(access.mask) > 1) {
    guarded.mask = Opaque(ir, access.mask);
  }
  LowerWrite(ir, *this, guarded, value);
}

bool X86Target::CanMask(loop::Opcode access, int element_bytes) const {
  if (access == loop::Opcode::kGather) return element_bytes >= 4;
  if (access == loop::Opcode::kScatter) return has_avx512_ && element_bytes >= 4;
  return has_avx512_ || element_bytes >= 4;
}

// With AVX2, when LLVM 22 finds late that a register's worth of a mask is constant, it may load
// those lanes although they are off.
llvm::Value* X86Target::MaskForLoad(IrBuilder& ir, llvm::Value* mask) const {
  return has_avx512_ ? mask : Opaque(ir, mask);
}

// Names the instruction, since LLVM may merge an `fptrunc` with its neighbours into a library call.
llvm::Value* X86Target::RoundToFloat16(IrBuilder& ir, llvm::Value* floats) const {
  const int lanes = LanesOf(floats);
  const int width = has_avx512_ && lanes > 8 ? 16 : 8;
  if (lanes == 1) floats = ir.CreateVectorSplat(1, floats);
  llvm::Value* to_nearest_even = ir.getInt32(0);
  llvm::SmallVector<llvm::Value*, 8> pieces;
  for (int first = 0; first < lanes; first += width) {
    const int used = std::min(lanes - first, width);
    llvm::Value* piece =
        ir.CreateShuffleVector(floats, llvm::createSequentialMask(first, used, width - used));
    if (width == 8) {
      piece = ir.CreateIntrinsic(llvm::Intrinsic::x86_vcvtps2ph_256, {piece, to_nearest_even});
    } else {
      llvm::Value* zero = llvm::Constant::getNullValue(LlvmType(ir, {DType::kFloat16, width}));
      piece = ir.CreateIntrinsic(llvm::Intrinsic::x86_avx512_mask_vcvtps2ph_512,
                                 {piece, to_nearest_even, zero, ir.getInt16(0xffff)});
    }
    pieces.push_back(piece);
  }
  if (lanes == 1) return ir.CreateExtractElement(pieces[0], uint64_t{0});
  llvm::Value* whole = pieces.size() > 1 ? llvm::concatenateVectors(ir, pieces) : pieces[0];
  return ir.CreateShuffleVector(whole, llvm::createSequentialMask(0, lanes, 0));
}

void X86Target::SetAttributes(llvm::Function& function) const {
  const char* vector_bits = has_avx512_ ? "512" : "256";
  function.addFnAttr("target-cpu", NameOf(has_avx512_ ? CpuLevel::kV4 : CpuLevel::kV3));
  function.addFnAttr("prefer-vector-width", vector_bits);
  function.addFnAttr("min-legal-vector-width", vector_bits);
  function.addFnAttr("no-builtins");
  function.addFnAttr("no-jump-tables", "true");
  // A frame larger than a page must not step over the stack's guard.
  function.addFnAttr("probe-stack", "inline-asm");
  function.setAlignment(llvm::Align(64));
}

}  // namespace rondel::codegen
