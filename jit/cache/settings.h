#pragma once

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace rondel::cache {

struct Settings {
  // An absolute path, or "" when the cache is off.
  std::string folder;
  int64_t max_bytes = 0;
};

// `variable` gives the value of an environment variable, or null.
absl::StatusOr<Settings> ReadSettings(absl::FunctionRef<const char*(const char*)> variable);

}  // namespace rondel::cache
