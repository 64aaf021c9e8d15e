// What the full library and the runtime-only one each define in their own way. The code that they
// share reaches scopes and dims through nothing else.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "c_api/rondel.h"
#include "runtime/dim.h"

namespace rondel {
class Program;
struct LoadOptions;
struct Parcel;
struct SavedProgram;
}  // namespace rondel

namespace rondel::c_api {

// What a scope is with no tracer.
class BasicScope {
 public:
  // The text, until the next one.
  const char* Lend(std::string text) {
    lent_ = std::move(text);
    return lent_.c_str();
  }

  // Turns use from two threads at once into taking turns.
  std::mutex mutex;
  absl::Status error;

 private:
  std::string lent_;
};

// Every handle lies below the literal dims, so no number is ever taken for one.
constexpr bool IsHandle(int64_t number) { return number < RD_MIN_LITERAL_DIM; }

// Does the work unless the scope holds an error, and leaves a failure there.
rd_code InBasicScope(rd_scope scope, absl::FunctionRef<absl::Status(BasicScope&)> work) noexcept;

absl::StatusOr<Dim> DimFrom(rd_dim dim);
// The one handle of an unbound dim.
rd_handle InternDim(const Dim& dim);
absl::StatusOr<rd_handle> AdoptBoundDim(BasicScope& scope, const Dim& dim);

// Such as "tensor", for a live handle that is not in the table of objects. Otherwise null.
const char* KindOfOtherHandle(rd_handle handle);

absl::StatusOr<std::shared_ptr<Program>> Load(SavedProgram saved, const LoadOptions& options);
// For a program that was not loaded from a saved file.
absl::StatusOr<Parcel> ParcelOfCompiled(rd_program program);

}  // namespace rondel::c_api
