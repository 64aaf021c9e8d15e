// rondel.h: tensors.

#include <functional>
#include <utility>

#include "absl/algorithm/container.h"
#include "c_api/boundary.h"
#include "c_api/convert.h"
#include "jit/io/dlpack.h"
#include "jit/io/safetensors.h"
#include "jit/trace/state_turn.h"

namespace rondel::c_api {
namespace {

BufferRef BufferIfReady(const Tensor& tensor) {
  if (IsGpu(tensor.device()) || !tensor.is_reshape_of_cell() ||
      !absl::c_all_of(tensor.shape(), std::mem_fn(&Dim::is_constant))) {
    return nullptr;
  }
  const TraceLock lock;
  if (!IsReady(*tensor.cell(), lock)) return nullptr;
  const Value& value = tensor.cell()->value(lock);
  return value->marks.is_lost || IsGpu(value->buffer()->device()) ? nullptr : value->buffer();
}

}  // namespace

extern "C" {

RD_API rd_tensor rd_tensor_from_array(rd_scope scope, const rd_array* array) {
  return ValueInScope<rd_tensor>(scope, [&](Scope& opened) -> absl::StatusOr<rd_tensor> {
    RD_RETURN_IF_ERROR(NotNull(array, "array"));
    RD_ASSIGN_OR_RETURN(Tensor tensor, CopyToTensor(*array));
    return opened.Adopt(std::move(tensor));
  });
}

RD_API rd_code rd_tensor_spec(rd_scope scope, rd_tensor tensor, rd_spec* spec) {
  return OnTape(scope, [&](Scope& opened) -> absl::Status {
    if (std::holds_alternative<Deferred>(Look(tensor).object)) {
      const Tensor::Layout* layout = opened.follower.LayoutOf(tensor);
      if (layout != nullptr &&
          absl::c_all_of(layout->type().shape, std::mem_fn(&Dim::is_constant))) {
        return SpecTo(opened, layout->type(), layout->device(), spec);
      }
      RD_RETURN_IF_ERROR(opened.CatchUp());
    }
    RD_ASSIGN_OR_RETURN(const Tensor given, TensorFrom(tensor));
    // A bound dim gets a handle, which must belong to the capture.
    if (!absl::c_all_of(given.shape(), std::mem_fn(&Dim::is_constant)))
      RD_RETURN_IF_ERROR(opened.CatchUp());
    return SpecTo(opened, given.type(), given.device(), spec);
  });
}

RD_API rd_code rd_tensor_make_read_only(rd_scope scope, rd_tensor tensor) {
  return InScope(scope, [&](Scope&) -> absl::Status {
    RD_ASSIGN_OR_RETURN(const Tensor given, TensorFrom(tensor));
    given.cell()->MakeReadOnly();
    return absl::OkStatus();
  });
}

RD_API rd_code rd_tensor_read(rd_scope scope, rd_tensor tensor, void* data, int64_t bytes) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(const Tensor given, TensorFrom(tensor));
    RD_ASSIGN_OR_RETURN(const BufferRef buffer, opened.tracer.Fetch(given));
    RD_RETURN_IF_ERROR(CheckMemory(data, bytes, buffer->size()));
    return CopyMemory(data, Device::kCpu, buffer->data(), buffer->device(), buffer->size());
  });
}

RD_API rd_code rd_tensor_read_if_ready(rd_scope scope, rd_tensor tensor, rd_array* array) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(array, "array"));
    RD_ASSIGN_OR_RETURN(const Tensor given, TensorFrom(tensor));
    array->spec.rank = RD_RANK_ABSENT;
    const BufferRef buffer = opened.tracer.recording() == nullptr ? BufferIfReady(given) : nullptr;
    if (buffer == nullptr) return absl::OkStatus();
    RD_RETURN_IF_ERROR(SpecTo(opened, given.type(), given.device(), &array->spec));
    if (std::exchange(array->bytes, buffer->size()) < buffer->size()) return absl::OkStatus();
    RD_RETURN_IF_ERROR(CheckMemory(array->data, array->bytes, buffer->size()));
    return CopyMemory(array->data, Device::kCpu, buffer->data(), Device::kCpu, buffer->size());
  });
}

RD_API rd_tensor rd_tensor_from_dlpack(rd_scope scope, const void* dl_tensor) {
  return ValueInScope<rd_tensor>(scope, [&](Scope& opened) -> absl::StatusOr<rd_tensor> {
    RD_RETURN_IF_ERROR(NotNull(dl_tensor, "dl_tensor"));
    RD_ASSIGN_OR_RETURN(Tensor tensor, FromDLPack(dl_tensor));
    return opened.Adopt(std::move(tensor));
  });
}

RD_API void* rd_tensor_to_dlpack(rd_scope scope, rd_tensor tensor) {
  return ValueInScope<void*>(scope, [&](Scope& opened) -> absl::StatusOr<void*> {
    RD_ASSIGN_OR_RETURN(const Tensor given, TensorFrom(tensor));
    return ToDLPack(opened.tracer, given);
  });
}

RD_API rd_code rd_load_safetensors(rd_scope scope, const char* path) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(path, "path"));
    RD_ASSIGN_OR_RETURN(auto named, LoadSafetensors(path));
    opened.results.clear();
    for (auto& [name, tensor] : named) {
      opened.results.push_back({opened.Adopt(std::move(tensor)), std::move(name)});
    }
    return absl::OkStatus();
  });
}

RD_API rd_code rd_manual_seed(rd_scope scope, uint64_t seed) {
  return InScope(scope, [&](Scope& opened) {
    opened.tracer.Seed(seed);
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace rondel::c_api
