// Changes a word, in one place or in all, so that types and names often still agree.
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "testsuite/fuzz/mutator.h"

namespace rondel::fuzz {

std::string Mutate(const std::string& bytes, std::minstd_rand& random) {
  const auto is_letter = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '%'; };
  std::vector<std::string> pieces;
  std::vector<size_t> words;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i == 0 || is_letter(bytes[i]) != is_letter(bytes[i - 1])) {
      if (is_letter(bytes[i])) words.push_back(pieces.size());
      pieces.emplace_back();
    }
    pieces.back() += bytes[i];
  }
  if (words.empty()) return bytes;

  const size_t chosen = words[random() % words.size()];
  const std::string old = pieces[chosen];
  std::string word = pieces[words[random() % words.size()]];
  for (int tries = 0; tries < 8 && word[0] != old[0]; ++tries)
    word = pieces[words[random() % words.size()]];
  if (absl::ascii_isdigit(old[0])) word = std::to_string(AwkwardNumber(random));
  if (old.starts_with("float") || old.starts_with("int")) {
    constexpr const char* kDtypes[] = {"bool", "int8", "uint64", "bfloat16", "float64", "int64"};
    word = kDtypes[random() % std::size(kDtypes)];
  }
  pieces[chosen] = word;
  if (random() % 2 == 0) std::ranges::replace(pieces, old, word);
  return absl::StrJoin(pieces, "");
}

}  // namespace rondel::fuzz
