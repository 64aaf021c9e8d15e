#include "c_api/convert.h"

#include <thread>
#include <utility>

#include "c_api/boundary.h"
#include "jit/io/host_tensor.h"
#include "jit/trace/program.h"

namespace rondel::c_api {

Entry Undefer(rd_handle handle) {
  for (;;) {
    Entry entry = Look(handle);
    const auto* deferred = std::get_if<Deferred>(&entry.object);
    if (deferred == nullptr) return entry;
    const absl::StatusOr<std::shared_ptr<Scope>> owner =
        Get<std::shared_ptr<Scope>>(deferred->scope);
    if (!owner.ok()) return {};
    // Waiting for the lock could deadlock with an owner that wants one of this scope's tensors.
    if (const std::unique_lock lock((*owner)->mutex, std::try_to_lock); lock.owns_lock()) {
      (*owner)->error.Update((*owner)->CatchUp());
    } else {
      std::this_thread::yield();
    }
  }
}

absl::StatusOr<Tensor> TensorFrom(rd_tensor handle) {
  Entry entry = Undefer(handle);
  if (auto* tensor = std::get_if<Tensor>(&entry.object)) return std::move(*tensor);
  return WrongHandle(handle, entry.object, Tensor());
}

absl::StatusOr<std::vector<Tensor>> TensorsFrom(const rd_tensor* handles, int64_t count,
                                                const char* name) {
  RD_ASSIGN_OR_RETURN(const auto span, SpanOf(handles, count, name));
  std::vector<Tensor> tensors;
  tensors.reserve(span.size());
  for (const rd_tensor handle : span) {
    RD_ASSIGN_OR_RETURN(tensors.emplace_back(), TensorFrom(handle));
  }
  return tensors;
}

absl::StatusOr<Tensor> CopyToTensor(const rd_array& array) {
  RD_ASSIGN_OR_RETURN(const ArgumentType given, ArgumentTypeFrom(array.spec));
  RD_ASSIGN_OR_RETURN(TensorType type, CheckedType(given.dtype, given.sizes));
  const int64_t bytes = type.ByteSize().constant();
  RD_RETURN_IF_ERROR(CheckMemory(array.data, array.bytes, bytes));
  RD_ASSIGN_OR_RETURN(BufferRef buffer, Buffer::CopyOf(array.data, bytes));
  return AdoptBytes(std::move(type), std::move(buffer), given.device);
}

absl::StatusOr<Number> NumberFrom(const rd_value& word) {
  const auto bits = static_cast<uint64_t>(word.as.integer);
  switch (word.kind) {
    case RD_VALUE_BOOL:
      return Number{DType::kBool, bits != 0 ? 1U : 0U};
    case RD_VALUE_INT:
      return Number{DType::kInt64, bits};
    case RD_VALUE_UINT:
      return Number{DType::kUInt64, bits};
    case RD_VALUE_FLOAT:
      return Number{DType::kFloat64, bits};
    default:
      return TypeError("expected a number, got a value of kind ", word.kind);
  }
}

absl::StatusOr<Pinned<TracedProgram>> PinTraced(rd_program handle) {
  RD_ASSIGN_OR_RETURN(Pinned<Program> program, Pin<Program>(handle));
  return std::move(program).As<TracedProgram>();
}

}  // namespace rondel::c_api
