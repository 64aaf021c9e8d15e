#include "jit/cache/settings.h"

#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "gtest/gtest.h"

namespace rondel::cache {
namespace {

using Environment = std::map<std::string, std::string>;

absl::StatusOr<Settings> SettingsIn(const Environment& environment) {
  return ReadSettings([&](const char* name) {
    return environment.contains(name) ? environment.at(name).c_str() : nullptr;
  });
}

std::string FolderIn(const Environment& environment) { return SettingsIn(environment)->folder; }

TEST(SettingsTest, TakesTheFirstFolderThatIsNamed) {
  EXPECT_EQ(FolderIn({{"RONDEL_CACHE_DIR", "/a"}, {"XDG_CACHE_HOME", "/b"}, {"HOME", "/c"}}), "/a");
  EXPECT_EQ(FolderIn({{"RONDEL_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/b"}, {"HOME", "/c"}}),
            "/b/rondel-programs");
  EXPECT_EQ(FolderIn({{"XDG_CACHE_HOME", "relative"}, {"HOME", "/c"}}),
            "/c/.cache/rondel-programs");
  EXPECT_EQ(FolderIn({{"RONDEL_CACHE_DIR", "a"}}), std::filesystem::current_path() / "a");
  EXPECT_EQ(FolderIn({}), "");
}

TEST(SettingsTest, ASizeOfZeroIsNoCache) {
  EXPECT_EQ(SettingsIn({{"HOME", "/c"}})->max_bytes, 256'000'000);
  EXPECT_EQ(SettingsIn({{"HOME", "/c"}, {"RONDEL_CACHE_MB", "5000"}})->max_bytes, 5'000'000'000);
  EXPECT_EQ(FolderIn({{"RONDEL_CACHE_DIR", "/a"}, {"RONDEL_CACHE_MB", "0"}}), "");
}

TEST(SettingsTest, AMalformedSizeIsAnError) {
  for (const char* size : {"-1", "1G", "0.5", "99999999999999"}) {
    const absl::Status status = SettingsIn({{"RONDEL_CACHE_MB", size}}).status();
    EXPECT_TRUE(absl::StartsWith(status.message(), "RONDEL_CACHE_MB must be")) << size;
  }
}

}  // namespace
}  // namespace rondel::cache
