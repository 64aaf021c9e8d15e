#include "runtime/cpu/quiet_thread.h"

#include <csignal>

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

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, function, argument);
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);

  if (error != 0) return std::nullopt;
  pthread_setname_np(thread, name);
  return thread;
}

}  // namespace rondel
