#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "jit/kernel/loop_ir.h"
#include "runtime/cpu/mapped_code.h"

namespace rondel {

// For tests: a kernel compiled for this machine and mapped. Throws if that fails.
class TestKernel {
 public:
  explicit TestKernel(const loop::Kernel& kernel);

  // Runs tiles 0 up to `tiles` on this thread, with 1 MiB of scratch. Returns the failed check, or
  // 0.
  int32_t Run(const std::vector<const void*>& buffers, const std::vector<int64_t>& scalars = {},
              int64_t tiles = 1);

  // The value that the last failed check reported.
  int64_t failed_value() const { return scratch_->words[0]; }

 private:
  struct Scratch {
    alignas(64) int64_t words[1 << 17];
  };

  std::unique_ptr<MappedCode> code_;
  std::unique_ptr<Scratch> scratch_ = std::make_unique_for_overwrite<Scratch>();
};

}  // namespace rondel
