#include "runtime/cpu/thread_pool.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <list>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace rondel {
namespace {

using ::testing::ElementsAre;

constexpr int kThreads = 4;

// Launches whose tiles are closures. A tile that returns a check reports its own number.
class Launches {
 public:
  using Tile = std::function<int32_t(int64_t tile, int thread)>;

  Launches& Add(int64_t tiles, int64_t tiles_per_claim, Tile tile) {
    Arguments& arguments = arguments_.emplace_back(std::move(tile), scratch_);
    arguments.self = &arguments;
    launches_.push_back({Kernel, &arguments.self, nullptr, tiles, tiles_per_claim});
    return *this;
  }

  std::optional<LaunchFailure> Run(int max_threads = kThreads) {
    return RunLaunches(launches_, scratch_, kMinScratchBytes, max_threads);
  }

 private:
  struct Arguments {
    Tile tile;
    std::byte* scratch;
    void* self;
  };

  static int32_t Kernel(void* const* buffers, const int64_t*, int64_t begin, int64_t end,
                        void* scratch) {
    const auto& arguments = *static_cast<const Arguments*>(buffers[0]);
    const int thread = (static_cast<std::byte*>(scratch) - arguments.scratch) / kMinScratchBytes;
    for (int64_t tile = begin; tile < end; ++tile) {
      if (const int32_t check = arguments.tile(tile, thread)) {
        std::memcpy(scratch, &tile, sizeof(tile));
        return check;
      }
    }
    return 0;
  }

  alignas(64) std::byte scratch_[kThreads * kMinScratchBytes];
  std::list<Arguments> arguments_;
  std::vector<Launch> launches_;
};

void Await(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::yield();
}

// Every thread takes a tile and waits there for the others, so this ends only if all take part.
void OnEveryThread(const std::function<void(int thread)>& action) {
  std::atomic<int> arrived = 0;
  Launches()
      .Add(kThreads, 1,
           [&](int64_t, int thread) {
             action(thread);
             ++arrived;
             Await([&] { return arrived == kThreads; });
             return 0;
           })
      .Run();
}

// Runs a random list of launches. Returns whether each tile ran once, after all earlier launches,
// on a permitted thread that had its scratch to itself.
bool RunsInOrder(uint64_t seed) {
  std::minstd_rand random(seed * 0x9e3779b97f4a7c15);
  const int max_threads = 1 + random() % kThreads;
  std::atomic<bool> is_right = true;
  std::atomic<int> finished = 0;
  std::array<std::atomic<int>, kThreads> users{};
  std::vector<int> runs;
  Launches launches;
  for (int count = random() % 8; count > 0; --count) {
    const int before = runs.size();
    const int tiles = random() % 40;
    runs.resize(before + tiles);
    launches.Add(tiles, random() % 12, [&, before](int64_t tile, int thread) {
      if (thread >= max_threads || users[thread]++ != 0 || finished < before) is_right = false;
      ++runs[before + tile];
      --users[thread];
      ++finished;
      return 0;
    });
  }
  return !launches.Run(max_threads) && is_right && std::ranges::count(runs, 1) == runs.size();
}

int ExitCodeOfChild(const std::function<int()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body());
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

bool IsAsleep(pid_t thread) {
  std::string id, name, state;
  std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat") >> id >> name >> state;
  return state == "S";
}

// Returns the ids of the threads, once all but the caller sleep.
std::vector<pid_t> LetWorkersFallAsleep() {
  std::vector<pid_t> ids(kThreads);
  OnEveryThread([&](int thread) { ids[thread] = syscall(SYS_gettid); });
  Await([&] { return std::all_of(ids.begin() + 1, ids.end(), IsAsleep); });
  return ids;
}

class ThreadPool : public ::testing::Test {
 protected:
  ThreadPool() { SetThreadCount(kThreads); }
};

TEST_F(ThreadPool, RunsEachTileOnceAndLaunchesInOrder) {
  for (int call = 0; call < 20000; ++call) ASSERT_TRUE(RunsInOrder(call)) << call;
}

TEST_F(ThreadPool, ServesManyCallersAtOnce) {
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> callers(4);
  for (int first = 0; first < 4; ++first) {
    callers[first] = std::jthread([&, first] {
      for (int call = first; call < 20000; call += 4) wrong += !RunsInOrder(call);
    });
  }
  callers.clear();
  EXPECT_EQ(wrong, 0);
}

TEST_F(ThreadPool, EachThreadStartsOnItsOwnShare) {
  LetWorkersFallAsleep();
  std::vector<int64_t> first(kThreads, -1);
  std::atomic<int> arrived = 0;
  Launches()
      .Add(100 * kThreads, 1,
           [&](int64_t tile, int thread) {
             if (first[thread] >= 0) return 0;
             first[thread] = tile;
             ++arrived;
             Await([&] { return arrived == kThreads; });
             return 0;
           })
      .Run();
  EXPECT_THAT(first, ElementsAre(0, 100, 200, 300));
}

TEST_F(ThreadPool, OthersStealTheShareOfAStuckThread) {
  constexpr int kTiles = 100;
  std::atomic<int> finished = 0;
  Launches()
      .Add(kTiles, 1,
           [&](int64_t tile, int) {
             if (tile == 0) Await([&] { return finished == kTiles - 1; });
             ++finished;
             return 0;
           })
      .Run();
  EXPECT_EQ(finished, kTiles);
}

TEST_F(ThreadPool, WorkersThatNeverRunStallNobody) {
#if __has_feature(thread_sanitizer)
  GTEST_SKIP() << "ThreadSanitizer holds back a signal to a thread that sleeps on a futex";
#endif
  static std::atomic<int> frozen;
  static std::atomic<bool> thawed;
  frozen = 0;
  thawed = false;
  std::vector<pthread_t> threads(kThreads);
  OnEveryThread([&](int thread) { threads[thread] = pthread_self(); });
  // Faults are the only signals that a worker takes.
  const auto previous = std::signal(SIGFPE, [](int) {
    ++frozen;
    while (!thawed) usleep(100);
    --frozen;
  });
  for (int worker = 1; worker < kThreads; ++worker) pthread_kill(threads[worker], SIGFPE);
  Await([] { return frozen == kThreads - 1; });
  for (int call = 0; call < 100; ++call) EXPECT_TRUE(RunsInOrder(call));
  thawed = true;
  for (int call = 0; call < 1000; ++call) EXPECT_TRUE(RunsInOrder(call));
  Await([] { return frozen == 0; });
  std::signal(SIGFPE, previous);
}

TEST_F(ThreadPool, ACallerRunsAloneWhenLaunchesAreSerialOrThePoolIsBusy) {
  std::atomic<int> by_caller = 0;
  const auto count = [&](std::thread::id caller) {
    return [&, caller](int64_t, int thread) {
      by_caller += thread == 0 && std::this_thread::get_id() == caller;
      return 0;
    };
  };
  Launches().Add(1000, 1000, count(std::this_thread::get_id())).Run();
  EXPECT_EQ(by_caller, 1000);
  OnEveryThread([&](int) { Launches().Add(1000, 1, count(std::this_thread::get_id())).Run(); });
  EXPECT_EQ(by_caller, 1000 + 1000 * kThreads);
}

TEST_F(ThreadPool, CoversMoreTilesThanThereCanBeClaims) {
  constexpr int64_t kTiles = (int64_t{1} << 62) + 3;
  alignas(64) int64_t counts[kThreads][8] = {};
  const KernelFunction add = [](void* const*, const int64_t*, int64_t begin, int64_t end,
                                void* scratch) {
    *static_cast<int64_t*>(scratch) += end - begin;
    return 0;
  };
  RunLaunches({{add, nullptr, nullptr, kTiles, 1}}, reinterpret_cast<std::byte*>(counts),
              sizeof(counts[0]), kThreads);
  EXPECT_EQ(counts[0][0] + counts[1][0] + counts[2][0] + counts[3][0], kTiles);
}

TEST_F(ThreadPool, ReportsTheLowestFailingTileEvenIfItFailsLast) {
  std::atomic<int> failed = 0;
  std::atomic<int> later = 0;
  const auto failure = Launches()
                           .Add(50, 1, [](int64_t, int) { return 0; })
                           .Add(100, 1,
                                [&](int64_t tile, int) {
                                  if (tile < 7) return 0;
                                  if (tile == 7) Await([&] { return failed == 92; });
                                  ++failed;
                                  return tile == 7 ? 2 : 3;
                                })
                           .Add(1, 1, [&](int64_t, int) { return later++; })
                           .Run();
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->launch, 1);
  EXPECT_EQ(failure->check, 2);
  EXPECT_EQ(failure->value, 7);
  EXPECT_EQ(later, 0);
}

TEST_F(ThreadPool, ASerialFailureEndsTheCallAndNotTheNext) {
  for (int max_threads : {1, kThreads}) {
    int32_t check = 5;
    std::atomic<int> later = 0;
    Launches launches;
    launches.Add(50, 1, [](int64_t, int) { return 0; })
        .Add(3, 3, [&](int64_t tile, int) { return tile == 2 ? check : 0; })
        .Add(50, 1, [&](int64_t, int) { return ++later, 0; });
    const auto failure = launches.Run(max_threads);
    ASSERT_TRUE(failure);
    EXPECT_THAT(*failure, ::testing::FieldsAre(1, 5, 2));
    EXPECT_EQ(later, 0);
    check = 0;
    EXPECT_FALSE(launches.Run(max_threads));
    EXPECT_EQ(later, 50);
  }
}

TEST_F(ThreadPool, NeitherUsesNorChangesTheHostsFloatMode) {
  // In a child, so that the workers start under the odd mode.
  const int code = ExitCodeOfChild([] {
    constexpr unsigned kOdd = _MM_MASK_MASK | _MM_ROUND_UP | _MM_FLUSH_ZERO_ON;
    _mm_setcsr(kOdd);
    std::atomic<int> right = 0;
    OnEveryThread([&](int) {
      volatile float smallest_normal = 0x1p-126f;
      right += smallest_normal / 2 == 0x1p-127f && 1 + smallest_normal == 1;
    });
    return _mm_getcsr() == kOdd ? right.load() : 0;
  });
  EXPECT_EQ(code, kThreads);
}

TEST_F(ThreadPool, OnlyWorkersBlockSignals) {
  std::vector<int> blocked(kThreads);
  OnEveryThread([&](int thread) {
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    for (int signal : {SIGINT, SIGTERM, SIGPROF}) blocked[thread] += sigismember(&mask, signal);
  });
  EXPECT_THAT(blocked, ElementsAre(0, 3, 3, 3));
}

TEST_F(ThreadPool, IdleWorkersSleepAndWakeAgain) {
  const std::vector<pid_t> ids = LetWorkersFallAsleep();
  EXPECT_EQ(LetWorkersFallAsleep(), ids);
}

TEST_F(ThreadPool, WorksInAChildForkedDuringACall) {
  std::atomic<int> inside = 0;
  std::atomic<bool> forked = false;
  const std::jthread caller([&] {
    OnEveryThread([&](int) {
      ++inside;
      Await([&] { return forked.load(); });
    });
  });
  Await([&] { return inside == kThreads; });
  const int code = ExitCodeOfChild([] {
    std::atomic<int> threads = 0;
    OnEveryThread([&](int) { ++threads; });
    return threads.load();
  });
  forked = true;
  EXPECT_EQ(code, kThreads);
}

TEST_F(ThreadPool, StartsNoMoreThreadsThanTheCountAllows) {
  const int code = ExitCodeOfChild([] {
    SetThreadCount(2);
    Launches().Add(100, 1, [](int64_t, int) { return 0; }).Run();
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  });
  EXPECT_EQ(code, 2);
}

TEST_F(ThreadPool, TheDefaultCountFitsTheAffinityMask) {
  SetThreadCount(kMaxThreadCount + 1);
  EXPECT_EQ(ThreadCount(), kMaxThreadCount);
  SetThreadCount(0);
  EXPECT_LE(ThreadCount(), std::thread::hardware_concurrency());
  const int code = ExitCodeOfChild([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    return ThreadCount();
  });
  EXPECT_EQ(code, 1);
}

}  // namespace
}  // namespace rondel
