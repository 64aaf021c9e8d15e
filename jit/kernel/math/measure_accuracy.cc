// Prints the worst error of each math function, for docs/numerics.md.

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "jit/codegen/test_kernel.h"
#include "jit/kernel/math/accuracy.h"

ABSL_FLAG(std::vector<std::string>, ops, {}, "The functions to measure; by default, all.");
ABSL_FLAG(uint32_t, samples, 1 << 22, "Random operands for each function and dtype.");
ABSL_FLAG(uint32_t, stride, 127, "Of the sweep over float32 bit patterns; 1 tries them all.");

namespace rondel::math {
namespace {

void Report(ScalarOp op, DType dtype) {
  const CpuLevel level = RunnableCpuLevels().back();
  const OpVariant variant = {op, dtype, dtype, level, NativeLanes(level)};
  WorstCase worst = MeasureSamples(variant, absl::GetFlag(FLAGS_samples));
  if (dtype == DType::kFloat32 && ArityOf(op) == 1) {
    const WorstCase swept = MeasureSweep(variant, std::max(absl::GetFlag(FLAGS_stride), 1U));
    if (swept.ulps > worst.ulps) worst = swept;
  }
  absl::PrintF("%-6s %s %5.2f ulp at %.17g", NameOf(op), NameOf(dtype), worst.ulps,
               worst.first_operand);
  if (ArityOf(op) == 2) absl::PrintF(", %.17g", worst.last_operand);
  absl::PrintF("\n");
}

}  // namespace
}  // namespace rondel::math

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const std::vector<std::string> names = absl::GetFlag(FLAGS_ops);
  for (const rondel::ScalarOp op : rondel::math::MathFunctions()) {
    if (!names.empty() && std::ranges::count(names, NameOf(op)) == 0) continue;
    rondel::math::Report(op, rondel::DType::kFloat32);
    rondel::math::Report(op, rondel::DType::kFloat64);
  }
}
