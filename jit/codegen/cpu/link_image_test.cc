#include "jit/codegen/cpu/link_image.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "jit/codegen/cpu/x86_compiler.h"
#include "jit/codegen/target.h"
#include "llvm/IR/Module.h"

#if __has_feature(address_sanitizer)
#include <sanitizer/lsan_interface.h>
#endif

namespace rondel::codegen {
namespace {

using ::testing::HasSubstr;

// Why a function of one pointer, which the loop IR could not express, does not become an image.
std::string Refusal(absl::FunctionRef<void(IrBuilder&, llvm::Value*)> body) {
  const auto fill = [&](llvm::Module& module) {
    IrBuilder ir(module.getContext());
    llvm::Function* function =
        llvm::Function::Create(llvm::FunctionType::get(ir.getVoidTy(), {ir.getPtrTy()}, false),
                               llvm::GlobalValue::ExternalLinkage, "kernel", module);
    function->setDoesNotThrow();
    ir.SetInsertPoint(llvm::BasicBlock::Create(ir.getContext(), "", function));
    body(ir, function->getArg(0));
    ir.CreateRetVoid();
  };
  const auto object = X86Compiler(CpuLevel::kV3).emitter().Emit(fill, Emitter::Output::kObject);
  return (object.ok() ? LinkImage(*object).status() : object.status()).ToString();
}

TEST(LinkImage, NamesTheHelperThatLlvmWouldCall) {
  EXPECT_THAT(Refusal([](IrBuilder& ir, llvm::Value* p) {
                ir.CreateMemSet(p, ir.getInt8(0), 1 << 20, llvm::Align(1));
              }),
              HasSubstr("external symbol 'memset'"));
  EXPECT_THAT(Refusal([](IrBuilder& ir, llvm::Value* p) {
                llvm::Value* x = ir.CreateLoad(ir.getFloatTy(), p);
                ir.CreateStore(ir.CreateUnaryIntrinsic(llvm::Intrinsic::exp, x), p);
              }),
              HasSubstr("external symbol 'expf'"));
  EXPECT_THAT(Refusal([](IrBuilder& ir, llvm::Value* p) {
                llvm::Value* x = ir.CreateLoad(ir.getDoubleTy(), p);
                ir.CreateStore(ir.CreateFPTrunc(x, ir.getHalfTy()), p);
              }),
              HasSubstr("external symbol '__truncdfhf2'"));
}

TEST(LinkImage, RefusesWritableData) {
  EXPECT_THAT(Refusal([](IrBuilder& ir, llvm::Value* p) {
                llvm::Module& module = *ir.GetInsertBlock()->getModule();
                ir.CreateStore(
                    new llvm::GlobalVariable(module, ir.getInt32Ty(), false,
                                             llvm::GlobalValue::PrivateLinkage, ir.getInt32(1)),
                    p);
              }),
              HasSubstr("static data"));
}

TEST(X86Compiler, ReturnsWhatLlvmWouldAbortOn) {
#if __has_feature(address_sanitizer)
  const __lsan::ScopedDisabler what_the_error_passes_through_is_leaked;
#endif
  EXPECT_THAT(Refusal([](IrBuilder& ir, llvm::Value*) { ir.CreateRet(ir.getInt32(1)); }),
              HasSubstr("LLVM failed"));
  EXPECT_THAT(Refusal([](IrBuilder&, llvm::Value*) { llvm::report_fatal_error("no way on"); }),
              HasSubstr("LLVM failed: no way on"));
}

}  // namespace
}  // namespace rondel::codegen
