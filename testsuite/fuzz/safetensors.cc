// The bytes are a safetensors file, all of whose tensors are read.
#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "testsuite/fuzz/fuzzer.h"
#include "testsuite/fuzz/harness.h"

namespace rondel::fuzz {

void Fuzz(std::string_view bytes) {
  const Trial trial;
  const rd_scope scope = trial.scope();
  const int file = memfd_create("safetensors", 0);
  Require(write(file, bytes.data(), bytes.size()) == std::ssize(bytes), "cannot write the file");
  rd_load_safetensors(scope, ("/proc/self/fd/" + std::to_string(file)).c_str());
  close(file);
  if (!Succeeded(scope)) return;

  // No tensor is larger than its file.
  std::vector<char> elements(bytes.size());
  for (int64_t i = 0; i < rd_result_count(scope); ++i) {
    rd_result_name(scope, i);
    rd_tensor_read(scope, rd_result(scope, i), elements.data(), std::ssize(elements));
  }
  Require(Succeeded(scope), "a tensor that loaded cannot be read");
}

}  // namespace rondel::fuzz
