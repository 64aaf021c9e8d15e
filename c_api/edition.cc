// The full library's side of edition.h, but for what is in handle_table.cc.
#include "c_api/edition.h"

#include "c_api/convert.h"
#include "c_api/scope.h"
#include "jit/trace/program.h"
#include "runtime/program/program_bytes.h"

namespace rondel::c_api {

rd_code InBasicScope(rd_scope scope, absl::FunctionRef<absl::Status(BasicScope&)> work) noexcept {
  return InScope(scope, [&](Scope& opened) { return work(opened); });
}

absl::StatusOr<Dim> DimFrom(rd_dim dim) { return IsHandle(dim) ? Get<Dim>(dim) : Dim(dim); }

absl::StatusOr<rd_handle> AdoptBoundDim(BasicScope& scope, const Dim& dim) {
  return static_cast<Scope&>(scope).Adopt(dim);
}

absl::StatusOr<std::shared_ptr<Program>> Load(SavedProgram saved, const LoadOptions& options) {
  return TracedProgram::Load(std::move(saved), options);
}

absl::StatusOr<Parcel> ParcelOfCompiled(rd_program program) {
  RD_ASSIGN_OR_RETURN(const auto compiled, PinTraced(program));
  RD_ASSIGN_OR_RETURN(SavedProgram saved, compiled->Pack({}));
  return Parcel{std::move(saved),
                {.device = compiled->options().offload.value_or(Device::kCpu),
                 .max_level = compiled->options().level,
                 .limits = compiled->limits(),
                 .fresh_seed = compiled->has_fresh_seed()}};
}

}  // namespace rondel::c_api
