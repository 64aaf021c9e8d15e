#include "jit/property/compare.h"

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <string>
#include <utility>

#include "absl/strings/str_split.h"

namespace rondel::property {
namespace {

constexpr double kTolerance = 1e-4;

double ElementAt(DType dtype, const std::byte* data) {
  uint64_t bits = 0;
  std::memcpy(&bits, data, SizeOf(dtype));
  return IsFloat(dtype) ? DecodeFloat(dtype, bits)
                        : static_cast<double>(DecodeInteger(dtype, bits));
}

}  // namespace

testing::AssertionResult SameElements(DType dtype, const std::byte* actual,
                                      const std::byte* expected, int64_t bytes, bool is_exact) {
  for (int64_t offset = 0; offset < bytes; offset += SizeOf(dtype)) {
    const double got = ElementAt(dtype, actual + offset);
    const double wanted = ElementAt(dtype, expected + offset);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    if (!is_exact && std::abs(got - wanted) / (1 + std::abs(wanted)) <= kTolerance) continue;
    return testing::AssertionFailure()
           << "element " << offset / SizeOf(dtype) << " is " << got << ", not " << wanted;
  }
  return testing::AssertionSuccess();
}

std::vector<uint64_t> Seeds(uint64_t count) {
  uint64_t first = 0;
  if (const char* range = std::getenv("RONDEL_SEEDS")) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(range, ':');
    first = std::stoull(parts.first);
    count = std::stoull(parts.second);
  }
  std::vector<uint64_t> seeds(count);
  std::iota(seeds.begin(), seeds.end(), first);
  return seeds;
}

}  // namespace rondel::property
