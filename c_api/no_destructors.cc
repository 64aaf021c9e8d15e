// Other threads may still be inside the library while the process exits, so none of its statics,
// LLVM's included, may be destroyed. The library's own code binds to this hidden definition, and
// so registers nothing to run at exit.

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] int __cxa_atexit(void (*)(void*), void*, void*) noexcept {
  return 0;
}
