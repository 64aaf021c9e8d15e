// A loaded program among a process's threads, forks and exit, in both libraries.
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <functional>
#include <thread>

#include "c_api/saved/sample.h"
#include "c_api/test_support.h"

namespace rondel::c_api {
namespace {

// Runs after the libraries' own handlers would, as the threads go on.
std::atomic<bool> lingers = false;
void Linger(int /*status*/, void* /*unused*/) {
  if (lingers) usleep(30'000);
}
[[gnu::section(".preinit_array"), gnu::used]] void (*register_first)() = [] {
  on_exit(Linger, nullptr);
};

bool Works(const Sample& sample) { return sample.Run({0}).log[1] == 12; }

// A child that hangs ends by a signal.
int StatusOfChild(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

// A call that keeps its turn for as long as this lives.
class EndlessCall {
 public:
  explicit EndlessCall(const Sample& sample)
      : thread_(
            [&] { EXPECT_EQ(sample.Run({0}, 1e30, canceller_).error.code, RD_ERROR_CANCELLED); }) {
    has_polled_.wait(false);
  }
  ~EndlessCall() {
    rd_canceller_cancel(canceller_, nullptr);
    thread_.join();
    rd_release(canceller_);
  }

 private:
  static int64_t Poll(void* self) {
    static_cast<EndlessCall*>(self)->has_polled_ = true;
    static_cast<EndlessCall*>(self)->has_polled_.notify_all();
    return 0;
  }

  std::atomic<bool> has_polled_ = false;
  const rd_canceller canceller_ = rd_canceller_create(Poll, this, nullptr);
  std::thread thread_;
};

TEST(ProcessTest, ADeadlineEndsAWaitForRoomOrForATurn) {
  for (const int64_t limit : {0, 1}) {
    const Sample sample("both", {.max_concurrency = limit});
    const rd_canceller deadline = rd_canceller_create(nullptr, nullptr, nullptr);
    {
      const EndlessCall endless(sample);
      rd_canceller_reset(deadline, 5'000'000, nullptr);
      EXPECT_EQ(sample.Run({0}, 2, deadline).error.code, RD_ERROR_DEADLINE);
    }
    EXPECT_TRUE(Works(sample));
    rd_release(deadline);
  }
}

TEST(ProcessTest, AChildGetsTheRoomAndTheTurnOfACallThatItLacks) {
  const Sample sample("both", {.max_concurrency = 1});
  std::jthread waiter;
  const EndlessCall endless(sample);
  waiter = std::jthread([&] { EXPECT_TRUE(Works(sample)); });
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(StatusOfChild([&] { return Works(sample) && Works(sample); }), 0);
  }
}

TEST(ProcessTest, AChildWorksWhateverOtherThreadsWereDoing) {
  const Sample sample("both");
  const std::jthread caller([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(Works(sample));
  });
  const std::jthread loader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(Works(Sample("both")));
  });
  for (int i = 0; i < 40; ++i) {
    ASSERT_EQ(StatusOfChild([&] { return Works(sample) && Works(Sample("both")); }), 0);
  }
}

// With the compiler, a file that has no code for this CPU is compiled as it loads.
TEST(ProcessTest, ExitsDuringLoadsAndCalls) {
  for (int round = 0; round < 8; ++round) {
    const int status = StatusOfChild([&]() -> bool {
      const rd_scope scope = rd_scope_create(0);
      for (const char* name : {"both", "only_gpu"}) {
        std::thread([=] {
          for (;;) {
            const Sample sample(name);
            sample.Run({0});
            rd_program_code(scope, sample.program, nullptr);
            rd_scope_take_error(scope, nullptr);
          }
        }).detach();
      }
      usleep(3000 * round);
      lingers = true;
      std::exit(0);
    });
    ASSERT_EQ(status, 0);
  }
}

TEST(ProcessTest, AMillionCallsLeaveNothing) {
  const Sample sample("both");
  const auto call = [&](int count) {
    int failures = 0;
    for (int i = 0; i < count; ++i) failures += sample.Run({i % 7}).error.code != RD_OK ? 1 : 0;
    return failures;
  };
  call(7);
  const int64_t handles = HandlesLive();
  const int bytes = mallinfo().uordblks;
  EXPECT_EQ(call(1'000'000), 1'000'000 / 7);
  EXPECT_LE(mallinfo().uordblks, bytes + 4096);
  EXPECT_EQ(HandlesLive(), handles);
}

}  // namespace
}  // namespace rondel::c_api
