#include "jit/codegen/cuda/ptx_target.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "jit/codegen/cuda/warp.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "runtime/kernel_abi.h"

namespace rondel::codegen {
namespace {

using llvm::Value;
using loop::Opcode;

// Takes the GpuFailure, the thread's rank among failures, and the three fields of the report.
constexpr const char* kReportFailure = R"({
  .reg .pred skip;
  .reg .b64 seen, report;
  atom.min.u64 seen, [$0], $1;
  setp.le.u64 skip, seen, $1;
  @skip bra done;
lock:
  atom.acquire.gpu.cas.b64 seen, [$0+8], 0, 1;
  setp.ne.u64 skip, seen, 0;
  @skip bra lock;
  ld.relaxed.gpu.u64 seen, [$0];
  setp.ne.u64 skip, seen, $1;
  ld.u64 report, [$0+16];
  @!skip st.volatile.u64 [report], $2;
  @!skip st.volatile.u64 [report+8], $3;
  @!skip st.volatile.u64 [report+16], $4;
  st.release.sys.u64 [$0+8], 0;
done:
})";
static_assert(offsetof(GpuFailure, lock) == 8 && offsetof(GpuFailure, report) == 16);
static_assert(offsetof(GpuReport, check) == 8 && offsetof(GpuReport, value) == 16);

Value* FailureRecord(IrBuilder& ir, const loop::GpuFrame& frame) {
  return ArgumentAt(ir, frame.buffers + frame.scalars);
}

Value* StepNumber(IrBuilder& ir, const loop::GpuFrame& frame) {
  return ArgumentAt(ir, frame.buffers + frame.scalars + 1);
}

Value* Thread(IrBuilder& ir, const loop::GpuFrame& frame) {
  llvm::CallInst* thread = ir.CreateIntrinsic(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x, {});
  thread->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, frame.threads)});
  return thread;
}

Value* Block(IrBuilder& ir) {
  return ir.CreateZExt(ir.CreateIntrinsic(llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x, {}),
                       ir.getInt64Ty());
}

Value* SharedMemory(IrBuilder& ir, int64_t bytes) {
  llvm::Type* type = llvm::ArrayType::get(ir.getInt8Ty(), bytes);
  auto* memory =
      new llvm::GlobalVariable(*ir.GetInsertBlock()->getModule(), type, /*isConstant=*/false,
                               llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
                               "shared", nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
  memory->setAlignment(llvm::Align(loop::kMaxAccessBytes));
  return ir.CreateAddrSpaceCast(memory, ir.getPtrTy());
}

void ReportFailure(IrBuilder& ir, const loop::GpuFrame& frame, uint64_t check, Value* value) {
  Value* thread = ir.CreateAdd(ir.CreateMul(Block(ir), ir.getInt64(frame.threads)),
                               ir.CreateZExt(Thread(ir, frame), ir.getInt64Ty()));
  Value* step = StepNumber(ir, frame);
  Value* rank = ir.CreateOr(ir.CreateShl(step, GpuFailure::kStepShift), thread);
  llvm::Type* word = ir.getInt64Ty();
  auto* report = llvm::InlineAsm::get(
      llvm::FunctionType::get(ir.getVoidTy(), {ir.getPtrTy(), word, word, word, word}, false),
      kReportFailure, "l,l,l,l,l,~{memory}", /*hasSideEffects=*/true);
  ir.CreateCall(report, {FailureRecord(ir, frame), rank, step, ir.getInt64(check), value});
}

llvm::Align AlignOf(const Access& access) {
  const int bytes = SizeOf(access.type.dtype) * (access.is_aligned ? access.type.lanes : 1);
  return llvm::Align(std::min(bytes, loop::kMaxAccessBytes));
}

// Whether each lane has an address or a mask of its own.
bool GoesByLanes(const Access& access) {
  return access.offsets != nullptr || (access.mask != nullptr && LanesOf(access.mask) > 1);
}

Access LaneOf(IrBuilder& ir, Access access, int lane) {
  Value* offset =
      access.offsets != nullptr ? ir.CreateExtractElement(access.offsets, lane) : ir.getInt32(lane);
  access.type.lanes = 1;
  access.pointer = ir.CreateGEP(LlvmType(ir, access.type), access.pointer, offset);
  access.offsets = nullptr;
  if (access.mask != nullptr) access.mask = ir.CreateExtractElement(access.mask, lane);
  return access;
}

}  // namespace

llvm::Function* PtxTarget::Enter(IrBuilder& ir, llvm::Module& module,
                                 const loop::Kernel& kernel) const {
  const loop::GpuFrame& frame = kernel.gpu;
  std::vector<llvm::Type*> parameters(frame.buffers, ir.getPtrTy());
  parameters.insert(parameters.end(), frame.scalars, ir.getInt64Ty());
  parameters.insert(parameters.end(), {ir.getPtrTy(), ir.getInt64Ty()});
  llvm::Function* function =
      llvm::Function::Create(llvm::FunctionType::get(ir.getVoidTy(), parameters, false),
                             llvm::GlobalValue::ExternalLinkage, "kernel", module);
  function->setCallingConv(llvm::CallingConv::PTX_Kernel);
  function->setConvergent();
  function->addFnAttr("nvvm.reqntid", std::to_string(frame.threads));
  ir.SetInsertPoint(llvm::BasicBlock::Create(ir.getContext(), "", function));

  Value* record = FailureRecord(ir, frame);
  const auto stop_after_a_failure = [&] {
    Value* first = ir.CreateLoad(ir.getInt64Ty(), record, /*isVolatile=*/true);
    Value* own = ir.CreateShl(StepNumber(ir, frame), GpuFailure::kStepShift);
    Branch(
        ir, ir.CreateICmpULT(first, own),
        [&] {
          Return(ir);
          ir.SetInsertPoint(NewBlock(ir));
        },
        [] {});
  };
  Branch(ir, ir.CreateIsNotNull(record), stop_after_a_failure, [] {});
  return function;
}

void PtxTarget::Return(IrBuilder& ir) const { ir.CreateRetVoid(); }

Value* PtxTarget::LowerOwn(IrBuilder& ir, const loop::Kernel& kernel, const loop::Instruction& x,
                           llvm::ArrayRef<Value*> operands) const {
  switch (x.opcode) {
    case Opcode::kBuffer:
      return ArgumentAt(ir, x.immediate);
    case Opcode::kScalar:
      return ArgumentAt(ir, kernel.gpu.buffers + x.immediate);
    case Opcode::kTileBegin:
      return Block(ir);
    case Opcode::kTileEnd:
      return ir.CreateAdd(Block(ir), ir.getInt64(1));
    case Opcode::kScratch:
      return SharedMemory(ir, kernel.gpu.shared_bytes);
    case Opcode::kThread:
      return Thread(ir, kernel.gpu);
    case Opcode::kBarrier:
      return ir.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier_cta_sync_aligned_all,
                                {ir.getInt32(0)});
    case Opcode::kExchange:
      return LowerExchange(ir, operands[0], operands[1]);
    case Opcode::kLoadMatrices:
      return LowerLoadMatrices(ir, operands[0], /*transposed=*/x.immediate != 0);
    case Opcode::kMatrixFma:
      return LowerMatrixFma(ir, kernel.instructions[x.operands[0]].type.dtype, operands[0],
                            operands[1], operands[2]);
    case Opcode::kFail:
      if (x.immediate != loop::kNoCheck) ReportFailure(ir, kernel.gpu, x.immediate, operands[0]);
      Return(ir);
      ir.SetInsertPoint(NewBlock(ir));
      return nullptr;
    default:
      return nullptr;
  }
}

Value* PtxTarget::Read(IrBuilder& ir, const Access& access) const {
  llvm::Type* type = LlvmType(ir, access.type);
  if (GoesByLanes(access)) {
    Value* vector = llvm::PoisonValue::get(type);
    for (int lane = 0; lane < access.type.lanes; ++lane) {
      vector = ir.CreateInsertElement(vector, Read(ir, LaneOf(ir, access, lane)), lane);
    }
    return vector;
  }
  // With no branch between them, a thread's loads are all in flight at once.
  Value* pointer = access.mask != nullptr ? ir.CreateSelect(access.mask, access.pointer, Zeros(ir))
                                          : access.pointer;
  llvm::LoadInst* load = ir.CreateAlignedLoad(type, pointer, AlignOf(access));
  return access.is_read_only ? MarkInvariant(load) : load;
}

void PtxTarget::Write(IrBuilder& ir, const Access& access, Value* value) const {
  const auto whole = [&] { ir.CreateAlignedStore(value, access.pointer, AlignOf(access)); };
  if (GoesByLanes(access)) {
    for (int lane = 0; lane < access.type.lanes; ++lane) {
      Write(ir, LaneOf(ir, access, lane), ir.CreateExtractElement(value, lane));
    }
  } else if (access.mask != nullptr) {
    Branch(ir, access.mask, whole, [] {});
  } else {
    whole();
  }
}

Value* PtxTarget::RoundToFloat16(IrBuilder& ir, Value* floats) const {
  llvm::Type* type = floats->getType();
  return ir.CreateBitCast(ir.CreateFPTrunc(floats, type->getWithNewType(ir.getHalfTy())),
                          type->getWithNewType(ir.getInt16Ty()));
}

}  // namespace rondel::codegen
