// The operators that draw from Rondel's generator.

#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/onnx/numeric/operators.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

absl::Status RefuseSeed(NodeContext& n) {
  if (!n.has_attribute("seed")) return absl::OkStatus();
  return UnsupportedError("a seed of its own is not supported: all draws come from one generator");
}

// Uniform from 0 up to 1.
absl::StatusOr<Value> Uniform(NodeContext& n, const Shape& shape, DType dtype) {
  RD_RETURN_IF_ERROR(RefuseSeed(n));
  return n.Apply("rand", {shape, dtype});
}

// That of input 0, if the operator has one, with the attributes applied.
absl::StatusOr<TensorType> ResultType(NodeContext& n) {
  TensorType type;
  if (n.has_input(0)) {
    type = n.input(0).type();
  } else {
    RD_ASSIGN_OR_RETURN(const Ints sizes, n.RequiredIntList("shape"));
    type.shape.assign(sizes.begin(), sizes.end());
  }
  RD_ASSIGN_OR_RETURN(type.dtype, TypeAttribute(n, "dtype", type.dtype));
  return type;
}

Outputs RandomUniform(NodeContext& n) {
  RD_ASSIGN_OR_RETURN(const TensorType type, ResultType(n));
  RD_ASSIGN_OR_RETURN(const Value draws, Uniform(n, type.shape, type.dtype));
  const double low = n.Float("low", 0);
  return build::Cast(build::Widen(draws) * (n.Float("high", 1) - low) + low, type.dtype);
}

Outputs RandomNormal(NodeContext& n) {
  RD_RETURN_IF_ERROR(RefuseSeed(n));
  RD_ASSIGN_OR_RETURN(const TensorType type, ResultType(n));
  RD_ASSIGN_OR_RETURN(const Value draws, n.Apply("randn", {type.shape, type.dtype}));
  return build::Cast(build::Widen(draws) * n.Float("scale", 1) + n.Float("mean", 0), type.dtype);
}

Outputs Bernoulli(NodeContext& n) {
  RD_RETURN_IF_ERROR(ExpectFloat("the input", n.input(0)));
  const Value chances = build::Widen(n.input(0));
  RD_ASSIGN_OR_RETURN(const TensorType type, ResultType(n));
  RD_ASSIGN_OR_RETURN(const Value draws, Uniform(n, type.shape, chances.dtype()));
  return build::Cast(draws < chances, type.dtype);
}

Outputs Multinomial(NodeContext& n) {
  RD_RETURN_IF_ERROR(RefuseSeed(n));
  RD_RETURN_IF_ERROR(ExpectFloat("the input", n.input(0)));
  RD_RETURN_IF_ERROR(ExpectRank("the input", n.input(0), 2));
  RD_ASSIGN_OR_RETURN(const int64_t count, CountAttribute(n, "sample_size", 1));
  RD_ASSIGN_OR_RETURN(const DType dtype, TypeAttribute(n, "dtype", DType::kInt32));
  RD_ASSIGN_OR_RETURN(const Value weights, n.Apply("softmax", {build::Widen(n.input(0))}));
  RD_ASSIGN_OR_RETURN(const Value picks,
                      n.Apply("multinomial", {weights, count, /*replacement=*/true}));
  return build::Cast(picks, dtype);
}

Outputs Dropout(NodeContext& n) {
  const Value& x = n.input(0);
  RD_RETURN_IF_ERROR(ExpectFloat("data", x));
  double ratio = 0;
  if (n.has_input(2)) {
    RD_ASSIGN_OR_RETURN(const int64_t trains, n.InputInt(2));
    if (trains != 0) {
      RD_ASSIGN_OR_RETURN(ratio, n.has_input(1) ? n.InputFloat(1) : 0.5);
    }
  }
  if (ratio == 0) {
    // Neither matters when nothing is dropped.
    if (n.opset() < 12) n.Float("ratio");
    n.Int("seed");
    return Values{x, build::Number(n.opset() < 10 ? x.dtype() : DType::kBool, 1, x.shape())};
  }
  if (!(ratio > 0 && ratio < 1)) return ValueError("ratio must be from 0 up to 1, not ", ratio);
  RD_ASSIGN_OR_RETURN(const Value draws, Uniform(n, x.shape(), DType::kFloat32));
  const Value is_kept = ratio <= draws;
  const Value scaled = build::Cast(build::Widen(x) * (1 / (1 - ratio)), x.dtype());
  return Values{build::Select(is_kept, scaled, NumberLike(x, 0)), is_kept};
}

constexpr char kSeedNote[] = "No `seed`";

constexpr Operator kOperators[] = {
    {"Bernoulli", 15, 1, Bernoulli, kSeedNote},
    {"Dropout", 7, 1, Dropout, "No `seed` in training mode"},
    {"Multinomial", 7, 1, Multinomial, kSeedNote},
    {"RandomNormal", 1, 0, RandomNormal, kSeedNote},
    {"RandomNormalLike", 1, 1, RandomNormal, kSeedNote},
    {"RandomUniform", 1, 0, RandomUniform, kSeedNote},
    {"RandomUniformLike", 1, 1, RandomUniform, kSeedNote},
};

}  // namespace

absl::Span<const Operator> RandomOperators() { return kOperators; }

}  // namespace rondel::onnx
