// The runtime-only library's side of edition.h, and its scopes, which hold no tensors.
#include "c_api/edition.h"

#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "c_api/boundary.h"
#include "c_api/object_table.h"
#include "c_api/runtime_only/refuse.h"
#include "runtime/program/program_bytes.h"
#include "runtime/sync/fork_gate.h"

namespace rondel::c_api {

template <>
constexpr ObjectKind kKindOf<BasicScope> = {"scope"};
template <>
constexpr ObjectKind kKindOf<Dim> = {"dim", /*is_permanent=*/true};

rd_code InBasicScope(rd_scope scope, absl::FunctionRef<absl::Status(BasicScope&)> work) noexcept {
  return Report(nullptr, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto opened, Pin<BasicScope>(scope));
    const std::lock_guard lock(opened->mutex);
    if (opened->error.ok()) opened->error = Catching([&] { return work(*opened); });
    return opened->error;
  });
}

absl::StatusOr<Dim> DimFrom(rd_dim dim) {
  if (!IsHandle(dim)) return Dim(dim);
  RD_ASSIGN_OR_RETURN(const auto found, Pin<Dim>(dim));
  return *found;
}

rd_handle InternDim(const Dim& dim) {
  struct Interned {
    std::mutex mutex;
    absl::flat_hash_map<Dim, rd_handle> handles;
  };
  // Never destroyed, since other threads may still call while the process exits.
  static auto* const interned = new Interned;
  const std::lock_guard lock(interned->mutex);
  rd_handle& handle = interned->handles[dim];
  if (handle == 0) handle = AddObject(std::make_shared<Dim>(dim));
  return handle;
}

absl::StatusOr<rd_handle> AdoptBoundDim(BasicScope& /*scope*/, const Dim& /*dim*/) {
  return Refusal("rd_dim_bind");
}

const char* KindOfOtherHandle(rd_handle /*handle*/) { return nullptr; }

absl::StatusOr<std::shared_ptr<Program>> Load(SavedProgram saved, const LoadOptions& options) {
  return LoadProgram(std::move(saved), options);
}

absl::StatusOr<Parcel> ParcelOfCompiled(rd_program /*program*/) {
  return Refusal("rd_compile_end");
}

extern "C" {

RD_API rd_code rd_release(rd_handle handle) {
  const ForkHold hold;
  return !IsHandle(handle) || ReleaseObject(handle) ? RD_OK : RD_ERROR_CLOSED;
}

RD_API rd_scope rd_scope_create(int64_t /*flags*/) {
  rd_scope scope = 0;
  Report(nullptr, [&] {
    scope = AddObject(std::make_shared<BasicScope>());
    return absl::OkStatus();
  });
  return scope;
}

RD_API rd_code rd_scope_take_error(rd_scope scope, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto opened, Pin<BasicScope>(scope));
    const std::lock_guard lock(opened->mutex);
    return std::exchange(opened->error, absl::OkStatus());
  });
}

RD_API int64_t rd_op_find(const char* /*name*/) { return -1; }

// A scope computes nothing here, so there is nothing to stop.
RD_API rd_code rd_scope_set_canceller(rd_scope scope, rd_canceller /*canceller*/) {
  return InBasicScope(scope, [](BasicScope&) { return absl::OkStatus(); });
}

}  // extern "C"
}  // namespace rondel::c_api
