#include "jit/onnx/file/read_tensor.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include "absl/strings/numbers.h"
#include "jit/onnx/file/schema.h"
#include "jit/onnx/limits.h"
#include "jit/onnx/literals.h"
#include "jit/onnx/operator.h"
#include "jit/trace/cell.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

absl::StatusOr<Shape> ShapeFrom(absl::Span<const int64_t> sizes) {
  if (sizes.size() > kMaxRank) {
    return UnsupportedError("rank ", sizes.size(), " is over the limit of ", kMaxRank);
  }
  Shape shape(sizes.begin(), sizes.end());
  if (absl::c_any_of(sizes, [](int64_t size) { return size < 0; }) || IsOversized(shape)) {
    return ValueError("no tensor has the shape ", ToString(shape));
  }
  return shape;
}

// An element that is narrower than its field is in the field's low bits.
template <typename T>
absl::StatusOr<BufferRef> FromField(absl::Span<const T> field, const TensorType& type) {
  const int64_t count = ElementCount(type.shape).constant();
  if (std::ssize(field) != count) {
    return ValueError(type.ToString(), " has ", count, " elements, but the file gives ",
                      field.size());
  }
  const int size = SizeOf(type.dtype);
  if (size == sizeof(T)) return Buffer::CopyOf(field.data(), count * size);
  RD_ASSIGN_OR_RETURN(BufferRef buffer, Buffer::Allocate(count * size));
  for (int64_t i = 0; i < count; ++i) std::memcpy(buffer->data() + i * size, &field[i], size);
  return buffer;
}

absl::StatusOr<BufferRef> ReadInline(const onnx_TensorProto* proto, const TensorType& type) {
  const absl::string_view raw = BytesOf(onnx_TensorProto_raw_data(proto));
  if (!raw.empty()) {
    const int64_t bytes = type.ByteSize().constant();
    if (std::ssize(raw) == bytes) return Buffer::CopyOf(raw.data(), bytes);
    return ValueError(type.ToString(), " takes ", bytes, " bytes, but the file gives ", raw.size());
  }
  switch (type.dtype) {
    case DType::kFloat32:
      return FromField(Each(onnx_TensorProto_float_data, proto), type);
    case DType::kFloat64:
      return FromField(Each(onnx_TensorProto_double_data, proto), type);
    case DType::kInt64:
      return FromField(Each(onnx_TensorProto_int64_data, proto), type);
    case DType::kUInt32:
    case DType::kUInt64:
      return FromField(Each(onnx_TensorProto_uint64_data, proto), type);
    default:
      return FromField(Each(onnx_TensorProto_int32_data, proto), type);
  }
}

// Gives each integer a byte of its own. The first of a byte is in its lowest bits.
absl::StatusOr<BufferRef> Unpacked(const Buffer& packed, const ElementType& element,
                                   int64_t count) {
  RD_ASSIGN_OR_RETURN(BufferRef buffer, Buffer::Allocate(count));
  const int bits = element.packed_bits;
  const int sign = IsSigned(element.dtype) ? 1 << (bits - 1) : 0;
  for (int64_t i = 0; i < count; ++i) {
    const int byte = std::to_integer<int>(packed.data()[i * bits / 8]);
    const int field = (byte >> (i * bits % 8)) & ((1 << bits) - 1);
    buffer->data()[i] = static_cast<std::byte>((field ^ sign) - sign);
  }
  return buffer;
}

// An index is either a position, or a row with a coordinate for each axis.
absl::StatusOr<int64_t> SparsePosition(const Value& indices, int64_t row, const Shape& shape) {
  const Shape extents = indices.rank() == 1 ? Shape{ElementCount(shape)} : shape;
  int64_t position = 0;
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    const int64_t index =
        DecodeInteger(indices.dtype(), BitsAt(indices, row * std::ssize(extents) + axis));
    if (index < 0 || index >= extents[axis].constant()) {
      return ValueError("the sparse index ", index, " is out of range for ", ToString(shape));
    }
    position = position * extents[axis].constant() + index;
  }
  return position;
}

}  // namespace

TensorReader::TensorReader(const ReadOptions& options) : options_(options) {
  if (options.path) external_.emplace(*options.path);
}

absl::StatusOr<TensorDef> TensorReader::Read(const onnx_TensorProto* proto, std::string name,
                                             Role role) {
  if (!options_.reads_tensors) return TensorDef{std::move(name)};
  if (role == Role::kInitializer) {
    const absl::StatusOr<ElementType> element =
        ElementTypeFromOnnx(onnx_TensorProto_data_type(proto));
    if (element.ok() && element->packed_bits != 0) {
      RD_ASSIGN_OR_RETURN(TensorDef tensor,
                          Define(DecodePacked(proto, *element), std::move(name), role));
      tensor.packed_bits = element->packed_bits;
      return tensor;
    }
  }
  return Define(Decode(proto), std::move(name), role);
}

absl::StatusOr<TensorDef> TensorReader::Read(const onnx_SparseTensorProto* proto, std::string name,
                                             Role role) {
  if (!options_.reads_tensors) return TensorDef{std::move(name)};
  return Define(Decode(proto), std::move(name), role);
}

absl::StatusOr<TensorDef> TensorReader::Define(absl::StatusOr<Value> value, std::string name,
                                               Role role) {
  if (!value.ok()) {
    absl::Status error =
        ErrorKind{value.status().code()}("tensor '", name, "': ", value.status().message());
    if (error.code() != UnsupportedError.code) return error;
    return TensorDef{std::move(name), error};
  }
  const Dim count = ElementCount(value->shape());
  const bool is_number = value->rank() == 0 || (count == 1 && value->dtype() == DType::kInt64);
  if (role == Role::kAttribute || is_number || count == 0) *value = Compacted(*value);
  TensorDef tensor = {.name = std::move(name), .value = *std::move(value)};
  if (tensor.value->opcode() == Opcode::kBuffer) {
    tensor.weight = weights_.emplace_back(tensor.value, Device::kCpu);
    tensor.weight.cell()->set_name(tensor.name);
  }
  return tensor;
}

absl::Status TensorReader::Reserve(int64_t bytes) {
  total_bytes_ += bytes;
  if (options_.memory_limit == 0 || total_bytes_ <= options_.memory_limit) return absl::OkStatus();
  return MemoryError("the weights take at least ", total_bytes_,
                     " bytes, which is over the memory limit of ", options_.memory_limit);
}

absl::StatusOr<BufferRef> TensorReader::ReadExternal(const onnx_TensorProto* proto, int64_t bytes) {
  if (!external_) return ValueError("it has external data, so load the model from its path");
  std::string location;
  int64_t offset = 0;
  int64_t length = bytes;
  for (const auto* entry : Each(onnx_TensorProto_external_data, proto)) {
    const absl::string_view key = BytesOf(onnx_StringStringEntryProto_key(entry));
    const std::string text = TextOf(onnx_StringStringEntryProto_value(entry));
    if (key == "location") location = text;
    if (key != "offset" && key != "length") continue;
    int64_t& number = key == "offset" ? offset : length;
    if (!absl::SimpleAtoi(text, &number) || number < 0) {
      return ValueError("'", text, "' is no ", key, " of external data");
    }
  }
  // Some writers put a length of zero for "as much as the shape needs".
  if (length != bytes && length != 0) {
    return ValueError("it takes ", bytes, " bytes, but its external data has ", length);
  }
  absl::StatusOr<BufferRef> buffer = external_->Read(location, offset, bytes);
  if (buffer.ok()) return buffer;
  return ErrorKind{buffer.status().code()}("external data '", location,
                                           "': ", buffer.status().message());
}

absl::StatusOr<BufferRef> TensorReader::ReadData(const onnx_TensorProto* proto,
                                                 const TensorType& type) {
  if (onnx_TensorProto_has_segment(proto)) return UnsupportedError("it is split into segments");
  const bool is_external = onnx_TensorProto_data_location(proto) == onnx_TensorProto_EXTERNAL;
  return is_external ? ReadExternal(proto, type.ByteSize().constant()) : ReadInline(proto, type);
}

absl::StatusOr<Value> TensorReader::DecodePacked(const onnx_TensorProto* proto,
                                                 const ElementType& element) {
  RD_ASSIGN_OR_RETURN(Shape shape, ShapeFrom(Each(onnx_TensorProto_dims, proto)));
  const int64_t count = ElementCount(shape).constant();
  RD_RETURN_IF_ERROR(Reserve(count));
  RD_ASSIGN_OR_RETURN(const BufferRef packed,
                      ReadData(proto, {DType::kUInt8, {CeilDiv(count * element.packed_bits, 8)}}));
  RD_ASSIGN_OR_RETURN(BufferRef buffer, Unpacked(*packed, element, count));
  return Value(TensorType{element.dtype, std::move(shape)}, std::move(buffer));
}

absl::StatusOr<Value> TensorReader::Decode(const onnx_TensorProto* proto) {
  if (proto == nullptr) return ValueError("it is missing");
  TensorType type;
  RD_ASSIGN_OR_RETURN(type.dtype, DTypeFromOnnx(onnx_TensorProto_data_type(proto)));
  RD_ASSIGN_OR_RETURN(type.shape, ShapeFrom(Each(onnx_TensorProto_dims, proto)));
  RD_RETURN_IF_ERROR(Reserve(type.ByteSize().constant()));
  RD_ASSIGN_OR_RETURN(BufferRef buffer, ReadData(proto, type));
  if (type.dtype == DType::kBool) {
    RD_ASSIGN_OR_RETURN(buffer, CopyOfElements(buffer->data(), type));
  }
  return Value(std::move(type), std::move(buffer));
}

absl::StatusOr<Value> TensorReader::Decode(const onnx_SparseTensorProto* proto) {
  RD_ASSIGN_OR_RETURN(const Value values, Decode(onnx_SparseTensorProto_values(proto)));
  RD_ASSIGN_OR_RETURN(const Value indices, Decode(onnx_SparseTensorProto_indices(proto)));
  RD_ASSIGN_OR_RETURN(const Shape shape, ShapeFrom(Each(onnx_SparseTensorProto_dims, proto)));
  if (values.rank() != 1 || !IsInteger(indices.dtype()) ||
      (indices.shape() != values.shape() &&
       indices.shape() != Shape{values.dim(0), std::ssize(shape)})) {
    return ValueError("the sparse indices ", indices.type().ToString(), " do not fit the values ",
                      values.type().ToString());
  }
  const TensorType type = {values.dtype(), shape};
  const int64_t bytes = type.ByteSize().constant();
  sparse_bytes_ += bytes;
  if (sparse_bytes_ > kMaxSparseBytes) {
    return ValueError("the sparse tensors would take over the limit of ", kMaxSparseBytes,
                      " bytes");
  }
  RD_RETURN_IF_ERROR(Reserve(bytes));
  RD_ASSIGN_OR_RETURN(BufferRef buffer, Buffer::Allocate(bytes));
  std::ranges::fill(std::span(buffer->data(), bytes), std::byte{0});
  const int size = SizeOf(type.dtype);
  for (int64_t row = 0; row < values.dim(0).constant(); ++row) {
    RD_ASSIGN_OR_RETURN(const int64_t position, SparsePosition(indices, row, shape));
    std::memcpy(buffer->data() + position * size, values->buffer()->data() + row * size, size);
  }
  return Value(type, std::move(buffer));
}

}  // namespace rondel::onnx
