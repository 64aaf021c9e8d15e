// Has libFuzzer use Mutate, and sometimes its own mutations.
#include "testsuite/fuzz/mutator.h"

#include <cstddef>
#include <cstdint>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

extern "C" [[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                                                         size_t room,
                                                                         unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 3 == 0) return LLVMFuzzerMutate(data, size, room);
  char* const bytes = reinterpret_cast<char*>(data);
  return rondel::fuzz::Mutate({bytes, size}, random).copy(bytes, room);
}
