#include "runtime/dispatch.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "runtime/arena.h"
#include "runtime/counters.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

// A few microseconds of work: less is not worth another thread's attention.
constexpr int64_t kCostPerClaim = int64_t{1} << 17;
// A millisecond or so of work.
constexpr double kClaimsPerPause = 512;
constexpr int64_t kBytesPerCopyTile = int64_t{1} << 17;

// Taking a claim waits for the thread's stores to reach memory, so a long step has longer claims.
int64_t TilesPerClaim(int64_t tiles, int64_t cost) {
  constexpr int64_t kMostGrowth = 8;
  constexpr int64_t kEnoughClaimsPerThread = 32;
  if (cost <= 0) return std::max<int64_t>(tiles, 1);
  const int64_t least = std::max<int64_t>(kCostPerClaim / cost, 1);
  if (tiles / kEnoughClaimsPerThread <= least) return least;
  const int64_t fair = tiles / (kEnoughClaimsPerThread * ThreadCount());
  return std::max(least, std::min(fair, kMostGrowth * kCostPerClaim / cost));
}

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

absl::Status Scratch::Need(int64_t bytes_per_thread, bool is_parallel) {
  RD_ASSIGN_OR_RETURN(bytes_per_thread_,
                      AlignedSize(std::max(bytes_per_thread_, bytes_per_thread)));
  is_parallel_ = is_parallel_ || is_parallel;
  threads_ = 0;
  return absl::OkStatus();
}

int64_t Scratch::BufferBytes(int threads) const {
  const int64_t bytes = (Dim(bytes_per_thread_) * threads).constant();
  return bytes > std::ssize(least_) ? bytes : 0;
}

absl::Status Scratch::Grow(int threads) {
  const int64_t bytes = BufferBytes(threads);
  if (bytes > (buffer_ != nullptr ? buffer_->size() : 0)) {
    Drop();
    RD_ASSIGN_OR_RETURN(buffer_, Buffer::Allocate(bytes));
  }
  threads_ = threads;
  return absl::OkStatus();
}

Dispatch::Dispatch(absl::Span<const Step> steps, Batch batch, const LoadedCode& code,
                   Scratch& scratch)
    : steps_(steps.subspan(batch.begin, batch.size())),
      first_step_(batch.begin),
      scratch_(scratch) {
  for (const Step& step : steps_) {
    locations_.insert(locations_.end(), step.buffers.begin(), step.buffers.end());
    scalars_.resize(scalars_.size() + step.work.scalars.size());
  }
  pauses_.reserve(steps_.size());
  pointers_.resize(locations_.size());
  void* const* pointers = pointers_.data();
  const int64_t* scalars = scalars_.data();
  for (const Step& step : steps_) {
    const bool copies = step.kernel == Step::kCopy;
    if (copies) copies_.push_back(static_cast<int>(launches_.size()));
    launches_.push_back({copies ? CopyKernel : code.OnCpu(step.kernel), pointers, scalars});
    pointers += step.buffers.size();
    scalars += step.work.scalars.size();
  }
}

absl::Status Dispatch::Size(absl::Span<const Binding> symbols) {
  int64_t scratch = kMinScratchBytes;
  any_parallel_ = false;
  pauses_.clear();
  double claims = 0;
  auto scalar = scalars_.begin();
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Workload& work = steps_[i].work;
    Launch& launch = launches_[i];
    for (const Dim& dim : work.scalars) *scalar++ = Evaluate(dim, symbols);
    int64_t cost = kCostPerClaim;
    if (steps_[i].kernel == Step::kCopy) {
      launch.tiles = CopyTiles(launch);
    } else {
      launch.tiles = Evaluate(work.tiles, symbols);
      cost = Evaluate(work.tile_cost, symbols);
      launch.tiles_per_claim = TilesPerClaim(launch.tiles, cost);
    }
    if (claims >= kClaimsPerPause) {
      pauses_.push_back(static_cast<int>(i));
      claims = 0;
    }
    claims += static_cast<double>(launch.tiles) * cost / kCostPerClaim;
    any_parallel_ = any_parallel_ || launch.tiles > launch.tiles_per_claim;
    if (launch.tiles > 0) scratch = std::max(scratch, Evaluate(work.scratch_bytes, symbols));
  }
  return scratch_.Need(scratch, any_parallel_);
}

absl::Status Dispatch::Submit(Progress& progress) {
  void** pointer = pointers_.data();
  for (const Location location : locations_) *pointer++ = progress.frame[location];
  for (const int i : copies_) {
    Launch& copy = launches_[i];
    copy.tiles = copy.buffers[0] == copy.buffers[1] ? 0 : CopyTiles(copy);
    if (copy.tiles > 0 && steps_[i].is_fallback) Count(Counter::kFallbackCopies);
  }

  int begin = 0;
  for (const int pause : pauses_) {
    if (progress.call.stop == nullptr || first_step_ + pause > progress.first_change) break;
    RD_RETURN_IF_ERROR(RunBetween(std::exchange(begin, pause), pause, progress));
    RD_RETURN_IF_ERROR((*progress.call.stop)());
  }
  return RunBetween(begin, static_cast<int>(launches_.size()), progress);
}

absl::Status Dispatch::RunBetween(int begin, int end, Progress& progress) {
  progress.last_step = first_step_ + end - 1;
  const std::optional<LaunchFailure> failure =
      RunLaunches({launches_.data() + begin, static_cast<size_t>(end - begin)}, scratch_.data(),
                  scratch_.bytes_per_thread(), any_parallel_ ? scratch_.threads() : 1);
  if (!failure) return absl::OkStatus();
  progress.last_step = first_step_ + begin + failure->launch;
  return CheckFailure(steps_[begin + failure->launch], failure->check, failure->value);
}

}  // namespace rondel
