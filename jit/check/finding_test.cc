#include "jit/check/finding.h"

#include <limits>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace rondel::check {
namespace {

using testing::EndsWith;
using testing::StartsWith;

Finding Race() {
  return {Finding::Kind::kRace,
          "matmul",
          "tiles",
          {1, 0, 7},
          {{Access::Kind::kCopyWrite, {0, 2}, "model.py:12"}, {Access::Kind::kRead, {0, 3}, ""}}};
}

TEST(Finding, ReadsAsASentence) {
  EXPECT_EQ(Race().Describe("no wait"),
            "kernel \"matmul\" has a race on \"tiles\"[1, 0, 7]: a copy's write in step (0, 2) at "
            "\"model.py:12\", and a read in step (0, 3); no wait");
}

TEST(Finding, EveryKindParsesBack) {
  for (int kind = 0; kind <= static_cast<int>(Finding::Kind::kUnfinishedCopy); ++kind) {
    Finding finding = {static_cast<Finding::Kind>(kind), "k", "r"};
    EXPECT_EQ(Finding::Parse(finding.Describe()), finding);
    finding.element = {std::numeric_limits<int64_t>::min()};
    finding.accesses = {{static_cast<Access::Kind>(kind)}};
    EXPECT_EQ(Finding::Parse(finding.Describe("because")), finding);
  }
}

TEST(Finding, SurvivesAnyTextInsideAndAround) {
  const std::string decoy = Finding{Finding::Kind::kOutOfBounds, "decoy", "x", {1}}.Describe();
  for (const std::string& text : {decoy, std::string("a\"b\\c\n'"), std::string("größe.py:3"),
                                  std::string("kernel "), std::string(" has a race on ")}) {
    Finding finding = Race();
    finding.kernel = finding.reference = finding.accesses[1].place = text;
    EXPECT_EQ(Finding::Parse(text + ": " + finding.Describe(text) + " (in a call)"), finding);
  }
}

TEST(Finding, KeepsTheEndsOfLongTextsAndEveryNumber) {
  std::string folders;
  while (folders.size() < 5000) folders += "é/";
  for (const int rank : {2, 16}) {
    Finding finding = Race();
    finding.kernel = finding.reference = std::string(5000, '\n');
    finding.element.assign(rank, std::numeric_limits<int64_t>::min());
    for (Access& access : finding.accesses) {
      access.step.assign(rank, std::numeric_limits<int32_t>::max());
      access.place = folders + "model.py:12";
    }
    const std::string message = finding.Describe();
    EXPECT_LE(message.size(), 900);
    const Finding parsed = Finding::Parse(message).value();
    EXPECT_EQ(parsed.element, finding.element);
    EXPECT_EQ(parsed.accesses[1].step, finding.accesses[1].step);
    EXPECT_THAT(parsed.accesses[1].place, EndsWith(rank == 2 ? "é/model.py:12" : "2"));
    EXPECT_THAT(parsed.accesses[1].place, testing::Not(StartsWith("...\xA9")));
  }
}

TEST(Finding, IsNotSeenInOtherMessages) {
  const std::string whole = Race().Describe();
  for (size_t size = 0; size <= whole.find(']'); ++size) {
    EXPECT_EQ(Finding::Parse(whole.substr(0, size)), std::nullopt);
  }
  EXPECT_EQ(Finding::Parse("kernel \"k\" has a race on \"r\"[99999999999999999999]"), std::nullopt);
}

}  // namespace
}  // namespace rondel::check
