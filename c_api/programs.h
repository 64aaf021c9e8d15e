#pragma once

#include "absl/status/statusor.h"
#include "c_api/rondel.h"
#include "runtime/program/load.h"

namespace rondel::c_api {

// `options` may be null.
absl::StatusOr<LoadOptions> LoadOptionsFrom(const rd_load_options* options);

}  // namespace rondel::c_api
