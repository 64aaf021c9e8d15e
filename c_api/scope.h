#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c_api/boundary.h"
#include "c_api/handle_table.h"
#include "c_api/tape_follower.h"
#include "jit/trace/jit_call.h"
#include "jit/trace/tracer.h"

namespace rondel::c_api {

// What an rd_scope stands for: a tracer, the handles made in it, and its first error.
class Scope : public BasicScope {
 public:
  enum class Capture : uint8_t { kNone, kJit, kCompile, kCond, kWhile, kVmap, kKernel };

  struct Result {
    rd_tensor tensor;
    std::string name;
  };

  struct Kept {
    std::vector<rd_tensor> handles;
    std::vector<Tensor> tensors;
  };

  explicit Scope(bool keep_all) : keep_all_(keep_all) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  // Gives a tensor or a bound dim a handle.
  rd_handle Adopt(Object object);
  // Takes on a handle that exists already.
  void Own(rd_handle handle);
  // Replaces `results`, and returns the first or zero.
  rd_tensor AdoptResults(std::vector<Tensor> tensors);

  Capture innermost_capture() const {
    return frames_.empty() ? Capture::kNone : frames_.back().capture;
  }
  absl::Status CheckInside(Capture capture) const;
  absl::Status CheckRoomForCapture() const;
  JitCall& BeginJit(const std::shared_ptr<JitFunction>& function,
                    absl::Span<const rd_tensor> handles, absl::Span<const Tensor> arguments);
  // Notes that the tracer has begun a capture.
  void OpenFrame(Capture capture) { frames_.push_back({capture, handles_.size()}); }
  // Releases the handles made since then, but for the `spared` and the kept.
  Kept CloseFrame(absl::Span<const rd_handle> spared);
  // The same for a region, whose kept tensors are nothing to the captures around it.
  void CloseRegion();
  void AbortCapture();

  // A language that counts references releases handles all the time, and has guards instead.
  bool may_use_tapes() const { return !keep_all_ && frames_.empty(); }
  // Records the ops that have been put off, if any.
  absl::Status CatchUp() {
    return follower.is_active() ? follower.CatchUp(*this) : absl::OkStatus();
  }

  Tracer tracer;
  std::vector<Result> results;
  TapeFollower follower;
  // Null unless the open capture is a jitted call that has done nothing but apply ops.
  std::unique_ptr<TapeWriter> tape_writer;

 private:
  struct Frame {
    Capture capture;
    size_t first_handle;
  };

  void ForgetSettledHandles();

  const bool keep_all_;
  std::vector<rd_handle> handles_;
  size_t next_sweep_ = 0;
  std::vector<Frame> frames_;
};

// Does the work unless the scope holds an error, and leaves a failure there.
rd_code InScope(rd_scope scope, absl::FunctionRef<absl::Status(Scope&)> work) noexcept;
// As InScope, but does the work even if the scope holds an error. That error stays, and its code is
// returned.
rd_code InScopeDespiteError(rd_scope scope, absl::FunctionRef<absl::Status(Scope&)> work) noexcept;

// Those two first take a jitted call off its tape. These are for work that a tape allows for.
rd_code OnTape(rd_scope scope, absl::FunctionRef<absl::Status(Scope&)> work) noexcept;
rd_code OnTapeDespiteError(rd_scope scope, absl::FunctionRef<absl::Status(Scope&)> work) noexcept;

// As InScope, for functions that return a value, or zero on an error.
template <typename T, auto kEnter = InScope, typename Work>
T ValueInScope(rd_scope scope, const Work& work) noexcept {
  return ValueInBasicScope<T, kEnter>(scope, work);
}

}  // namespace rondel::c_api
