// For tests: one scalar op, compiled into a loop over arrays of bit patterns.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "jit/graph/scalar_op.h"
#include "jit/kernel/loop_ir.h"
#include "runtime/cpu/cpu_level.h"
#include "runtime/cpu/mapped_code.h"
#include "runtime/dtype.h"

namespace rondel::math {

using Column = std::vector<uint64_t>;

struct OpVariant {
  ScalarOp op;
  DType operand;  // Of the last operand.
  DType result;
  CpuLevel level;
  int lanes;
  int scalar_operand = -1;  // This one is read once a vector, from the place of the first lane.
  int bypass = -1;          // Where this operand's bit pattern is odd, it is the result.
};

std::string ToString(const OpVariant& variant);
loop::Kernel KernelOf(const OpVariant& variant);

// The float32s in one register.
int NativeLanes(CpuLevel level);

class CompiledOp {
 public:
  // Throws if the op does not compile.
  explicit CompiledOp(const OpVariant& variant);

  // Takes a column for each operand, all of one length.
  Column Run(const std::vector<Column>& operands) const;

 private:
  OpVariant variant_;
  std::unique_ptr<MappedCode> code_;
};

}  // namespace rondel::math
