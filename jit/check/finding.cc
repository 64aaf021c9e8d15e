#include "jit/check/finding.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "runtime/shape.h"

namespace rondel::check {
namespace {

constexpr size_t kMaxMessageBytes = 900;
constexpr absl::string_view kOpening = "kernel \"";
constexpr absl::string_view kEllipsis = "...";
constexpr size_t kMinTextBytes = 4;

// By kind.
constexpr std::array<absl::string_view, 5> kFaults = {
    " has a race on ", " has an uninitialized element, ", " goes out of bounds at ",
    " has a wait with no start, on ", " has a start with no wait, on "};
constexpr std::array<absl::string_view, 5> kAccesses = {"a read", "a write", "a copy's read",
                                                        "a copy's write", "a wait"};
// Ahead of each access.
constexpr std::array<absl::string_view, 2> kJoints = {": ", ", and "};

// Keeps the end of a long text, where a place has its file and line. No space comes before the
// closing quote, so no user's text can pass for the opening of a finding.
std::string Quoted(absl::string_view text, size_t limit) {
  const bool is_cut = text.size() > limit;
  if (is_cut) text.remove_prefix(text.size() - limit + kEllipsis.size());
  while (is_cut && !text.empty() && (text.front() & 0xC0) == 0x80) text.remove_prefix(1);
  const bool ends_in_space = absl::ConsumeSuffix(&text, " ");
  return absl::StrCat("\"", is_cut ? kEllipsis : "", absl::Utf8SafeCEscape(text),
                      ends_in_space ? "\\040\"" : "\"");
}

std::string Spell(const Finding& finding, size_t limit) {
  std::string message = absl::StrCat(
      "kernel ", Quoted(finding.kernel, limit), kFaults[static_cast<int>(finding.kind)],
      Quoted(finding.reference, limit), "[", absl::StrJoin(finding.element, ", "), "]");
  for (size_t i = 0; i < finding.accesses.size(); ++i) {
    const auto& [kind, step, place] = finding.accesses[i];
    absl::StrAppend(&message, kJoints[i], kAccesses[static_cast<int>(kind)], " in step (",
                    absl::StrJoin(step, ", "), ")");
    if (!place.empty()) absl::StrAppend(&message, " at ", Quoted(place, limit));
  }
  return message;
}

class Reader {
 public:
  explicit Reader(absl::string_view text) : rest_(text) {}

  bool Read(Finding& finding) {
    if (!(Take("kernel ") && ReadText(finding.kernel) && ReadChoice(kFaults, finding.kind) &&
          ReadText(finding.reference) && Take("[") && ReadIndex("]", finding.element))) {
      return false;
    }
    for (const absl::string_view joint : kJoints) {
      if (!Take(joint)) break;
      auto& [kind, step, place] = finding.accesses.emplace_back();
      if (!(ReadChoice(kAccesses, kind) && Take(" in step (") && ReadIndex(")", step)))
        return false;
      if (Take(" at ") && !ReadText(place)) return false;
    }
    return true;
  }

 private:
  bool Take(absl::string_view words) { return absl::ConsumePrefix(&rest_, words); }

  template <typename Enum>
  bool ReadChoice(absl::Span<const absl::string_view> choices, Enum& choice) {
    for (size_t i = 0; i < choices.size(); ++i) {
      choice = static_cast<Enum>(i);
      if (Take(choices[i])) return true;
    }
    return false;
  }

  bool ReadText(std::string& text) {
    if (!Take("\"")) return false;
    size_t end = 0;
    while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size() || !absl::CUnescape(rest_.substr(0, end), &text)) return false;
    rest_.remove_prefix(end + 1);
    return text.size() <= kMaxTextBytes;
  }

  bool ReadIndex(absl::string_view closing, std::vector<int64_t>& index) {
    while (!Take(closing)) {
      if (index.size() == kMaxRank || (!index.empty() && !Take(", "))) return false;
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), index.emplace_back());
      if (error != std::errc()) return false;
      rest_.remove_prefix(end - rest_.data());
    }
    return true;
  }

  absl::string_view rest_;
};

}  // namespace

std::optional<Finding> Finding::Parse(absl::string_view message) {
  // From the end, since a prefix may hold anything.
  for (size_t start = message.rfind(kOpening); start != message.npos;
       start = message.substr(0, start).rfind(kOpening)) {
    if (Finding finding; Reader(message.substr(start)).Read(finding)) return finding;
  }
  return std::nullopt;
}

std::string Finding::Describe(absl::string_view explanation) const {
  std::string message = Spell(*this, kMaxTextBytes);
  for (size_t limit = kMaxTextBytes; message.size() > kMaxMessageBytes && limit > kMinTextBytes;) {
    limit = limit * 3 / 4;
    message = Spell(*this, std::max(limit, kMinTextBytes));
  }
  if (explanation.empty()) return message;
  return absl::StrCat(message, "; ", absl::StrReplaceAll(explanation, {{"\"", "'"}}));
}

}  // namespace rondel::check
