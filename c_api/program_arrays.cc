#include "c_api/program_arrays.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "absl/strings/str_split.h"
#include "c_api/boundary.h"
#include "c_api/specs.h"

namespace rondel::c_api {
namespace {

using Port = Signature::Port;

bool IsSame(const rd_spec& spec, const ArgumentType* type) {
  if (type == nullptr || spec.dtype != static_cast<int64_t>(type->dtype) ||
      spec.rank != std::ssize(type->sizes) ||
      (spec.device != 0 && spec.device != static_cast<rd_device>(type->device))) {
    return false;
  }
  for (int axis = 0; axis < spec.rank; ++axis) {
    if (spec.shape[axis] != type->sizes[axis]) return false;
  }
  return true;
}

absl::Status Describe(ProgramCall& call, int input, const Port& port, const rd_array& array) {
  if (!IsTensor(array)) {
    const absl::StatusOr<std::optional<Number>> number = NumberFrom(array);
    if (!number.ok()) return Blame("argument", port, number.status());
    return call.DescribeNumber(input, *number);
  }
  absl::StatusOr<ArgumentType> type = ArgumentTypeFrom(array.spec);
  if (!type.ok()) return Blame("argument", port, type.status());
  // Host memory serves for an input on any device.
  if (type->device == Device::kCpu) type->device = port.device;
  return call.DescribeTensor(input, *type);
}

bool Holds(const rd_array& array, const Port& port, int64_t bytes) {
  const uintptr_t misalignment =
      reinterpret_cast<uintptr_t>(array.data) & (SizeOf(port.type.dtype) - 1);
  return array.bytes >= bytes && (bytes == 0 || (array.data != nullptr && misalignment == 0));
}

absl::Status WhyNotHeld(const char* role, const rd_array& array, const Port& port, int64_t bytes) {
  absl::Status status = CheckMemory(array.data, array.bytes, bytes);
  status.Update(ValueError("the memory is not aligned to its elements"));
  return Blame(role, port, status);
}

}  // namespace

bool IsTensor(const rd_array& array) {
  return array.spec.rank != RD_RANK_NUMBER && array.spec.rank != RD_RANK_ABSENT;
}

absl::StatusOr<std::optional<Number>> NumberFrom(const rd_array& array) {
  if (array.spec.rank == RD_RANK_ABSENT) return std::nullopt;
  Number number;
  RD_ASSIGN_OR_RETURN(number.dtype, DTypeFrom(array.spec.dtype));
  RD_RETURN_IF_ERROR(CheckMemory(array.data, array.bytes, SizeOf(number.dtype)));
  std::memcpy(&number.bits, array.data, SizeOf(number.dtype));
  return number;
}

absl::Status BindArrays(const Program& program, ProgramCall& call, const rd_array* inputs,
                        int64_t count) {
  const std::vector<Port>& ports = program.signature().inputs();
  RD_RETURN_IF_ERROR(program.signature().CheckCount(count));
  if (count > 0) RD_RETURN_IF_ERROR(NotNull(inputs, "inputs"));
  for (int i = 0; i < std::ssize(ports); ++i) {
    if (i < count && !ports[i].takes_number() && IsSame(inputs[i].spec, call.accepted(i))) continue;
    RD_RETURN_IF_ERROR(i < count ? Describe(call, i, ports[i], inputs[i])
                                 : call.DescribeNumber(i, std::nullopt));
  }
  return call.Bind();
}

absl::Status PlaceInputs(const Program& program, ProgramCall& call, const rd_array* inputs,
                         int64_t count) {
  for (int i = 0; i < count; ++i) {
    if (!IsTensor(inputs[i])) continue;
    const Port& port = program.signature().inputs()[i];
    const int64_t bytes = call.input_bytes(i);
    if (!Holds(inputs[i], port, bytes)) return WhyNotHeld("argument", inputs[i], port, bytes);
    call.PlaceInput(i, inputs[i].data);
  }
  return absl::OkStatus();
}

absl::Status PlaceOutputs(const Program& program, ProgramCall& call, rd_array* outputs,
                          int64_t count) {
  RD_RETURN_IF_ERROR(CheckOutputCount(program, outputs, count));
  for (int i = 0; i < count; ++i) {
    const Port& port = program.signature().outputs()[i];
    const auto& [sizes, bytes] = call.output(i);
    FillSpec(port, sizes.data(), outputs[i].spec);
    if (!Holds(outputs[i], port, bytes)) return WhyNotHeld("output", outputs[i], port, bytes);
    call.PlaceOutput(i, outputs[i].data);
  }
  return absl::OkStatus();
}

absl::Status CheckOutputCount(const Program& program, const void* outputs, int64_t count) {
  const int64_t expected = std::ssize(program.signature().outputs());
  if (count != expected) return TypeError("the program has ", expected, " outputs but got ", count);
  return count > 0 ? NotNull(outputs, "outputs") : absl::OkStatus();
}

void FillSpec(const Port& port, const int64_t* sizes, rd_spec& spec) {
  spec.dtype = static_cast<int64_t>(port.type.dtype);
  spec.device = static_cast<rd_device>(port.device);
  spec.rank = port.type.rank();
  std::memcpy(spec.shape, sizes, sizeof(spec.shape));
}

absl::StatusOr<Bindings> BindNames(const Program& program, const char* names, const int64_t* values,
                                   int64_t count, std::vector<AtomRef>& guessed) {
  RD_ASSIGN_OR_RETURN(const auto numbers, SpanOf(values, count, "values"));
  const std::vector<absl::string_view> lines =
      absl::StrSplit(absl::NullSafeStringView(names), '\n', absl::SkipEmpty());
  if (lines.size() != numbers.size()) {
    return ValueError("there are ", lines.size(), " names of dims, but ", count, " values");
  }
  std::vector<std::pair<absl::string_view, int64_t>> named;
  named.reserve(lines.size());
  for (const absl::string_view name : lines) named.emplace_back(name, numbers[named.size()]);
  return program.signature().BindByName(named, guessed);
}

}  // namespace rondel::c_api
