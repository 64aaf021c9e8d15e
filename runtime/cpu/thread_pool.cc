#include "runtime/cpu/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "runtime/cpu/cpu_limits.h"
#include "runtime/cpu/doorbell.h"
#include "runtime/cpu/float_mode.h"
#include "runtime/cpu/quiet_thread.h"
#include "runtime/cpu/share.h"

namespace rondel {
namespace {

constexpr size_t kWorkerStackBytes = size_t{1} << 20;
// Two cache lines, since they are fetched in pairs.
constexpr size_t kApart = 128;

bool IsSerial(const Launch& launch) {
  return launch.tiles <= std::max<int64_t>(launch.tiles_per_claim, 1);
}

// Where part `part` starts when `total` things are split evenly.
int64_t StartOfPart(int64_t total, int64_t parts, int64_t part) {
  return total / parts * part + std::min(part, total % parts);
}

std::optional<LaunchFailure> RunTiles(const Launch& launch, int position, int64_t begin,
                                      int64_t end, std::byte* scratch) {
  if (begin >= end) return std::nullopt;
  const int32_t check = launch.function(launch.buffers, launch.scalars, begin, end, scratch);
  if (check == 0) return std::nullopt;
  LaunchFailure failure{.launch = position, .check = check};
  std::memcpy(&failure.value, scratch, sizeof(failure.value));
  return failure;
}

struct Call {
  absl::Span<const Launch> launches;
  std::byte* scratch = nullptr;
  size_t scratch_bytes_per_thread = 0;
  int threads = 0;
};

// Serves one call at a time. The caller is thread 0. A launch is cut into claims of adjacent tiles,
// and cannot end while a thread holds one; only such a thread looks at the call. So the call
// returns without waiting for workers that took nothing.
class Pool {
 public:
  bool TryAcquire() {
    return !busy_.load(std::memory_order_relaxed) &&
           !busy_.exchange(true, std::memory_order_acquire);
  }

  // Runs the launches from `first` on, and releases the pool.
  std::optional<LaunchFailure> Run(const Call& call, int first) {
    StartWorkers(call.threads - 1);
    call_ = call;
    call_.threads = std::min(call.threads, workers_ + 1);
    done_.store(false, std::memory_order_relaxed);
    Advance(0, first);
    for (Notice seen = notice_; !done_;) {
      Work(0);
      doorbells_[0].WaitUntil([&] { return done_ || IsInvited(0, seen); });
    }
    const std::optional<LaunchFailure> failure = std::exchange(failure_, std::nullopt);
    busy_.store(false, std::memory_order_release);
    return failure;
  }

  // The child of a fork has none of the threads, not even a caller that held the pool.
  void ForgetThreads() {
    for (int thread = 0; thread <= workers_; ++thread) {
      shares_[thread].Fill(0, 0, 0);
      doorbells_[thread].Reset();
    }
    workers_ = 0;
    failure_.reset();
    failure_lock_.clear();
    busy_ = false;
  }

 private:
  // Tells the threads that have a share to look. Nothing but speed depends on their seeing it.
  struct alignas(8) Notice {
    uint32_t serial = 0;
    int32_t shares = 0;
  };

  static void* WorkerMain(void* number);

  bool IsInvited(int thread, Notice& seen) const {
    const Notice notice = notice_;
    return std::exchange(seen, notice).serial != notice.serial && thread < notice.shares;
  }

  // If the system refuses a thread, the pool does with fewer.
  void StartWorkers(int count) {
    while (workers_ < count) {
      void* number = reinterpret_cast<void*>(static_cast<intptr_t>(workers_ + 1));
      const auto worker = StartQuietThread("rondel-worker", kWorkerStackBytes, WorkerMain, number);
      if (!worker) return;
      pthread_detach(*worker);
      ++workers_;
    }
  }

  std::byte* ScratchOf(int thread) const {
    return call_.scratch + thread * call_.scratch_bytes_per_thread;
  }

  // With no launch open, runs serial launches from `position` on, then opens the next launch or
  // ends the call.
  void Advance(int thread, int position) {
    for (; !failure_ && position < call_.launches.size(); ++position) {
      const Launch& launch = call_.launches[position];
      if (!IsSerial(launch)) return Open(position);
      failure_ = RunTiles(launch, position, 0, launch.tiles, ScratchOf(thread));
    }
    done_ = true;
    doorbells_[0].Ring();
  }

  void Open(int position) {
    const Launch& launch = call_.launches[position];
    const int threads = call_.threads;
    const int64_t wanted = (launch.tiles - 1) / std::max<int64_t>(launch.tiles_per_claim, 1) + 1;
    const int shares = static_cast<int>(std::min<int64_t>(wanted, threads));
    // As many claims in each share, if there are tiles enough.
    const int64_t each = std::min<int64_t>((wanted - 1) / shares + 1, Share::kMaxClaims / shares);
    const int claims = static_cast<int>(std::min(each * shares, launch.tiles));
    open_ = {launch, position, claims};
    const Notice notice{++openings_, shares};
    share_count_.store(shares, std::memory_order_relaxed);
    unfinished_.store(claims, std::memory_order_relaxed);
    // Once the last share is filled the call may end at any moment, so only locals are read.
    for (int i = 0; i < shares; ++i) {
      shares_[i].Fill(StartOfPart(claims, shares, i), StartOfPart(claims, shares, i + 1), threads);
    }
    notice_ = notice;
    for (int i = 0; i < shares; ++i) doorbells_[i].Ring();
  }

  // Runs claims until none is left, going on to the next launch whenever it finishes the last.
  void Work(int thread) {
    while (true) {
      int finished = Drain(thread, thread);
      const int shares = share_count_.load(std::memory_order_relaxed);
      for (int i = 1; i <= shares; ++i) finished += Drain(thread, (thread + i) % shares);
      if (finished == 0 || unfinished_.fetch_sub(finished) != finished) return;
      Advance(thread, open_.position + 1);
    }
  }

  int Drain(int thread, int owner) {
    int finished = 0;
    while (const std::optional<int> claim = shares_[owner].Take(thread, thread == owner)) {
      const int64_t begin = StartOfPart(open_.launch.tiles, open_.claims, *claim);
      const int64_t end = StartOfPart(open_.launch.tiles, open_.claims, *claim + 1);
      const auto failure = RunTiles(open_.launch, open_.position, begin, end, ScratchOf(thread));
      if (failure) KeepIfLowest(*failure, *claim);
      ++finished;
    }
    return finished;
  }

  void KeepIfLowest(const LaunchFailure& failure, int claim) {
    while (failure_lock_.test_and_set(std::memory_order_acquire)) sched_yield();
    if (!failure_ || claim < failed_claim_) {
      failure_ = failure;
      failed_claim_ = claim;
    }
    failure_lock_.clear(std::memory_order_release);
  }

  struct OpenLaunch {
    Launch launch = {.tiles_per_claim = 0};  // All zeros, so that the pool takes no room on disk.
    int position = 0;
    int claims = 0;
  };

  alignas(kApart) std::atomic<bool> busy_ = false;
  int workers_ = 0;

  alignas(kApart) Call call_;
  OpenLaunch open_;
  std::atomic<int> share_count_ = 0;
  uint32_t openings_ = 0;

  alignas(kApart) std::atomic<int> unfinished_ = 0;  // Claims.
  std::atomic_flag failure_lock_;
  std::optional<LaunchFailure> failure_;
  int failed_claim_ = 0;

  // What waiting threads poll.
  alignas(kApart) std::atomic<Notice> notice_ = Notice{0, 0};
  std::atomic<bool> done_ = false;

  std::array<Share, kMaxThreadCount> shares_;
  std::array<Doorbell, kMaxThreadCount> doorbells_;
};

// Nothing here has a destructor, so workers may outlive `main`.
constinit Pool pool;
constinit std::atomic<int> chosen_count = 0;
constinit std::atomic<int> default_count = 0;  // Zero until someone asks.

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  pool.ForgetThreads();
  default_count = 0;
});

void* Pool::WorkerMain(void* number) {
  const int thread = static_cast<int>(reinterpret_cast<intptr_t>(number));
  const DefaultFloatMode mode;
  Notice seen;
  while (true) {
    pool.doorbells_[thread].WaitUntil([&] { return pool.IsInvited(thread, seen); });
    pool.Work(thread);
  }
}

}  // namespace

std::optional<LaunchFailure> RunLaunches(absl::Span<const Launch> launches, std::byte* scratch,
                                         size_t scratch_bytes_per_thread, int max_threads) {
  const DefaultFloatMode mode;
  const int threads = max_threads > 1 ? std::min(max_threads, ThreadCount()) : 1;
  for (int position = 0; position < launches.size(); ++position) {
    const Launch& launch = launches[position];
    if (threads > 1 && !IsSerial(launch) && pool.TryAcquire()) {
      return pool.Run({launches, scratch, scratch_bytes_per_thread, threads}, position);
    }
    if (auto failure = RunTiles(launch, position, 0, launch.tiles, scratch)) return failure;
  }
  return std::nullopt;
}

int ThreadCount() {
  if (const int chosen = chosen_count; chosen > 0) return chosen;
  int count = default_count;
  if (count == 0) default_count = count = std::min(UsableCpuCount(), kMaxThreadCount);
  return count;
}

void SetThreadCount(int count) {
  default_count = 0;
  chosen_count = std::clamp(count, 0, kMaxThreadCount);
}

}  // namespace rondel
