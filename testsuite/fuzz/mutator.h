// For formats in which changing a byte nearly always ends in the parser.
#pragma once

#include <random>
#include <string>

namespace rondel::fuzz {

std::string Mutate(const std::string& bytes, std::minstd_rand& random);

// Small, or where arithmetic overflows.
inline int64_t AwkwardNumber(std::minstd_rand& random) {
  constexpr int64_t kLarge[] = {INT32_MAX, int64_t{1} << 32, int64_t{1} << 56, INT64_MAX,
                                INT64_MIN};
  return random() % 4 == 0 ? kLarge[random() % std::size(kLarge)]
                           : static_cast<int64_t>(random() % 12) - 3;
}

}  // namespace rondel::fuzz
