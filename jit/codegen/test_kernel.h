#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "jit/kernel/loop_ir.h"
#include "runtime/cpu/cpu_level.h"
#include "runtime/cpu/mapped_code.h"

namespace rondel {

// The levels that this machine runs, lowest first.
std::vector<CpuLevel> RunnableCpuLevels();

// For tests: a kernel, compiled and mapped. Throws if that fails.
class TestKernel {
 public:
  explicit TestKernel(const loop::Kernel& kernel, CpuLevel level = RunnableCpuLevels().back());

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
