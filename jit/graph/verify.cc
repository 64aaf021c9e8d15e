#include "jit/graph/verify.h"

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "jit/graph/attention.h"
#include "jit/graph/build.h"
#include "jit/graph/regions.h"
#include "jit/graph/user_kernel.h"
#include "runtime/access.h"
#include "runtime/errors.h"

#define RD_REQUIRE(condition, ...)                       \
  do {                                                   \
    if (!(condition)) return InternalError(__VA_ARGS__); \
  } while (false)

namespace rondel {
namespace {

using Types = absl::Span<const TensorType>;
using Dims = absl::Span<const Dim>;

bool IsAxis(int64_t axis, const TensorType& x) { return axis >= 0 && axis < x.rank(); }

Dims Leading(const TensorType& x, int dropped) { return Dims(x.shape).first(x.rank() - dropped); }
const Dim& FromEnd(const TensorType& x, int axis) { return x.shape[x.rank() - axis]; }

absl::Status ExpectCounts(const Operation& op, Types x, size_t operands, size_t ints = 0,
                          size_t dims = 0) {
  RD_REQUIRE(x.size() == operands, "needs ", operands, " operands");
  RD_REQUIRE(op.ints.size() == ints, "needs ", ints, " ints, not ", op.ints.size());
  RD_REQUIRE(op.dims.size() == dims, "needs ", dims, " dims, not ", op.dims.size());
  return absl::OkStatus();
}

// Gives dims the benefit of the doubt, and can list each doubt as a dim that must not be negative.
class Verifier {
 public:
  explicit Verifier(std::vector<Dim>* doubts) : doubts_(doubts) {}

  absl::Status Verify(const Operation& operation, Types operands) {
    for (const Dim& dim : operation.type.shape) {
      RD_REQUIRE(MayBeLessEqual(0, dim), "a dim is negative");
    }
    switch (operation.opcode) {
      case Opcode::kBuffer:
        return InternalError("only the tracer may hold a buffer");
      case Opcode::kParameter:
      case Opcode::kUninitialized:
        return ExpectCounts(operation, operands, 0);
      case Opcode::kConstant:
        return VerifyConstant(operation, operands);
      case Opcode::kDimValue:
        RD_RETURN_IF_ERROR(ExpectCounts(operation, operands, 0, 0, 1));
        return ExpectResult(operation, DType::kInt64, {});
      case Opcode::kIota:
        RD_RETURN_IF_ERROR(ExpectCounts(operation, operands, 0));
        return ExpectResult(operation, DType::kInt64, operation.type.shape);
      case Opcode::kReshape:
      case Opcode::kPermute:
      case Opcode::kBroadcast:
      case Opcode::kSlice:
      case Opcode::kWindow:
        return VerifyView(operation, operands);
      case Opcode::kStrided:
        RD_RETURN_IF_ERROR(ExpectCounts(operation, operands, 1, 0, 1 + operation.type.rank()));
        return ExpectResult(operation, operands[0].dtype, operation.type.shape);
      case Opcode::kMaskedGather:
        RD_RETURN_IF_ERROR(ExpectCounts(operation, operands, 3));
        RD_RETURN_IF_ERROR(
            Expect("the positions", operands[1], {DType::kInt64, operation.type.shape}));
        RD_RETURN_IF_ERROR(Expect("the mask", operands[2], {DType::kBool, operation.type.shape}));
        return ExpectResult(operation, operands[0].dtype, operation.type.shape);
      case Opcode::kMap:
        return VerifyMap(operation, operands);
      case Opcode::kCheck:
        RD_RETURN_IF_ERROR(ExpectCounts(operation, operands, 2));
        RD_RETURN_IF_ERROR(Expect("the value", operands[0], {DType::kInt64, operation.type.shape}));
        RD_RETURN_IF_ERROR(Expect("the flags", operands[1], {DType::kBool, operation.type.shape}));
        return Expect("the result", operation.type, operands[0]);
      case Opcode::kPad:
        return VerifyPad(operation, operands);
      case Opcode::kConcat:
        return VerifyConcat(operation, operands);
      case Opcode::kGather:
        return VerifyGather(operation, operands);
      case Opcode::kScatter:
        return VerifyScatter(operation, operands);
      case Opcode::kReduce:
      case Opcode::kSegmentReduce:
      case Opcode::kScan:
        return VerifyReduction(operation, operands);
      case Opcode::kArgSort:
        return VerifyArgSort(operation, operands);
      case Opcode::kMergeRuns:
        return VerifyMergeRuns(operation, operands);
      case Opcode::kMatMul:
      case Opcode::kPackedMatMul:
      case Opcode::kTiledMatMul:
        return VerifyMatMul(operation, operands);
      case Opcode::kConv2d:
        return VerifyConv2d(operation, operands);
      case Opcode::kWinogradConv:
        return VerifyWinogradConv(operation, operands);
      case Opcode::kAttention:
        return VerifyAttention(operation, operands);
      case Opcode::kTransfer:
        RD_RETURN_IF_ERROR(ExpectCounts(operation, operands, 1, 1));
        RD_REQUIRE(DeviceFromNumber(operation.ints[0]).ok(), "there is no device ",
                   operation.ints[0]);
        return Expect("the result", operation.type, operands[0]);
      case Opcode::kCond:
      case Opcode::kWhile:
      case Opcode::kCustom:
        return VerifyRegions(operation, operands);
      case Opcode::kKernel:
        return VerifyKernel(operation, operands);
      case Opcode::kProgramId:
        RD_RETURN_IF_ERROR(ExpectCounts(operation, operands, 1, 1));
        return ExpectResult(operation, DType::kInt64, {});
      case Opcode::kAddress:
        return VerifyAddress(operation, operands);
      case Opcode::kLoad:
      case Opcode::kStore:
      case Opcode::kStartCopy:
      case Opcode::kWait:
        return VerifyAccess(operation, operands);
      case Opcode::kResult:
        return ExpectCounts(operation, operands, 1, 1);
      case Opcode::kBarrier:
        RD_RETURN_IF_ERROR(ExpectCounts(operation, operands, 1));
        return Expect("the result", operation.type, operands[0]);
    }
    return InternalError("the opcode is unknown");
  }

  absl::Status VerifyOn(const Operation& operation, absl::Span<const Value> operands) {
    const bool is_result = operation.opcode == Opcode::kResult;
    std::vector<TensorType> types;
    for (const Value& operand : operands) {
      RD_REQUIRE(HasRegions(operand->opcode()) == is_result,
                 "result, and nothing else, reads a cond, a while, a custom or a kernel");
      types.push_back(operand.type());
    }
    RD_RETURN_IF_ERROR(Verify(operation, types));
    if (!is_result) return absl::OkStatus();
    const absl::Span<const Graph::Output> results = ResultsOf(operands[0]->operation());
    const int64_t index = operation.ints[0];
    RD_REQUIRE(index >= 0 && index < std::ssize(results), "there is no result ", index);
    return Expect("the result", operation.type, results[index].value.type());
  }

  absl::Status VerifyOutput(const Graph::Output& output, absl::Span<const Graph::Input> inputs) {
    RD_REQUIRE(!HasRegions(output.value->opcode()), "it needs one of that node's results");
    RD_REQUIRE(output.replaces >= -1 && output.replaces < std::ssize(inputs), "it replaces input ",
               output.replaces, ", which does not exist");
    if (output.replaces < 0) return absl::OkStatus();
    const Value& input = inputs[output.replaces].parameter;
    RD_REQUIRE(input.dtype() == output.value.dtype() &&
                   MayBeEqual(ElementCount(input.shape()), ElementCount(output.value.shape())),
               "it cannot replace a ", input.type().ToString());
    return absl::OkStatus();
  }

 private:
  bool MayBeLessEqual(const Dim& a, const Dim& b) {
    if (a.is_constant() && b.is_constant()) return a.constant() <= b.constant();
    if (doubts_ != nullptr && !ProvablyLessEqual(a, b)) doubts_->push_back(b - a);
    return !ProvablyLess(b, a);
  }

  bool MayBeEqual(const Dim& a, const Dim& b) {
    return a == b || (MayBeLessEqual(a, b) && MayBeLessEqual(b, a));
  }

  bool MayBeEqual(Dims a, Dims b) {
    return std::ranges::equal(a, b, [&](const Dim& x, const Dim& y) { return MayBeEqual(x, y); });
  }

  bool MayBroadcast(Dims from, Dims to) {
    return from.size() <= to.size() &&
           std::ranges::equal(from, to.last(from.size()), [&](const Dim& x, const Dim& y) {
             return x == 1 || MayBeEqual(x, y);
           });
  }

  // Nothing is read if one of the `sizes` is zero.
  bool MayBeInRange(const Dim& index, const Dim& extent, Dims sizes) {
    if (doubts_ != nullptr) {
      for (Dim slack : {index, extent - 1 - index}) {
        if (ProvablyNonNegative(slack)) continue;
        for (const Dim& size : sizes) slack = ProvablyLess(0, size) ? slack : Max(slack, -size);
        doubts_->push_back(std::move(slack));
      }
    }
    return (!ProvablyLess(index, 0) && !ProvablyLessEqual(extent, index)) ||
           !std::ranges::all_of(sizes, [](const Dim& size) { return ProvablyLess(0, size); });
  }

  absl::Status Expect(absl::string_view role, const TensorType& actual,
                      const TensorType& expected) {
    RD_REQUIRE(actual.dtype == expected.dtype && MayBeEqual(actual.shape, expected.shape), role,
               " should be ", expected.ToString());
    return absl::OkStatus();
  }

  absl::Status ExpectResult(const Operation& op, DType dtype, Shape shape) {
    return Expect("the result", op.type, {dtype, std::move(shape)});
  }

  absl::StatusOr<Shape> BroadcastTogether(absl::Span<const Dims> shapes) {
    Shape result;
    for (const Dims shape : shapes) {
      if (shape.size() > result.size())
        result.insert(result.begin(), shape.size() - result.size(), 1);
      for (size_t i = 0; i < shape.size(); ++i) {
        Dim& dim = result[result.size() - shape.size() + i];
        if (dim == 1) dim = shape[i];
        RD_REQUIRE(shape[i] == 1 || MayBeEqual(dim, shape[i]), "the operands do not broadcast");
      }
    }
    return result;
  }

  absl::Status VerifyConstant(const Operation& op, Types x) {
    RD_RETURN_IF_ERROR(ExpectCounts(op, x, 0, 1));
    const DType dtype = op.type.dtype;
    const uint64_t largest =
        MaxInteger(dtype == DType::kBool ? dtype : UnsignedOfSize(SizeOf(dtype)));
    RD_REQUIRE(static_cast<uint64_t>(op.ints[0]) <= largest, "the bits do not fit the dtype");
    return absl::OkStatus();
  }

  absl::Status VerifyView(const Operation& op, Types operands) {
    RD_REQUIRE(operands.size() == 1, "needs 1 operand");
    const TensorType& x = operands[0];
    const Shape& result = op.type.shape;
    Shape expected = result;
    if (op.opcode == Opcode::kReshape) {
      RD_RETURN_IF_ERROR(ExpectCounts(op, operands, 1));
      RD_REQUIRE(MayBeEqual(ElementCount(x.shape), ElementCount(result)),
                 "the element count changes");
    } else if (op.opcode == Opcode::kBroadcast) {
      RD_RETURN_IF_ERROR(ExpectCounts(op, operands, 1));
      RD_REQUIRE(MayBroadcast(x.shape, result), "the operand does not broadcast to the result");
    } else if (op.opcode == Opcode::kPermute) {
      RD_RETURN_IF_ERROR(ExpectCounts(op, operands, 1, x.rank()));
      expected.clear();
      for (const int64_t axis : op.ints) {
        RD_REQUIRE(IsAxis(axis, x) && std::ranges::count(op.ints, axis) == 1,
                   "the axes are not a permutation");
        expected.push_back(x.shape[axis]);
      }
    } else if (op.opcode == Opcode::kSlice) {
      RD_RETURN_IF_ERROR(ExpectCounts(op, operands, 1, x.rank(), x.rank()));
      RD_REQUIRE(op.type.rank() == x.rank(), "the rank changes");
      for (int axis = 0; axis < x.rank(); ++axis) {
        const Dim last = op.dims[axis] + (result[axis] - 1) * op.ints[axis];
        const Dim& extent = x.shape[axis];
        RD_REQUIRE(
            MayBeInRange(op.dims[axis], extent, result) && MayBeInRange(last, extent, result),
            "axis ", axis, " reads out of range");
      }
    } else {
      RD_RETURN_IF_ERROR(ExpectCounts(op, operands, 1, 3));
      const int64_t axis = op.ints[0];
      RD_REQUIRE(IsAxis(axis, x), "there is no axis ", axis);
      RD_REQUIRE(op.ints[1] > 0 && op.ints[2] > 0, "the step and the dilation must be positive");
      RD_REQUIRE(op.type.rank() == x.rank() + 1, "the rank must grow by 1");
      const Dim last = (result[axis] - 1) * op.ints[1] + (result.back() - 1) * op.ints[2];
      RD_REQUIRE(MayBeInRange(last, x.shape[axis], result), "it reads out of range");
      expected = x.shape;
      expected[axis] = result[axis];
      expected.push_back(result.back());
    }
    return ExpectResult(op, x.dtype, std::move(expected));
  }

  absl::Status VerifyMap(const Operation& op, Types x) {
    const ScalarOp scalar_op = op.scalar_op;
    RD_RETURN_IF_ERROR(ExpectCounts(op, x, ArityOf(scalar_op)));
    const DType dtype = x.back().dtype;
    RD_REQUIRE(Accepts(scalar_op, dtype), NameOf(scalar_op), " does not take ", NameOf(dtype));
    std::vector<Dims> shapes;
    for (size_t i = 0; i < x.size(); ++i) {
      const DType wanted = scalar_op == ScalarOp::kSelect && i == 0 ? DType::kBool : dtype;
      RD_REQUIRE(x[i].dtype == wanted, "operand ", i, " should be ", NameOf(wanted));
      shapes.push_back(x[i].shape);
    }
    DType result = IsComparison(scalar_op) ? DType::kBool : dtype;
    if (scalar_op == ScalarOp::kCast || scalar_op == ScalarOp::kBitcast) result = op.type.dtype;
    if (scalar_op == ScalarOp::kBitcast) {
      RD_REQUIRE(result != DType::kBool && SizeOf(result) == SizeOf(dtype),
                 "a bitcast must give a number of the same size");
    }
    RD_ASSIGN_OR_RETURN(Shape shape, BroadcastTogether(shapes));
    return ExpectResult(op, result, std::move(shape));
  }

  absl::Status VerifyPad(const Operation& op, Types x) {
    RD_RETURN_IF_ERROR(ExpectCounts(op, x, 2, 0, op.type.rank()));
    RD_REQUIRE(x[0].rank() == op.type.rank(), "the rank changes");
    RD_RETURN_IF_ERROR(Expect("the fill", x[1], {x[0].dtype, {}}));
    return ExpectResult(op, x[0].dtype, op.type.shape);
  }

  absl::Status VerifyConcat(const Operation& op, Types x) {
    RD_RETURN_IF_ERROR(ExpectCounts(op, x, std::max<size_t>(x.size(), 1), 1));
    const int64_t axis = op.ints[0];
    RD_REQUIRE(IsAxis(axis, op.type), "there is no axis ", axis);
    TensorType expected = op.type;
    Dim total = 0;
    for (const TensorType& piece : x) {
      RD_REQUIRE(piece.rank() == op.type.rank(), "the rank changes");
      expected.shape[axis] = piece.shape[axis];
      RD_RETURN_IF_ERROR(Expect("a piece", piece, expected));
      total = total + piece.shape[axis];
    }
    expected.shape[axis] = total;
    return Expect("the result", op.type, expected);
  }

  absl::Status VerifyGather(const Operation& op, Types x) {
    RD_RETURN_IF_ERROR(ExpectCounts(op, x, 2, 1));
    const int64_t axis = op.ints[0];
    RD_REQUIRE(IsAxis(axis, x[0]), "there is no axis ", axis);
    RD_RETURN_IF_ERROR(Expect("the indices", x[1], {DType::kInt64, x[1].shape}));
    Shape shape = x[0].shape;
    shape.insert(shape.erase(shape.begin() + axis), x[1].shape.begin(), x[1].shape.end());
    return ExpectResult(op, x[0].dtype, std::move(shape));
  }

  absl::Status VerifyScatter(const Operation& op, Types x) {
    RD_RETURN_IF_ERROR(ExpectCounts(op, x, x.size() == 4 ? 4 : 3, 1));
    if (x.size() == 4) RD_RETURN_IF_ERROR(Expect("the mask", x[3], {DType::kBool, x[1].shape}));
    RD_REQUIRE(op.ints[0] >= 0 && op.ints[0] <= 2, "the flag must be 0, 1 or 2");
    RD_RETURN_IF_ERROR(Expect("the positions", x[1], {DType::kInt64, x[1].shape}));
    RD_RETURN_IF_ERROR(Expect("the values", x[2], {x[0].dtype, x[1].shape}));
    return Expect("the result", op.type, x[0]);
  }

  absl::Status VerifyReduction(const Operation& op, Types x) {
    using enum ScalarOp;
    RD_RETURN_IF_ERROR(ExpectCounts(op, x, op.opcode == Opcode::kSegmentReduce ? 3 : 1,
                                    op.opcode == Opcode::kReduce ? op.ints.size() : 0));
    const ScalarOp combine = op.scalar_op;
    const DType dtype = x[0].dtype;
    RD_REQUIRE((combine == kAdd || combine == kMul || combine == kMax || combine == kMin) &&
                   Accepts(combine, dtype) && !IsHalf(dtype),
               NameOf(combine), " cannot reduce ", NameOf(dtype));
    RD_REQUIRE(op.opcode == Opcode::kReduce || x[0].rank() > 0, "needs an axis");
    Shape shape = x[0].shape;
    if (op.opcode == Opcode::kSegmentReduce) {
      shape[0] = ElementCount(x[1].shape);
      RD_RETURN_IF_ERROR(Expect("the starts", x[1], {DType::kInt64, {shape[0]}}));
      RD_RETURN_IF_ERROR(Expect("the ends", x[2], x[1]));
    }
    RD_REQUIRE(std::ranges::adjacent_find(op.ints, std::greater_equal()) == op.ints.end(),
               "the axes must increase");
    for (auto axis = op.ints.rbegin(); axis != op.ints.rend(); ++axis) {
      RD_REQUIRE(IsAxis(*axis, x[0]), "there is no axis ", *axis);
      shape.erase(shape.begin() + *axis);
    }
    return ExpectResult(op, dtype, std::move(shape));
  }

  absl::Status VerifyArgSort(const Operation& op, Types x) {
    RD_RETURN_IF_ERROR(ExpectCounts(op, x, 1));
    RD_REQUIRE(x[0].rank() > 0 && op.type.rank() > 0, "needs an axis");
    RD_RETURN_IF_ERROR(Expect("the keys", x[0], {DType::kInt64, x[0].shape}));
    Shape shape = x[0].shape;
    RD_REQUIRE(MayBeLessEqual(op.type.shape.back(), shape.back()), "there are too few keys");
    shape.back() = op.type.shape.back();
    return ExpectResult(op, DType::kInt64, std::move(shape));
  }

  absl::Status VerifyMergeRuns(const Operation& op, Types x) {
    RD_RETURN_IF_ERROR(ExpectCounts(op, x, 2, 2));
    RD_REQUIRE(op.type.rank() > 0, "needs an axis");
    RD_REQUIRE(op.ints[0] > 0 && op.ints[1] > 1, "there are too few keys or runs to merge");
    RD_RETURN_IF_ERROR(Expect("the keys", x[0], {DType::kInt64, op.type.shape}));
    RD_RETURN_IF_ERROR(Expect("the order", x[1], x[0]));
    return Expect("the result", op.type, x[0]);
  }

  absl::Status VerifyFactors(const Operation& op, Types x, size_t operands, size_t ints = 0) {
    RD_RETURN_IF_ERROR(ExpectCounts(op, x, operands, ints));
    const DType dtype = op.type.dtype;
    RD_REQUIRE(dtype != DType::kBool && !IsHalf(dtype), "it does not take ", NameOf(dtype));
    const bool widens =
        op.opcode == Opcode::kTiledMatMul && dtype == DType::kFloat32 && IsHalf(x[0].dtype);
    for (const TensorType& factor : x) {
      RD_REQUIRE(factor.dtype == (widens ? x[0].dtype : dtype), "the dtypes differ");
    }
    return absl::OkStatus();
  }

  absl::Status VerifyMatMul(const Operation& op, Types x) {
    RD_RETURN_IF_ERROR(VerifyFactors(op, x, 2));
    const bool packed = op.opcode == Opcode::kPackedMatMul;
    const int block_rank = packed ? 3 : 2;
    RD_REQUIRE(x[0].rank() >= 2 && x[1].rank() >= block_rank && op.type.rank() >= 2,
               "there are too few axes");
    RD_REQUIRE(MayBeEqual(FromEnd(x[0], 1), FromEnd(x[1], 2)), "the inner dims differ");
    Dim columns = FromEnd(x[1], 1);
    if (packed) {
      RD_REQUIRE(MayBeLessEqual(FromEnd(op.type, 1), FromEnd(x[1], 3) * columns),
                 "the panels hold too few columns");
      columns = FromEnd(op.type, 1);
    }
    RD_ASSIGN_OR_RETURN(Shape shape,
                        BroadcastTogether({Leading(x[0], 2), Leading(x[1], block_rank)}));
    shape.insert(shape.end(), {FromEnd(x[0], 2), columns});
    return ExpectResult(op, op.type.dtype, std::move(shape));
  }

  absl::Status VerifyConv2d(const Operation& op, Types x) {
    RD_RETURN_IF_ERROR(VerifyFactors(op, x, 2, 5));
    RD_REQUIRE(x[0].rank() == 4 && x[1].rank() == 4 && op.type.rank() == 4, "needs rank 4");
    RD_REQUIRE(std::ranges::min(op.ints) > 0, "the strides, dilations and groups must be positive");
    const Shape& image = x[0].shape;
    const Shape& weight = x[1].shape;
    const int64_t groups = op.ints[4];
    RD_REQUIRE(MayBeEqual(image[1], weight[1] * groups) && MayBeEqual(Mod(weight[0], groups), 0),
               "the channels do not form ", groups, " groups");
    const auto extent = [&](int axis) {
      return build::WindowCount(image[axis], weight[axis], op.ints[axis - 2], op.ints[axis]);
    };
    return ExpectResult(op, x[0].dtype, {image[0], weight[0], extent(2), extent(3)});
  }

  absl::Status VerifyWinogradConv(const Operation& op, Types x) {
    RD_REQUIRE(x.size() == 3 && op.ints.size() == 1 && op.dims.size() == 2,
               "needs three operands, a patch size and two paddings");
    for (const TensorType& type : {x[0], x[1], x[2], op.type}) {
      RD_REQUIRE(type.dtype == DType::kFloat32 && type.rank() == 4, "needs float32 of rank 4");
    }
    const Dim span = Dim(op.ints[0]) + 2;
    RD_REQUIRE(x[1].shape == (Shape{op.type.shape[3], x[0].shape[3], 3, 3}) &&
                   x[2].shape[1] == span * span && x[2].shape[2] == x[0].shape[3],
               "the weight does not fit");
    return absl::OkStatus();
  }

  absl::Status VerifyAttention(const Operation& op, Types x) {
    const bool selects = x.size() == kVisibleOperand + 1;
    RD_RETURN_IF_ERROR(VerifyFactors(op, x.first(x.size() - (selects ? 1 : 0)), kVisibleOperand,
                                     op.ints.empty() ? 0 : 1));
    RD_REQUIRE(op.ints.empty() || (op.ints[0] >= 0 && op.ints[0] < kSoftmaxKindCount),
               "there is no softmax of kind ", op.ints[0]);
    const TensorType& q = x[0];
    const TensorType& k = x[1];
    const TensorType& v = x[2];
    RD_REQUIRE(IsFloat(q.dtype), "it does not take ", NameOf(q.dtype));
    RD_REQUIRE(q.rank() >= 2 && k.rank() >= 2 && v.rank() >= 2, "there are too few axes");
    RD_REQUIRE(MayBeEqual(FromEnd(q, 1), FromEnd(k, 1)), "queries and keys differ in length");
    RD_REQUIRE(MayBeEqual(FromEnd(k, 2), FromEnd(v, 2)), "keys and values differ in number");
    RD_RETURN_IF_ERROR(Expect("the scale", x[3], {q.dtype, {}}));
    const auto batch = [](const TensorType& t) { return Leading(t, std::min(t.rank(), 2)); };
    RD_ASSIGN_OR_RETURN(Shape shape, BroadcastTogether({batch(q), batch(k), batch(v), batch(x[4]),
                                                        batch(x.back())}));
    shape.insert(shape.end(), {FromEnd(q, 2), FromEnd(k, 2)});
    RD_REQUIRE(MayBroadcast(x[4].shape, shape), "the bias does not broadcast to the scores");
    RD_REQUIRE(!selects || (x.back().dtype == DType::kBool && MayBroadcast(x.back().shape, shape)),
               "what is visible must be bools that broadcast to the scores");
    shape.back() = FromEnd(v, 1);
    return ExpectResult(op, q.dtype, std::move(shape));
  }

  absl::Status VerifyRegions(const Operation& op, Types x) {
    const bool is_custom = op.opcode == Opcode::kCustom;
    RD_REQUIRE(op.regions.size() == (op.opcode == Opcode::kCond ? 2 : 1),
               "the regions are miscounted");
    RD_REQUIRE(op.type == NoElements(), "only its results have types");
    const Graph& first = *op.regions.front();
    RD_RETURN_IF_ERROR(ExpectCounts(op, x, first.inputs().size() + (is_custom ? 0 : 1),
                                    is_custom ? op.ints.size() : 0));
    if (!is_custom) RD_RETURN_IF_ERROR(Expect("the predicate", x.back(), {DType::kBool, {}}));
    for (const Region& region : op.regions) {
      RD_REQUIRE(region->inputs().size() == first.inputs().size() &&
                     region->outputs().size() == first.outputs().size(),
                 "the branches differ in their number of inputs or outputs");
      for (size_t i = 0; i < first.inputs().size(); ++i) {
        const Graph::Input& input = region->inputs()[i];
        RD_RETURN_IF_ERROR(Expect(absl::StrCat("operand ", i), x[i], input.parameter.type()));
        RD_REQUIRE(!input.is_weight, "input ", i, " is a weight");
        RD_REQUIRE(input.device == first.inputs()[i].device, "the branches differ in input ", i);
      }
      RD_RETURN_IF_ERROR(VerifyRegionOutputs(*region, first));
    }
    if (op.opcode == Opcode::kWhile) return VerifyBody(first);
    return is_custom ? VerifyDeclaration(op) : absl::OkStatus();
  }

  absl::Status VerifyRegionOutputs(const Graph& region, const Graph& first) {
    absl::flat_hash_set<int> replaced;
    for (size_t i = 0; i < first.outputs().size(); ++i) {
      const auto& [value, replaces, device] = region.outputs()[i];
      const Graph::Output& model = first.outputs()[i];
      const std::string role = absl::StrCat("output ", i);
      RD_RETURN_IF_ERROR(Expect(role, value.type(), model.value.type()));
      RD_REQUIRE(device == model.device && replaces == model.replaces, "the branches differ in ",
                 role);
      if (replaces < 0) continue;
      RD_REQUIRE(replaces < std::ssize(region.inputs()) && replaced.insert(replaces).second &&
                     device == region.inputs()[replaces].device,
                 role, " needs an input of its own to replace, on its device");
      RD_RETURN_IF_ERROR(Expect(role, value.type(), region.inputs()[replaces].parameter.type()));
    }
    return absl::OkStatus();
  }

  absl::Status VerifyBody(const Graph& body) {
    const std::vector<Graph::Output>& outputs = body.outputs();
    RD_REQUIRE(
        !outputs.empty() && outputs.back().replaces < 0 && outputs.back().device == Device::kCpu,
        "the last output must be the next predicate, on the cpu");
    for (size_t i = 0; i + 1 < outputs.size(); ++i) {
      RD_REQUIRE(outputs[i].replaces >= 0, "output ", i, " must replace an input");
    }
    return Expect("the next predicate", outputs.back().value.type(), {DType::kBool, {}});
  }

  static absl::Status VerifyDeclaration(const Operation& op) {
    const std::string access(op.ints.begin(), op.ints.end());
    RD_REQUIRE(std::ranges::equal(access, op.ints) && IsValidAccess(access),
               "the access is not valid");
    const Graph& region = *op.regions.front();
    RD_REQUIRE(std::ranges::count_if(access, Reads) == std::ssize(region.inputs()) &&
                   std::ranges::count_if(access, Writes) == std::ssize(region.outputs()),
               "the region does not fit the access '", access, "'");
    int input = 0;
    auto output = region.outputs().begin();
    for (const char letter : access) {
      if (Writes(letter)) {
        RD_REQUIRE(output->value->opcode() == Opcode::kUninitialized &&
                       output->replaces == (Reads(letter) ? input : -1),
                   "the region does not fit the access '", access, "'");
        ++output;
      }
      input += Reads(letter) ? 1 : 0;
    }
    const auto fits = [](Device device, const Value& value) {
      return device == Device::kCpu && value.rank() <= kMaxRank;
    };
    RD_REQUIRE(std::ranges::all_of(region.inputs(),
                                   [&](const auto& x) { return fits(x.device, x.parameter); }) &&
                   std::ranges::all_of(region.outputs(),
                                       [&](const auto& x) { return fits(x.device, x.value); }),
               "its arguments must be on the cpu, with up to ", kMaxRank, " axes");
    return absl::OkStatus();
  }

  absl::Status VerifyKernel(const Operation& op, Types x) {
    RD_ASSIGN_OR_RETURN(const KernelCall call, KernelCall::Parse(op));
    RD_REQUIRE(op.type == NoElements(), "only its results have types");
    RD_REQUIRE(std::ssize(x) == call.operand_count, "needs ", call.operand_count, " operands");
    for (int i = 0; i < call.operand_count; ++i) {
      RD_RETURN_IF_ERROR(Expect(absl::StrCat("operand ", i), x[i], call.TypeOf(i)));
    }
    return VerifyKernelBody(call);
  }

  absl::Status VerifyAddress(const Operation& op, Types x) {
    RD_REQUIRE(!x.empty(), "needs a memory");
    const int rank = x[0].rank();
    RD_RETURN_IF_ERROR(ExpectCounts(op, x, 1 + 2 * rank, 0, rank));
    for (int axis = 0; axis < rank; ++axis) {
      RD_REQUIRE(MayBeLessEqual(0, op.dims[axis]), "a block's size is negative");
      RD_RETURN_IF_ERROR(Expect("a block's index", x[1 + axis], {DType::kInt64, {}}));
      RD_RETURN_IF_ERROR(ExpectBroadcast("indices", x[1 + rank + axis], DType::kInt64, op.type));
    }
    return ExpectResult(op, x[0].dtype, op.type.shape);
  }

  absl::Status ExpectBroadcast(const char* role, const TensorType& x, DType dtype,
                               const TensorType& address) {
    RD_REQUIRE(x.dtype == dtype && MayBroadcast(x.shape, address.shape), "the ", role, " must be ",
               NameOf(dtype), " that broadcasts to ", ToString(address.shape));
    return absl::OkStatus();
  }

  absl::Status VerifyAccess(const Operation& op, Types x) {
    const bool takes_mask = op.opcode == Opcode::kLoad || op.opcode == Opcode::kStore;
    const size_t needed = op.opcode == Opcode::kStartCopy ? 4 : op.opcode == Opcode::kStore ? 3 : 2;
    const bool has_mask = takes_mask && x.size() > needed;
    RD_RETURN_IF_ERROR(ExpectCounts(op, x, needed + (has_mask ? 1 : 0)));
    RD_REQUIRE(x[0] == NoElements(), "the first operand must be a token");
    if (has_mask) RD_RETURN_IF_ERROR(ExpectBroadcast("mask", x.back(), DType::kBool, x[1]));
    if (op.opcode == Opcode::kLoad) return Expect("the result", op.type, x[1]);
    RD_REQUIRE(op.type == NoElements(), "the result must be a token");
    if (op.opcode == Opcode::kStore) return ExpectBroadcast("values", x[2], x[1].dtype, x[1]);
    RD_REQUIRE(ElementCount(x.back().shape) == 1, "it needs one semaphore");
    return op.opcode == Opcode::kWait ? absl::OkStatus() : Expect("the destination", x[2], x[1]);
  }

  std::vector<Dim>* const doubts_;
};

absl::Status VerifyNode(const Graph& graph, int id) {
  const Node& node = *graph.nodes()[id].node();
  RD_REQUIRE(node.id == id, "it belongs to another graph too");
  RD_REQUIRE((node.opcode() == Opcode::kParameter) == (id < graph.inputs().size()),
             "the parameters must be exactly the graph's inputs");
  for (const Region& region : node.operation().regions) RD_RETURN_IF_ERROR(Verify(*region));
  return VerifyOn(node.operation(), node.operands());
}

}  // namespace

absl::Status Verify(const Operation& operation, Types operands, std::vector<Dim>* doubts) {
  return Verifier(doubts).Verify(operation, operands);
}

absl::Status VerifyOn(const Operation& operation, absl::Span<const Value> operands,
                      std::vector<Dim>* doubts) {
  return Verifier(doubts).VerifyOn(operation, operands);
}

absl::Status VerifyOutput(const Graph::Output& output, absl::Span<const Graph::Input> inputs,
                          std::vector<Dim>* doubts) {
  return Verifier(doubts).VerifyOutput(output, inputs);
}

absl::Status Verify(const Graph& graph) {
  for (int id = 0; id < graph.size(); ++id) {
    if (const absl::Status fault = VerifyNode(graph, id); !fault.ok()) {
      return BlameNode(*graph.nodes()[id].node(), fault);
    }
  }
  for (const Graph::Output& output : graph.outputs()) {
    const absl::Status fault = VerifyOutput(output, graph.inputs());
    RD_REQUIRE(fault.ok(), "the output %", output.value->id, ": ", fault.message());
  }
  return absl::OkStatus();
}

absl::Status BlameNode(const Node& node, const absl::Status& fault) {
  const auto append = [](std::string* out, const Value& operand) {
    absl::StrAppend(out, "%", operand->id, ": ", operand.type().ToString());
  };
  const char* name =
      node.opcode() == Opcode::kMap ? NameOf(node.operation().scalar_op) : NameOf(node.opcode());
  return InternalError("%", node.id, ": ", node.type().ToString(), " = ", name, "(",
                       absl::StrJoin(node.operands(), ", ", append), "): ", fault.message());
}

}  // namespace rondel
