// rondel.h: scopes, and releasing handles.
#include <utility>

#include "c_api/boundary.h"
#include "c_api/convert.h"
#include "runtime/sync/fork_gate.h"

namespace rondel::c_api {
namespace {

absl::StatusOr<const Scope::Result*> ResultAt(const Scope& scope, int64_t index) {
  if (index >= 0 && index < std::ssize(scope.results)) return &scope.results[index];
  return IndexError("there is no result ", index, ": the last call gave ", scope.results.size());
}

}  // namespace

extern "C" {

RD_API rd_code rd_release(rd_handle handle) {
  const ForkHold hold;
  return !IsHandle(handle) || ReleaseHandle(handle) ? RD_OK : RD_ERROR_CLOSED;
}

RD_API rd_scope rd_scope_create(int64_t flags) {
  rd_scope scope = 0;
  Report(nullptr, [&] {
    scope = AddHandle(std::make_shared<Scope>((flags & RD_SCOPE_KEEP_ALL) != 0), Owner::kCaller);
    return absl::OkStatus();
  });
  return scope;
}

RD_API rd_code rd_scope_take_error(rd_scope scope, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto opened, Get<std::shared_ptr<Scope>>(scope));
    const std::lock_guard lock(opened->mutex);
    return std::exchange(opened->error, absl::OkStatus());
  });
}

RD_API rd_code rd_keep(rd_scope scope, rd_handle handle) {
  return InScope(scope, [&](Scope&) {
    Undefer(handle);
    if (handle != 0 && (!IsHandle(handle) || KeepHandle(handle))) return absl::OkStatus();
    return WrongHandle(handle, {}, Tensor());
  });
}

RD_API int64_t rd_result_count(rd_scope scope) {
  return ValueInScope<int64_t, OnTape>(scope,
                                       [](Scope& opened) { return std::ssize(opened.results); });
}

RD_API rd_tensor rd_result(rd_scope scope, int64_t index) {
  return ValueInScope<rd_tensor, OnTape>(scope, [&](Scope& opened) -> absl::StatusOr<rd_tensor> {
    RD_ASSIGN_OR_RETURN(const Scope::Result* result, ResultAt(opened, index));
    return result->tensor;
  });
}

RD_API const char* rd_result_name(rd_scope scope, int64_t index) {
  return ValueInScope<const char*>(scope, [&](Scope& opened) -> absl::StatusOr<const char*> {
    RD_ASSIGN_OR_RETURN(const Scope::Result* result, ResultAt(opened, index));
    return opened.Lend(result->name);
  });
}

}  // extern "C"
}  // namespace rondel::c_api
