#include "runtime/dispatch.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_replace.h"
#include "runtime/arena.h"
#include "runtime/counters.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

// A few microseconds of work: less is not worth another thread's attention.
constexpr int64_t kCostPerClaim = int64_t{1} << 17;
constexpr int64_t kBytesPerCopyTile = int64_t{1} << 17;

int32_t CopyKernel(void* const* buffers, const int64_t* scalars, int64_t begin, int64_t end,
                   void* /*scratch*/) {
  const int64_t first = begin * kBytesPerCopyTile;
  std::memcpy(static_cast<std::byte*>(buffers[1]) + first,
              static_cast<const std::byte*>(buffers[0]) + first,
              std::min(end * kBytesPerCopyTile, scalars[0]) - first);
  return 0;
}

int64_t CopyTiles(const Launch& copy) {
  return (copy.scalars[0] + kBytesPerCopyTile - 1) / kBytesPerCopyTile;
}

}  // namespace

Dispatch::Dispatch(absl::Span<const Step> steps, const MappedCode& code) : steps_(steps) {
  for (const Step& step : steps) {
    pointers_.resize(pointers_.size() + step.buffers.size());
    scalars_.resize(scalars_.size() + step.work.scalars.size());
  }
  void* const* pointers = pointers_.data();
  const int64_t* scalars = scalars_.data();
  for (const Step& step : steps) {
    const bool copies = step.kernel == Step::kCopy;
    launches_.push_back({copies ? CopyKernel : code.function(step.kernel), pointers, scalars});
    pointers += step.buffers.size();
    scalars += step.work.scalars.size();
    kernels_ += copies ? 0 : 1;
  }
}

absl::Status Dispatch::Size(absl::Span<const Binding> symbols) {
  int64_t scratch = kMinScratchBytes;
  Dim ops = 0;
  Dim bytes_moved = 0;
  any_parallel_ = false;
  auto scalar = scalars_.begin();
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Workload& work = steps_[i].work;
    Launch& launch = launches_[i];
    for (const Dim& dim : work.scalars) *scalar++ = Evaluate(dim, symbols);
    if (steps_[i].kernel == Step::kCopy) {
      launch.tiles = CopyTiles(launch);
    } else {
      launch.tiles = Evaluate(work.tiles, symbols);
      const int64_t cost = Evaluate(work.tile_cost, symbols);
      launch.tiles_per_claim = std::max<int64_t>(cost > 0 ? kCostPerClaim / cost : launch.tiles, 1);
    }
    any_parallel_ = any_parallel_ || launch.tiles > launch.tiles_per_claim;
    if (launch.tiles > 0) scratch = std::max(scratch, Evaluate(work.scratch_bytes, symbols));
    ops = ops + Evaluate(work.ops, symbols);
    bytes_moved = bytes_moved + Evaluate(steps_[i].bytes_moved, symbols);
  }
  ops_ = ops.constant();
  bytes_moved_ = bytes_moved.constant();
  RD_ASSIGN_OR_RETURN(scratch_per_thread_, AlignedSize(scratch));
  return absl::OkStatus();
}

Dispatch::Failure Dispatch::Run(absl::FunctionRef<void*(Location)> address_of) {
  const int threads = any_parallel_ ? ThreadCount() : 1;
  const int64_t scratch_bytes = (Dim(scratch_per_thread_) * threads).constant();
  if (scratch_ == nullptr || scratch_->size() < scratch_bytes) {
    absl::StatusOr<BufferRef> scratch = Buffer::Allocate(scratch_bytes);
    if (!scratch.ok()) return {scratch.status()};
    scratch_ = *std::move(scratch);
  }
  auto pointer = pointers_.begin();
  for (size_t i = 0; i < steps_.size(); ++i) {
    for (const Location location : steps_[i].buffers) *pointer++ = address_of(location);
    if (steps_[i].kernel != Step::kCopy) continue;
    Launch& copy = launches_[i];
    copy.tiles = copy.buffers[0] == copy.buffers[1] ? 0 : CopyTiles(copy);
    if (copy.tiles > 0 && steps_[i].is_fallback) Count(Counter::kFallbackCopies);
  }
  Count(Counter::kKernels, kernels_);
  Count(Counter::kOps, ops_);
  Count(Counter::kBytesMoved, bytes_moved_);

  const std::optional<LaunchFailure> failure =
      RunLaunches(launches_, scratch_->data(), scratch_per_thread_, threads);
  if (!failure) return {};
  const std::string& message = steps_[failure->launch].work.checks[failure->check - 1];
  return {IndexError(absl::StrReplaceAll(message, {{"{}", absl::StrCat(failure->value)}})),
          failure->launch};
}

}  // namespace rondel
