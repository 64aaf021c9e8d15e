#pragma once

#include <pthread.h>

#include <cstddef>
#include <optional>

namespace rondel {

// Starts a joinable thread that takes none of the host's signals, on the process's CPUs. Gives
// nothing if the system refuses. `name` has at most 15 characters.
std::optional<pthread_t> StartQuietThread(const char* name, size_t stack_bytes,
                                          void* (*function)(void*), void* argument);

}  // namespace rondel
