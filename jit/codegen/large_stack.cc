#include "jit/codegen/large_stack.h"

#include <cfenv>
#include <exception>
#include <new>
#include <optional>
#include <vector>

#include "jit/codegen/codegen.h"
#include "runtime/cpu/quiet_thread.h"

namespace rondel {
namespace codegen {
namespace {

constexpr size_t kStackBytes = size_t{64} << 20;

thread_local bool on_large_stack = false;

struct Task {
  void Run() {
    try {
      work();
    } catch (...) {
      thrown = std::current_exception();
    }
  }

  absl::FunctionRef<void()> work;
  std::exception_ptr thrown = nullptr;
  std::optional<pthread_t> thread = std::nullopt;
};

void* ThreadMain(void* task) {
  on_large_stack = true;
  // Constants are folded with the host's arithmetic, whose mode a thread inherits.
  std::fesetenv(FE_DFL_ENV);
  static_cast<Task*>(task)->Run();
  return nullptr;
}

}  // namespace

void RunOnLargeStacks(int threads, absl::FunctionRef<void()> work) {
  std::vector<Task> tasks(threads, Task{work});
  bool ran = on_large_stack;
  for (int i = on_large_stack ? 1 : 0; i < threads; ++i) {
    tasks[i].thread = StartQuietThread("rondel-compile", kStackBytes, ThreadMain, &tasks[i]);
    ran |= tasks[i].thread.has_value();
  }
  if (on_large_stack) tasks[0].Run();
  for (const Task& task : tasks) {
    if (task.thread) pthread_join(*task.thread, nullptr);
  }
  if (!ran) throw std::bad_alloc();
  for (const Task& task : tasks) {
    if (task.thrown) std::rethrow_exception(task.thrown);
  }
}

}  // namespace codegen

void RunOnLargeStack(absl::FunctionRef<void()> work) { codegen::RunOnLargeStacks(1, work); }

}  // namespace rondel
