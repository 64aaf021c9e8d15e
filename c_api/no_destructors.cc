// Other threads may still be inside the library while the process exits, so none of its statics,
// LLVM's included, may be destroyed. The library's own code binds to this hidden definition, and
// so registers nothing to run at exit.

[[gnu::visibility("hidden")]] int IgnoreDestructor(void (*)(void*), void*,
                                                   void*) asm("__cxa_atexit");

int IgnoreDestructor(void (* /*destructor*/)(void*), void* /*object*/, void* /*library*/) {
  return 0;
}
