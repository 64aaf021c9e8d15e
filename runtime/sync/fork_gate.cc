#include "runtime/sync/fork_gate.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/sync/futex.h"

namespace rondel {

struct ForkHold::Thread {
  int holds = 0;
  std::atomic<int>* counter = nullptr;
  const Bequest* bequests = nullptr;
};

namespace {

using Thread = ForkHold::Thread;

// Of the threads that hold the gate. There are many, so that callers seldom share a cache line.
struct alignas(128) Counter {
  std::atomic<int> threads = 0;
};

struct OpenWindow {
  const Thread* thread;
  const Bequest* bequests;
};

constinit thread_local Thread this_thread;
constinit std::array<Counter, 64> counters;
constinit std::atomic<uint32_t> next_counter = 0;
constinit std::atomic<uint32_t> is_closed = 0;
constinit std::atomic<uint32_t> generation = 1;
// Held by the thread that is forking.
constinit std::mutex fork_mutex;

// Those with bequests, oldest first. Only a thread that holds the gate touches them.
constinit std::mutex windows_mutex;
std::vector<OpenWindow>& OpenWindows() {
  static auto* const windows = [] {
    // Room for so many that a call seldom has to allocate.
    auto* made = new std::vector<OpenWindow>;
    made->reserve(256);
    return made;
  }();
  return *windows;
}

void Enter(Thread& thread) {
  if (thread.counter == nullptr) {
    thread.counter = &counters[next_counter++ % counters.size()].threads;
  }
  for (++*thread.counter; is_closed != 0; ++*thread.counter) {
    --*thread.counter;
    FutexWait(is_closed, 1);
  }
}

void Leave(Thread& thread) { thread.counter->fetch_sub(1, std::memory_order_release); }

void Open() {
  is_closed = 0;
  FutexWake(is_closed);
}

bool EmptiesWithin(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (const Counter& counter : counters) {
    while (counter.threads != 0) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
  return true;
}

void BeforeFork() {
  if (this_thread.holds > 0) Leave(this_thread);
  fork_mutex.lock();
  // A thread inside may need one that the closed gate keeps out, so it opens now and then.
  for (std::chrono::milliseconds patience(100);; patience *= 2) {
    is_closed = 1;
    if (EmptiesWithin(patience)) return;
    Open();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void AfterFork() {
  Open();
  fork_mutex.unlock();
  if (this_thread.holds > 0) Enter(this_thread);
}

void InChild() {
  ++generation;
  for (Counter& counter : counters) counter.threads = 0;
  // The lost threads' stacks stay as they were until the child starts a thread of its own.
  std::vector<OpenWindow>& windows = OpenWindows();
  const auto is_lost = [](const OpenWindow& window) { return window.thread != &this_thread; };
  for (auto window = windows.rbegin(); window != windows.rend(); ++window) {
    if (is_lost(*window)) window->bequests->CarryOutAll();
  }
  std::erase_if(windows, is_lost);
  AfterFork();
}

[[maybe_unused]] const auto& made_at_load = OpenWindows();
[[maybe_unused]] const int fork_handlers = pthread_atfork(BeforeFork, AfterFork, InChild);

}  // namespace

ForkHold::ForkHold() : thread_(this_thread) {
  if (thread_.holds == 0) Enter(thread_);
  ++thread_.holds;
}

ForkHold::~ForkHold() {
  if (--thread_.holds == 0) Leave(thread_);
}

Bequest::Bequest(void (*carry_out)(const Bequest&))
    : carry_out_(carry_out), thread_(this_thread), outer_(std::exchange(thread_.bequests, this)) {}

Bequest::~Bequest() { thread_.bequests = outer_; }

void Bequest::CarryOutAll() const {
  for (const Bequest* bequest = this; bequest != nullptr; bequest = bequest->outer_) {
    bequest->carry_out_(*bequest);
  }
}

ForkWindow::ForkWindow()
    : thread_(this_thread), holds_(thread_.holds), bequests_(thread_.bequests) {
  if (holds_ == 0) return;
  if (bequests_ != nullptr) {
    const std::lock_guard lock(windows_mutex);
    OpenWindows().push_back({&thread_, bequests_});
  }
  thread_.holds = 0;
  thread_.bequests = nullptr;
  Leave(thread_);
}

ForkWindow::~ForkWindow() {
  if (holds_ == 0) return;
  Enter(thread_);
  thread_.holds = holds_;
  thread_.bequests = bequests_;
  if (bequests_ == nullptr) return;
  const std::lock_guard lock(windows_mutex);
  OpenWindows().erase(std::ranges::find(OpenWindows(), bequests_, &OpenWindow::bequests));
}

void LetForkPass() {
  if (is_closed.load(std::memory_order_relaxed) == 0) return;
  const ForkWindow window;
}

uint32_t ForkGeneration() { return generation.load(std::memory_order_relaxed); }

}  // namespace rondel
