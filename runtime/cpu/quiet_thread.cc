#include "runtime/cpu/quiet_thread.h"

#include <csignal>

#include "runtime/cpu/cpu_limits.h"

namespace rondel {

std::optional<pthread_t> StartQuietThread(const char* name, size_t stack_bytes,
                                          void* (*function)(void*), void* argument) {
  // A thread inherits its mask, so it has no moment in which a signal could reach it. Faults stay
  // open: blocked, they would kill the process before its crash handler ran.
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);

  pthread_t thread;
  const auto start = [&](const std::optional<CpuMask>& cpus) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    if (cpus) pthread_attr_setaffinity_np(&attributes, sizeof(*cpus), cpus->data());
    const int error = pthread_create(&thread, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    return error == 0;
  };
  // A caller that is pinned to one CPU must not pass that on. A sandbox may forbid the choice.
  const bool has_started = start(ProcessAffinity()) || start(std::nullopt);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);

  if (!has_started) return std::nullopt;
  pthread_setname_np(thread, name);
  return thread;
}

}  // namespace rondel
