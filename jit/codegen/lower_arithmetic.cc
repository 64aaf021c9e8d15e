#include "jit/codegen/lower_arithmetic.h"

namespace rondel::codegen {
namespace {

using llvm::Value;
using loop::Primitive;

Value* Less(IrBuilder& ir, DType dtype, Value* a, Value* b) {
  if (IsFloat(dtype)) return ir.CreateFCmpOLT(a, b);
  return IsSigned(dtype) ? ir.CreateICmpSLT(a, b) : ir.CreateICmpULT(a, b);
}

// The type of `dtype` with the lanes of `x`.
llvm::Type* TypeLike(IrBuilder& ir, Value* x, DType dtype) {
  return LlvmType(ir, {dtype, LanesOf(x)});
}

Value* IntegerLike(Value* x, uint64_t bits) { return llvm::ConstantInt::get(x->getType(), bits); }

Value* WidenHalf(IrBuilder& ir, Value* bits, DType dtype) {
  llvm::Type* floats = TypeLike(ir, bits, DType::kFloat32);
  if (dtype == DType::kFloat16) {
    return ir.CreateFPExt(ir.CreateBitCast(bits, floats->getWithNewType(ir.getHalfTy())), floats);
  }
  Value* wide = ir.CreateZExt(bits, TypeLike(ir, bits, DType::kUInt32));
  return ir.CreateBitCast(ir.CreateShl(wide, 16), floats);
}

Value* RoundToBFloat16(IrBuilder& ir, Value* x) {
  constexpr uint64_t kQuietBit = 0x400000;
  Value* bits = ir.CreateBitCast(x, TypeLike(ir, x, DType::kUInt32));
  Value* is_odd = ir.CreateAnd(ir.CreateLShr(bits, 16), 1);
  Value* rounded = ir.CreateAdd(ir.CreateAdd(bits, IntegerLike(bits, 0x7fff)), is_odd);
  rounded = ir.CreateSelect(ir.CreateFCmpUNO(x, x), ir.CreateOr(bits, kQuietBit), rounded);
  return ir.CreateTrunc(ir.CreateLShr(rounded, 16), TypeLike(ir, x, DType::kBFloat16));
}

// Rounding to odd truncates, then sets the last bit if anything was lost. A later rounding to at
// least two bits fewer gives what one direct rounding would.
Value* DoubleToOddFloat(IrBuilder& ir, Value* x) {
  Value* nearest = ir.CreateFPTrunc(x, TypeLike(ir, x, DType::kFloat32));
  Value* back = ir.CreateFPExt(nearest, x->getType());
  Value* overshot = ir.CreateFCmpOGT(ir.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, back),
                                     ir.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x));
  llvm::Type* words = TypeLike(ir, x, DType::kUInt32);
  Value* bits = ir.CreateSub(ir.CreateBitCast(nearest, words), ir.CreateZExt(overshot, words));
  bits = ir.CreateOr(bits, ir.CreateZExt(ir.CreateFCmpONE(back, x), words));
  return ir.CreateBitCast(bits, nearest->getType());
}

// Rounds to odd the 64-bit integers that a double cannot hold.
Value* FitInDouble(IrBuilder& ir, Value* x, DType dtype) {
  constexpr uint64_t kLostBits = 0x7ff;
  Value* carry = ir.CreateAdd(ir.CreateAnd(x, kLostBits), IntegerLike(x, kLostBits));
  Value* odd = ir.CreateAnd(ir.CreateOr(x, carry), ~kLostBits);
  Value* magnitude = LowerPrimitive(ir, Primitive::kAbs, dtype, {x});
  return ir.CreateSelect(ir.CreateICmpULT(magnitude, IntegerLike(x, uint64_t{1} << 53)), x, odd);
}

// A float32 that rounds to the 16-bit dtype `to` as `x` does.
Value* FloatOnTheWayToHalf(IrBuilder& ir, const Target& target, Value* x, DType from, DType to) {
  if (from == DType::kFloat64) return DoubleToOddFloat(ir, x);
  // The integers that a float32 would round all overflow a float16.
  if (IsFloat(from) || SizeOf(from) <= 2 || to == DType::kFloat16) {
    return LowerConvert(ir, target, x, from, DType::kFloat32);
  }
  if (SizeOf(from) == 8) x = FitInDouble(ir, x, from);
  return DoubleToOddFloat(ir, LowerConvert(ir, target, x, from, DType::kFloat64));
}

}  // namespace

Value* LowerPrimitive(IrBuilder& ir, Primitive primitive, DType dtype,
                      llvm::ArrayRef<Value*> operands) {
  const bool is_float = IsFloat(dtype);
  const bool is_signed = IsSigned(dtype);
  Value* a = operands[0];
  Value* b = operands.size() > 1 ? operands[1] : nullptr;
  switch (primitive) {
    case Primitive::kAdd:
      return is_float ? ir.CreateFAdd(a, b) : ir.CreateAdd(a, b);
    case Primitive::kSub:
      return is_float ? ir.CreateFSub(a, b) : ir.CreateSub(a, b);
    case Primitive::kMul:
      return is_float ? ir.CreateFMul(a, b) : ir.CreateMul(a, b);
    case Primitive::kDiv:
      if (is_float) return ir.CreateFDiv(a, b);
      return is_signed ? ir.CreateSDiv(a, b) : ir.CreateUDiv(a, b);
    case Primitive::kRem:
      return is_signed ? ir.CreateSRem(a, b) : ir.CreateURem(a, b);
    case Primitive::kFma:
      if (is_float) return ir.CreateFMA(a, b, operands[2]);
      return ir.CreateAdd(ir.CreateMul(a, b), operands[2]);
    case Primitive::kNeg:
      return is_float ? ir.CreateFNeg(a) : ir.CreateNeg(a);
    case Primitive::kAbs:
      if (is_float) return ir.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, a);
      if (!is_signed) return a;
      return ir.CreateIntrinsic(llvm::Intrinsic::abs, {a->getType()}, {a, ir.getFalse()});
    case Primitive::kSqrt:
      return ir.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, a);
    case Primitive::kFloor:
      return ir.CreateUnaryIntrinsic(llvm::Intrinsic::floor, a);
    case Primitive::kCeil:
      return ir.CreateUnaryIntrinsic(llvm::Intrinsic::ceil, a);
    case Primitive::kTrunc:
      return ir.CreateUnaryIntrinsic(llvm::Intrinsic::trunc, a);
    case Primitive::kRoundEven:
      return ir.CreateUnaryIntrinsic(llvm::Intrinsic::roundeven, a);
    case Primitive::kMin:
      return ir.CreateSelect(Less(ir, dtype, a, b), a, b);
    case Primitive::kMax:
      return ir.CreateSelect(Less(ir, dtype, b, a), a, b);
    case Primitive::kAnd:
      return ir.CreateAnd(a, b);
    case Primitive::kOr:
      return ir.CreateOr(a, b);
    case Primitive::kXor:
      return ir.CreateXor(a, b);
    case Primitive::kShiftLeft:
      return ir.CreateShl(a, b);
    case Primitive::kShiftRight:
      return is_signed ? ir.CreateAShr(a, b) : ir.CreateLShr(a, b);
    case Primitive::kEqual:
      return is_float ? ir.CreateFCmpOEQ(a, b) : ir.CreateICmpEQ(a, b);
    case Primitive::kNotEqual:
      return is_float ? ir.CreateFCmpUNE(a, b) : ir.CreateICmpNE(a, b);
    case Primitive::kLess:
      return Less(ir, dtype, a, b);
    case Primitive::kLessEqual:
      if (is_float) return ir.CreateFCmpOLE(a, b);
      return is_signed ? ir.CreateICmpSLE(a, b) : ir.CreateICmpULE(a, b);
    case Primitive::kSelect:
      return ir.CreateSelect(a, b, operands[2]);
  }
  return nullptr;
}

Value* LowerConvert(IrBuilder& ir, const Target& target, Value* x, DType from, DType to) {
  if (from == to) return x;
  if (IsHalf(from)) return LowerConvert(ir, target, WidenHalf(ir, x, from), DType::kFloat32, to);
  if (IsHalf(to)) {
    Value* floats = FloatOnTheWayToHalf(ir, target, x, from, to);
    return to == DType::kFloat16 ? target.RoundToFloat16(ir, floats) : RoundToBFloat16(ir, floats);
  }
  if (to == DType::kBool) {
    return LowerPrimitive(ir, Primitive::kNotEqual, from,
                          {x, llvm::Constant::getNullValue(x->getType())});
  }
  llvm::Type* type = TypeLike(ir, x, to);
  if (IsFloat(from) && IsFloat(to)) return ir.CreateFPCast(x, type);
  if (IsFloat(from)) {
    return ir.CreateFreeze(IsSigned(to) ? ir.CreateFPToSI(x, type) : ir.CreateFPToUI(x, type));
  }
  if (IsFloat(to)) return IsSigned(from) ? ir.CreateSIToFP(x, type) : ir.CreateUIToFP(x, type);
  return ir.CreateIntCast(x, type, IsSigned(from));
}

}  // namespace rondel::codegen
