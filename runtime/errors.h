// The kinds of failure, each carried by one absl::StatusCode that the C API maps to an rd_code.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace rondel {

// Builds a status from the pieces of its message: `ValueError("axis ", axis, " is repeated")`.
struct ErrorKind {
  absl::StatusCode code;

  template <typename... Pieces>
  absl::Status operator()(const Pieces&... pieces) const {
    return absl::Status(code, absl::StrCat(pieces...));
  }
};

inline constexpr ErrorKind ValueError{absl::StatusCode::kInvalidArgument};
inline constexpr ErrorKind TypeError{absl::StatusCode::kFailedPrecondition};
inline constexpr ErrorKind IndexError{absl::StatusCode::kOutOfRange};
inline constexpr ErrorKind MemoryError{absl::StatusCode::kResourceExhausted};
inline constexpr ErrorKind JitError{absl::StatusCode::kAborted};
inline constexpr ErrorKind ClosedError{absl::StatusCode::kNotFound};
inline constexpr ErrorKind IoError{absl::StatusCode::kUnavailable};
inline constexpr ErrorKind UnsupportedError{absl::StatusCode::kUnimplemented};
inline constexpr ErrorKind CancelledError{absl::StatusCode::kCancelled};
inline constexpr ErrorKind DeadlineError{absl::StatusCode::kDeadlineExceeded};
// What the checker has found wrong with a user's kernel.
inline constexpr ErrorKind KernelCheckError{absl::StatusCode::kDataLoss};
// A bug in Rondel, never a user's mistake.
inline constexpr ErrorKind InternalError{absl::StatusCode::kInternal};

}  // namespace rondel

#define RD_RETURN_IF_ERROR(expression)                        \
  do {                                                        \
    if (absl::Status status_ = (expression); !status_.ok()) { \
      return status_;                                         \
    }                                                         \
  } while (false)

#define RD_JOIN_TOKENS_(a, b) a##b
#define RD_JOIN_(a, b) RD_JOIN_TOKENS_(a, b)

#define RD_ASSIGN_OR_RETURN(target, expression)    \
  auto RD_JOIN_(result_, __LINE__) = (expression); \
  if (!RD_JOIN_(result_, __LINE__).ok()) {         \
    return RD_JOIN_(result_, __LINE__).status();   \
  }                                                \
  target = *std::move(RD_JOIN_(result_, __LINE__))
