// What each fuzzer defines, and what all of them require of Rondel.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace rondel::fuzz {

// Aborts if the bytes make Rondel misbehave.
void Fuzz(std::string_view bytes);

inline void Require(bool holds, const char* what, std::string_view detail = "") {
  if (holds) return;
  std::fprintf(stderr, "%s: %.*s\n", what, static_cast<int>(detail.size()), detail.data());
  std::abort();
}

}  // namespace rondel::fuzz
