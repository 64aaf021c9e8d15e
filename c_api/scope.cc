#include "c_api/scope.h"

#include <array>
#include <new>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "runtime/sync/fork_gate.h"

namespace rondel::c_api {

Scope::~Scope() {
  try {
    while (!frames_.empty()) AbortCapture();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the writes just stay pending.
  }
  for (const rd_handle handle : handles_) ReleaseUnlessKept(handle);
}

rd_handle Scope::Adopt(Object object) {
  if (keep_all_ && frames_.empty()) return AddHandle(std::move(object), Owner::kCaller);
  Own(0);
  return handles_.back() = AddHandle(std::move(object), keep_all_ ? Owner::kCaller : Owner::kScope);
}

void Scope::Own(rd_handle handle) {
  if (handles_.size() >= next_sweep_) ForgetSettledHandles();
  handles_.push_back(handle);
}

// A scope that lives long, and whose handles are released or kept one by one, must not grow.
void Scope::ForgetSettledHandles() {
  const bool in_capture = !frames_.empty();
  const auto first = handles_.begin() + (in_capture ? frames_.back().first_handle : 0);
  const auto settled = [&](rd_handle handle) {
    const Entry entry = Look(handle);
    return entry.object.index() == 0 || (!in_capture && entry.owner == Owner::kCaller);
  };
  handles_.erase(std::remove_if(first, handles_.end(), settled), handles_.end());
  next_sweep_ = 2 * handles_.size() + 1024;
}

rd_tensor Scope::AdoptResults(std::vector<Tensor> tensors) {
  results.clear();
  for (Tensor& tensor : tensors) results.push_back({Adopt(std::move(tensor)), {}});
  return results.empty() ? 0 : results.front().tensor;
}

absl::Status Scope::CheckInside(Capture capture) const {
  if (innermost_capture() == capture) return absl::OkStatus();
  static constexpr std::array kNames = {"", "jit", "compile", "cond", "while", "vmap", "kernel"};
  return JitError("the scope's innermost capture is not one of rd_",
                  kNames[static_cast<int>(capture)], "_begin");
}

absl::Status Scope::CheckRoomForCapture() const {
  // Reads pass through every enclosing capture, one stack frame each.
  constexpr size_t kMaxDepth = 256;
  if (frames_.size() < kMaxDepth) return absl::OkStatus();
  return JitError("captures nest deeper than the limit of ", kMaxDepth);
}

JitCall& Scope::BeginJit(const std::shared_ptr<JitFunction>& function,
                         absl::Span<const rd_tensor> handles, absl::Span<const Tensor> arguments) {
  auto tape =
      may_use_tapes() ? std::make_unique<TapeWriter>(function, handles, arguments) : nullptr;
  frames_.reserve(frames_.size() + 1);
  tracer.Push(std::make_unique<JitCall>(function->jit, tracer, arguments));
  OpenFrame(Capture::kJit);
  tape_writer = std::move(tape);
  return static_cast<JitCall&>(*tracer.recording());
}

Scope::Kept Scope::CloseFrame(absl::Span<const rd_handle> spared) {
  const size_t first = frames_.back().first_handle;
  frames_.pop_back();
  const absl::flat_hash_set<rd_handle> to_spare(spared.begin(), spared.end());
  Kept kept;
  size_t end = first;
  for (size_t i = first; i < handles_.size(); ++i) {
    const rd_handle handle = handles_[i];
    if (to_spare.contains(handle)) {
      handles_[end++] = handle;
      continue;
    }
    ReleaseUnlessKept(handle);
    Entry entry = Look(handle);
    if (auto* tensor = std::get_if<Tensor>(&entry.object)) {
      kept.handles.push_back(handle);
      kept.tensors.push_back(std::move(*tensor));
      handles_[end++] = handle;
    }
  }
  handles_.resize(end);
  if (keep_all_ && frames_.empty()) handles_.clear();
  return kept;
}

void Scope::CloseRegion() {
  const size_t first = frames_.back().first_handle;
  CloseFrame({});
  handles_.resize(std::min(first, handles_.size()));
}

void Scope::AbortCapture() {
  const Capture capture = innermost_capture();
  if (capture >= Capture::kCond) {
    CloseRegion();
  } else {
    CloseFrame({});
  }
  const std::unique_ptr<Recording> recording = tracer.Pop();
  if (capture == Capture::kJit) static_cast<JitCall&>(*recording).Abort();
}

rd_code OnTapeDespiteError(rd_scope scope, absl::FunctionRef<absl::Status(Scope&)> work) noexcept {
  return Report(nullptr, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto opened, Get<std::shared_ptr<Scope>>(scope));
    const std::lock_guard lock(opened->mutex);
    const IfLostToFork spoil([&] {
      opened->error = ClosedError("another thread was using the scope when the process forked");
      opened->mutex.unlock();
    });
    opened->error.Update(Catching([&] { return work(*opened); }));
    return opened->error;
  });
}

rd_code OnTape(rd_scope scope, absl::FunctionRef<absl::Status(Scope&)> work) noexcept {
  return OnTapeDespiteError(
      scope, [&](Scope& opened) { return opened.error.ok() ? work(opened) : opened.error; });
}

rd_code InScopeDespiteError(rd_scope scope, absl::FunctionRef<absl::Status(Scope&)> work) noexcept {
  return OnTapeDespiteError(scope, [&](Scope& opened) {
    opened.error.Update(opened.CatchUp());
    opened.tape_writer = nullptr;
    return work(opened);
  });
}

rd_code InScope(rd_scope scope, absl::FunctionRef<absl::Status(Scope&)> work) noexcept {
  return InScopeDespiteError(
      scope, [&](Scope& opened) { return opened.error.ok() ? work(opened) : opened.error; });
}

}  // namespace rondel::c_api
