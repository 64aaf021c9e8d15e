// The edge of the library, where statuses and exceptions become codes and messages.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "c_api/edition.h"
#include "c_api/rondel.h"
#include "runtime/errors.h"

namespace rondel::c_api {

// Every function goes through this, if it touches what threads share or computes with floats.
// `error` may be null.
rd_code Report(rd_error* error, absl::FunctionRef<absl::Status()> work) noexcept;

// Turns an exception into a status.
absl::Status Catching(absl::FunctionRef<absl::Status()> work) noexcept;

// As InBasicScope, for functions that return a value, or zero on an error.
template <typename T, auto kEnter = InBasicScope, typename Work>
T ValueInBasicScope(rd_scope scope, const Work& work) noexcept {
  T value{};
  kEnter(scope, [&](auto& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(value, absl::StatusOr<T>(work(opened)));
    return absl::OkStatus();
  });
  return value;
}

// For a caller's code. One that is unknown counts as RD_ERROR_VALUE.
ErrorKind KindOf(int64_t code);

absl::Status NotNull(const void* pointer, const char* name);

template <typename T>
absl::StatusOr<absl::Span<T>> SpanOf(T* items, int64_t count, const char* name) {
  if (count < 0) return ValueError("the count of ", name, " is negative: ", count);
  if (count > 0) RD_RETURN_IF_ERROR(NotNull(items, name));
  return absl::Span<T>(items, count);
}

// Reads a struct that starts with its size. Fields that the caller's header lacks are zero.
template <typename T>
absl::StatusOr<T> ReadOptions(const T* given) {
  T options{};
  if (given == nullptr) return options;
  if (given->size < sizeof(size_t)) return ValueError("the options' size field is not set");
  std::memcpy(&options, given, std::min(given->size, sizeof(T)));
  return options;
}

}  // namespace rondel::c_api
