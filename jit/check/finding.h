// What the checker finds wrong with a kernel. It travels as the message of a KernelCheckError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace rondel::check {

// The most bytes of a name or a place that a message keeps.
inline constexpr size_t kMaxTextBytes = 255;

// Both enums are numbered as in rondel.h.
struct Access {
  enum class Kind : uint8_t { kRead, kWrite, kCopyRead, kCopyWrite, kWait };
  friend bool operator==(const Access&, const Access&) = default;

  Kind kind = Kind::kRead;
  std::vector<int64_t> step = {};
  std::string place = {};
};

struct Finding {
  enum class Kind : uint8_t {
    kRace,
    kUninitialized,
    kOutOfBounds,
    kUnmatchedWait,
    kUnfinishedCopy,
  };
  friend bool operator==(const Finding&, const Finding&) = default;

  // Finds it after any prefix.
  static std::optional<Finding> Parse(absl::string_view message);
  // Names and places are shortened until all that Parse needs fits an rd_error, with room for a
  // prefix. The explanation is only for people.
  std::string Describe(absl::string_view explanation = "") const;

  Kind kind = Kind::kRace;
  std::string kernel = {};
  std::string reference = {};
  std::vector<int64_t> element = {};
  // Up to two, in the order in which they ran.
  std::vector<Access> accesses = {};
};

}  // namespace rondel::check
