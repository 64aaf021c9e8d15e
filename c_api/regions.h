// What the captures that become regions have in common.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "c_api/scope.h"
#include "jit/trace/effects.h"
#include "jit/trace/recording.h"
#include "runtime/errors.h"

namespace rondel::c_api {

using Capture = Scope::Capture;

template <typename T>
absl::StatusOr<T*> Innermost(const Scope& scope, Capture capture) {
  RD_RETURN_IF_ERROR(scope.CheckInside(capture));
  return static_cast<T*>(scope.tracer.recording());
}

// Closes the innermost capture whatever happens, and gives the scope what `finish` makes of it.
template <typename T, typename Finish>
rd_code End(rd_scope scope, Capture capture, const Finish& finish) {
  return InScopeDespiteError(scope, [&](Scope& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(T* const recording, Innermost<T>(opened, capture));
    absl::StatusOr<Effects> effects;
    {
      // What the region holds must be gone before a run, or no write could be in place.
      const std::unique_ptr<Recording> popped = opened.tracer.Pop();
      const absl::Cleanup close = [&] { opened.CloseRegion(); };
      RD_RETURN_IF_ERROR(opened.error);
      effects = finish(*recording, opened.tracer);
    }
    RD_RETURN_IF_ERROR(effects.status());
    RD_ASSIGN_OR_RETURN(std::vector<Tensor> results, Apply(opened.tracer, *std::move(effects)));
    opened.AdoptResults(std::move(results));
    return absl::OkStatus();
  });
}

}  // namespace rondel::c_api
