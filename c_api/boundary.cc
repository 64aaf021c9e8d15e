#include "c_api/boundary.h"

#include <array>
#include <exception>
#include <new>
#include <stdexcept>

#include "runtime/cpu/float_mode.h"
#include "runtime/sync/fork_gate.h"

namespace rondel::c_api {
namespace {

// Indexed by rd_code.
constexpr std::array kKinds = {ErrorKind{absl::StatusCode::kOk},
                               ValueError,
                               TypeError,
                               IndexError,
                               MemoryError,
                               JitError,
                               ClosedError,
                               IoError,
                               UnsupportedError,
                               InternalError,
                               CancelledError,
                               DeadlineError,
                               KernelCheckError};

rd_code CodeOf(const absl::Status& status) {
  const auto* found = std::ranges::find(kKinds, status.code(), &ErrorKind::code);
  return found != kKinds.end() ? static_cast<rd_code>(found - kKinds.begin()) : RD_ERROR_INTERNAL;
}

// Made ahead of time, since there may be no memory left when it is needed.
const absl::Status* const kOutOfMemory = new absl::Status(MemoryError("out of memory"));

// A message that is too long is cut between two characters.
void CopyMessage(absl::string_view message, rd_error& error) {
  size_t length = std::min<size_t>(message.size(), RD_MAX_MESSAGE - 1);
  while (length > 0 && length < message.size() && (message[length] & 0xC0) == 0x80) --length;
  message.copy(error.message, length);
  error.message[length] = '\0';
}

}  // namespace

absl::Status Catching(absl::FunctionRef<absl::Status()> work) noexcept {
  try {
    try {
      return work();
    } catch (const std::bad_alloc&) {
      return *kOutOfMemory;
    } catch (const std::length_error&) {
      return *kOutOfMemory;
    } catch (const std::exception& exception) {
      return InternalError("unexpected exception: ", exception.what());
    }
  } catch (...) {
    return *kOutOfMemory;
  }
}

rd_code Report(rd_error* error, absl::FunctionRef<absl::Status()> work) noexcept {
  const ForkHold hold;
  const DefaultFloatMode mode;
  const absl::Status status = Catching(work);
  if (error != nullptr) {
    error->code = CodeOf(status);
    CopyMessage(status.message(), *error);
  }
  return CodeOf(status);
}

ErrorKind KindOf(int64_t code) {
  return code > RD_OK && code < std::ssize(kKinds) ? kKinds[code] : ValueError;
}

absl::Status NotNull(const void* pointer, const char* name) {
  return pointer != nullptr ? absl::OkStatus() : ValueError("'", name, "' is null");
}

}  // namespace rondel::c_api
