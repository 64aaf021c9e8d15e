#pragma once

#include <cstddef>
#include <cstdint>

#include "gtest/gtest.h"
#include "runtime/dtype.h"

namespace rondel::property {

testing::AssertionResult SameElements(DType dtype, const std::byte* actual,
                                      const std::byte* expected, int64_t bytes, bool is_exact);

// The seeds that a test runs: `count` from 0, or as RONDEL_SEEDS=first:count says.
std::vector<uint64_t> Seeds(uint64_t count);

}  // namespace rondel::property
