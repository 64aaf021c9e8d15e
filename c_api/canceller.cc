// rondel.h: cancelling.
#include "c_api/canceller.h"

#include <ctime>
#include <memory>

#include "c_api/boundary.h"
#include "runtime/sync/fork_gate.h"

namespace rondel::c_api {
namespace {

// Soon enough for a person, and seldom enough for a poll that has to take a lock.
constexpr int64_t kPollInterval = 20'000'000;

int64_t Now(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

absl::Status CancellerWatch::operator()() {
  const auto cancelled = [] { return CancelledError("the call was cancelled"); };
  if (canceller_->is_cancelled.load()) return cancelled();
  const int64_t deadline = canceller_->deadline.load();
  if (deadline != Canceller::kNever && Now(CLOCK_MONOTONIC) >= deadline) {
    return DeadlineError("the call's deadline passed");
  }
  if (canceller_->poll == nullptr) return absl::OkStatus();
  const int64_t now = Now(CLOCK_MONOTONIC_COARSE);
  if (now < next_poll_) return absl::OkStatus();
  if (next_poll_ != 0) {
    const ForkWindow window;
    if (canceller_->poll(canceller_->context) != 0) return cancelled();
  }
  next_poll_ = now + kPollInterval;
  return absl::OkStatus();
}

extern "C" {

RD_API rd_canceller rd_canceller_create(rd_poll_function poll, void* context, rd_error* error) {
  rd_canceller handle = 0;
  Report(error, [&] {
    handle = AddObject(std::make_shared<Canceller>(poll, context));
    return absl::OkStatus();
  });
  return handle;
}

RD_API rd_code rd_canceller_cancel(rd_canceller canceller, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto opened, Pin<Canceller>(canceller));
    opened->is_cancelled.store(true);
    return absl::OkStatus();
  });
}

RD_API rd_code rd_canceller_reset(rd_canceller canceller, int64_t nanoseconds, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto opened, Pin<Canceller>(canceller));
    int64_t deadline = 0;
    const bool never =
        nanoseconds < 0 || __builtin_add_overflow(Now(CLOCK_MONOTONIC), nanoseconds, &deadline);
    opened->deadline.store(never ? Canceller::kNever : deadline);
    opened->is_cancelled.store(false);
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace rondel::c_api
