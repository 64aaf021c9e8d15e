// The bytes are an ONNX model, which is compiled and called.
#include "testsuite/fuzz/fuzzer.h"
#include "testsuite/fuzz/harness.h"

namespace rondel::fuzz {

void Fuzz(std::string_view bytes) {
  const Trial trial;
  const rd_load_options options = {.size = sizeof(options), .threads = 1, .memory_limit = 1 << 24};
  rd_error error = {};
  const rd_program program = rd_program_load_onnx_bytes(bytes.data(), std::ssize(bytes), &options,
                                                        nullptr, nullptr, 0, &error);
  RequireFair(error);
  if (program != 0) trial.Exercise(program);
}

}  // namespace rondel::fuzz
