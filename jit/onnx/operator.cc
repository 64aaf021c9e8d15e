#include "jit/onnx/operator.h"

#include <array>

#include "jit/ops/apply.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

struct DataType {
  const char* name;
  std::optional<DType> dtype = std::nullopt;
  int packed_bits = 0;
};

// In the order of their numbers.
constexpr auto kDataTypes = std::to_array<DataType>({
    {"undefined"},
    {"float", DType::kFloat32},
    {"uint8", DType::kUInt8},
    {"int8", DType::kInt8},
    {"uint16", DType::kUInt16},
    {"int16", DType::kInt16},
    {"int32", DType::kInt32},
    {"int64", DType::kInt64},
    {"string"},
    {"bool", DType::kBool},
    {"float16", DType::kFloat16},
    {"double", DType::kFloat64},
    {"uint32", DType::kUInt32},
    {"uint64", DType::kUInt64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::kBFloat16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", DType::kUInt8, 4},
    {"int4", DType::kInt8, 4},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2", DType::kUInt8, 2},
    {"int2", DType::kInt8, 2},
});

template <typename T>
Argument ListOf(const std::vector<T>& items) {
  Argument::List list;
  list.reserve(items.size());
  for (const T& item : items) list.push_back(Arg(item).argument);
  return {std::move(list)};
}

template <typename T>
absl::StatusOr<T> Only(int index, absl::StatusOr<std::vector<T>> elements) {
  if (!elements.ok()) return elements.status();
  if (elements->size() == 1) return elements->front();
  return ValueError("input ", index, " must have one element, not ", elements->size());
}

template <typename T>
absl::StatusOr<T> Required(absl::string_view name, std::optional<T> attribute) {
  if (attribute) return *std::move(attribute);
  return ValueError("the attribute '", name, "' is missing");
}

}  // namespace

Arg::Arg(const Value& value) {
  if (value) argument.value = Tensor(value, Device::kCpu);
}
Arg::Arg(const std::vector<Value>& values) : argument(ListOf(values)) {}
Arg::Arg(const Ints& numbers) : argument(ListOf(numbers)) {}
Arg::Arg(const Shape& dims) : argument(ListOf(dims)) {}

absl::StatusOr<std::vector<Value>> NodeContext::AllInputs() const {
  std::vector<Value> values;
  for (int index = 0; index < input_count(); ++index) {
    if (!has_input(index)) return ValueError("input ", index, " is missing");
    values.push_back(input(index));
  }
  return values;
}

absl::StatusOr<Dim> NodeContext::InputDim(int index) { return Only(index, InputDims(index)); }
absl::StatusOr<int64_t> NodeContext::InputInt(int index) { return Only(index, InputInts(index)); }
absl::StatusOr<double> NodeContext::InputFloat(int index) {
  return Only(index, InputFloats(index));
}

absl::StatusOr<int64_t> NodeContext::RequiredInt(absl::string_view name) {
  return Required(name, Int(name));
}
absl::StatusOr<Ints> NodeContext::RequiredIntList(absl::string_view name) {
  return Required(name, IntList(name));
}

Outputs NodeContext::ApplyForAll(absl::string_view op, std::initializer_list<Arg> arguments) {
  const int64_t number = FindOp(op);
  if (number < 0) return InternalError("no op is called ", op);
  Argument::List list;
  list.reserve(arguments.size());
  for (const Arg& given : arguments) list.push_back(given.argument);
  Tracer& tracer = context().tracer();
  RD_ASSIGN_OR_RETURN(const std::vector<Tensor> results, ApplyOp(tracer, number, list));
  Values values;
  for (const Tensor& result : results) values.push_back(tracer.Read(result));
  return values;
}

absl::StatusOr<Value> NodeContext::Apply(absl::string_view op,
                                         std::initializer_list<Arg> arguments) {
  RD_ASSIGN_OR_RETURN(const Values values, ApplyForAll(op, arguments));
  if (values.empty()) return InternalError(op, " has no result");
  return values.front();
}

absl::StatusOr<ElementType> ElementTypeFromOnnx(int64_t data_type) {
  if (data_type <= 0 || data_type >= std::ssize(kDataTypes)) {
    return ValueError(data_type, " is no data type of ONNX");
  }
  const DataType& row = kDataTypes[data_type];
  if (row.dtype) return ElementType{*row.dtype, row.packed_bits};
  return UnsupportedError("the data type ", row.name, " is not supported");
}

absl::StatusOr<DType> DTypeFromOnnx(int64_t data_type) {
  RD_ASSIGN_OR_RETURN(const ElementType type, ElementTypeFromOnnx(data_type));
  if (type.packed_bits == 0) return type.dtype;
  return UnsupportedError("the data type ", kDataTypes[data_type].name,
                          " is not supported, except in initializers that are dequantised");
}

}  // namespace rondel::onnx
