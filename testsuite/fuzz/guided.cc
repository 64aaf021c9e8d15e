// The entry point that libFuzzer calls.
#include <cstddef>
#include <cstdint>

#include "testsuite/fuzz/fuzzer.h"

extern "C" [[gnu::visibility("default")]] int LLVMFuzzerTestOneInput(const uint8_t* data,
                                                                     size_t size) {
  rondel::fuzz::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
