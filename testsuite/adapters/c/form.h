// The expressions that the runner sends.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace rondel::suite {

struct Form {
  enum class Kind : uint8_t { kList, kString, kInteger, kWord };

  // A list's operands, counted from the one after its name.
  const Form& operator[](size_t index) const { return items.at(index + 1); }
  std::span<const Form> From(size_t index) const { return std::span(items).subspan(index + 1); }

  Kind kind = Kind::kList;
  std::string_view text;
  int64_t integer = 0;
  std::vector<Form> items;
};

// The form points into `text`.
Form Parse(std::string_view text);

}  // namespace rondel::suite
