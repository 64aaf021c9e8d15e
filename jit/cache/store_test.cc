#include "jit/cache/store.h"

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace rondel::cache {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kBlock = 4096;

Digest Key(int number) { return DigestOf(std::to_string(number)); }

void WriteFile(const fs::path& path, const std::string& contents) {
  std::ofstream(path) << contents;
}

// Makes permissions bind the calling thread even when the test runs as root.
void GiveUpPrivileges() {
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
  ASSERT_EQ(syscall(SYS_capset, &header, none), 0);
}

class StoreTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(root_.data()), nullptr);
    folder_ = fs::path(root_) / "parent" / "cache";
  }
  void TearDown() override { fs::remove_all(root_); }

  Store Open(int64_t blocks = 16) const {
    return {PrivateFolder::Open(folder_).value(), blocks * kBlock};
  }

  std::vector<fs::path> Entries() const {
    std::vector<fs::path> paths(fs::directory_iterator(folder_), {});
    std::erase(paths, folder_ / "rondel-tally");
    return paths;
  }

  std::string root_ = testing::TempDir() + "store-XXXXXX";
  fs::path folder_;
};

TEST_F(StoreTest, FindsWhatAnotherInserted) {
  Open().Insert(Key(1), "one");
  Open().Insert(Key(2), "");
  EXPECT_EQ(Open().Find(Key(1)), "one");
  EXPECT_EQ(Open().Find(Key(2)), "");
  EXPECT_EQ(Open().Find(Key(3)), std::nullopt);
}

TEST_F(StoreTest, IsPrivateWhateverTheUmask) {
  const mode_t previous = umask(0);
  Open().Insert(Key(1), "one");
  umask(previous);
  ASSERT_EQ(Entries().size(), 1);
  for (const auto& file : fs::recursive_directory_iterator(root_)) {
    EXPECT_EQ(file.status().permissions(), fs::perms(file.is_directory() ? 0700 : 0600)) << file;
  }
}

TEST_F(StoreTest, RefusesAFolderThatAnotherOwnsOrCanWrite) {
  EXPECT_TRUE(PrivateFolder::Open(folder_));
  EXPECT_FALSE(PrivateFolder::Open(folder_, geteuid() + 1));
  for (const int mode : {0720, 0702, 01777, 0755}) {
    fs::permissions(folder_, fs::perms(mode));
    EXPECT_EQ(PrivateFolder::Open(folder_).has_value(), mode == 0755) << std::oct << mode;
  }
  WriteFile(folder_ / "file", "");
  EXPECT_FALSE(PrivateFolder::Open(folder_ / "file"));
  EXPECT_FALSE(PrivateFolder::Open(folder_ / "file" / "below"));
}

TEST_F(StoreTest, ReplacesAnEntryThatIsNotAPrivateFile) {
  const Store store = Open();
  store.Insert(Key(1), "one");
  const fs::path entry = Entries().at(0);
  const auto expect_healing = [&] {
    EXPECT_EQ(store.Find(Key(1)), std::nullopt);
    store.Insert(Key(1), "one");
    EXPECT_EQ(store.Find(Key(1)), "one");
  };
  fs::permissions(entry, fs::perms(0666));
  expect_healing();
  fs::rename(entry, folder_ / "moved");
  fs::create_symlink(folder_ / "moved", entry);
  expect_healing();
  fs::remove(entry);
  ASSERT_EQ(mkfifo(entry.c_str(), 0600), 0);
  expect_healing();
}

TEST_F(StoreTest, MissesADamagedEntry) {
  const Store store = Open();
  store.Insert(Key(1), "the first value");
  const fs::path entry = Entries().at(0);
  std::ifstream stream(entry);
  const std::string whole(std::istreambuf_iterator<char>(stream), {});
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, i), whole + whole[i]}) {
      WriteFile(entry, damaged);
      EXPECT_EQ(store.Find(Key(1)), std::nullopt) << i;
    }
  }
  WriteFile(entry, whole);
  EXPECT_EQ(store.Find(Key(1)), "the first value");

  fs::remove(entry);
  store.Insert(Key(2), "the second value");
  WriteFile(Entries().at(0), whole);
  EXPECT_EQ(store.Find(Key(2)), std::nullopt);
}

TEST_F(StoreTest, DropsTheLeastRecentlyUsed) {
  Open().Insert(Key(0), "used often");
  const fs::path abandoned = Entries().at(0).string() + ".123.456";
  WriteFile(abandoned, "half an entr");
  for (int i = 1; i <= 100; ++i) {
    Open().Insert(Key(i), "used once");
    ASSERT_EQ(Open().Find(Key(0)), "used often");
    ASSERT_LE(Entries().size(), 16);
  }
  EXPECT_FALSE(fs::exists(abandoned));
  for (int i = 1; i <= 85; ++i) EXPECT_EQ(Open().Find(Key(i)), std::nullopt) << i;
  for (int i = 90; i <= 100; ++i) EXPECT_EQ(Open().Find(Key(i)), "used once") << i;
}

TEST_F(StoreTest, ScansOnlyAfterAQuarterOfItsSizeIsWritten) {
  for (int i = 0; i < 30; ++i) Open(1000).Insert(Key(i), "value");
  fs::remove(folder_ / "rondel-tally");
  for (int i = 30; i < 34; ++i) Open().Insert(Key(i), "value");
  EXPECT_EQ(Entries().size(), 34);
  Open().Insert(Key(34), "value");
  EXPECT_EQ(Entries().size(), 12);
}

TEST_F(StoreTest, LeavesOtherFilesAlone) {
  const Store store = Open();
  const fs::path other = folder_ / std::string(64, 'a');
  WriteFile(other, "not an entry");
  for (int i = 0; i < 40; ++i) store.Insert(Key(i), "value");
  EXPECT_TRUE(fs::exists(other));
}

TEST_F(StoreTest, SkipsAValueThatWouldFillIt) {
  Open().Insert(Key(1), "one");
  Open().Insert(Key(2), std::string(13 * kBlock, 'x'));
  EXPECT_EQ(Open().Find(Key(1)), "one");
  EXPECT_EQ(Entries().size(), 1);
}

TEST_F(StoreTest, AReadOnlyFolderIsOnlyRead) {
  Open().Insert(Key(1), "one");
  fs::permissions(folder_, fs::perms(0500));
  std::thread([&] {
    GiveUpPrivileges();
    Open().Insert(Key(2), "two");
    EXPECT_EQ(Open().Find(Key(1)), "one");
    EXPECT_EQ(Open().Find(Key(2)), std::nullopt);
  }).join();
  fs::permissions(folder_, fs::perms(0700));
}

TEST_F(StoreTest, AReaderNeverSeesPartOfAWrite) {
  const std::string value(20 * kBlock, 'x');
  Open(1000).Insert(Key(1), value);
  const auto write_and_read = [&] {
    for (int i = 0; i < 50; ++i) {
      Open(1000).Insert(Key(1), value);
      ASSERT_TRUE(Open(1000).Find(Key(1)) == value);
    }
  };
  {
    const std::jthread others[] = {std::jthread(write_and_read), std::jthread(write_and_read)};
    write_and_read();
  }
  EXPECT_EQ(Entries().size(), 1);
}

TEST_F(StoreTest, AWriterThatIsKilledLeavesWholeEntriesAndDraftsThatAgeOut) {
  constexpr int kKeys = 4;
  constexpr int64_t kBlocks = 2000;
  const auto value_of = [](int key) { return std::string(64 * kBlock, static_cast<char>(key)); };
  const auto drafts = [&] {
    return std::ranges::count_if(Entries(),
                                 [](auto& path) { return path.extension() != ".rondel-entry"; });
  };
  Open(kBlocks);
  for (int round = 0; round < 20 || drafts() == 0; ++round) {
    ASSERT_LT(round, 2000) << "no writer died in the middle of an entry";
    const pid_t writer = fork();
    ASSERT_GE(writer, 0);
    if (writer == 0) {
      for (int key = 0;; key = (key + 1) % kKeys) Open(kBlocks).Insert(Key(key), value_of(key));
    }
    usleep(round % 50 * 200);
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
    for (int key = 0; key < kKeys; ++key) {
      ASSERT_TRUE(Open(kBlocks).Find(Key(key)).value_or(value_of(key)) == value_of(key));
    }
    for (const fs::path& path : Entries()) {
      if (path.extension() == ".rondel-entry") {
        ASSERT_GT(fs::file_size(path), value_of(0).size());
      }
    }
  }
  for (int key = 0; key < 40; ++key) Open(kBlocks).Insert(Key(key), value_of(key));
  EXPECT_TRUE(Open(kBlocks).Find(Key(39)) == value_of(39));
  EXPECT_EQ(drafts(), 0);
}

}  // namespace
}  // namespace rondel::cache
