// A save that runs out of room is an error, and leaves the old file and nothing else. This binary
// stands in front of the C library's calls that fill a file.
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <string>
#include <vector>

#include "c_api/test_support.h"

namespace {

// Each write or sync takes one, and fails if there are none.
std::atomic<int> calls_left = INT_MAX;

bool HasRoom() {
  if (calls_left-- > 0) return true;
  errno = ENOSPC;
  return false;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
// It takes little at a time, as a disk that is nearly full does.
RD_API ssize_t pwrite(int file, const void* data, size_t size, off_t offset) {
  return HasRoom() ? syscall(SYS_pwrite64, file, data, std::min<size_t>(size, 4096), offset) : -1;
}
RD_API int fsync(int /*file*/) { return HasRoom() ? 0 : -1; }
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace rondel::c_api {
namespace {

namespace fs = std::filesystem;

class FullDiskTest : public ScopeTest {
 protected:
  FullDiskTest() {
    fs::remove_all(folder_);
    fs::create_directory(folder_);
    EXPECT_EQ(Save(1), RD_OK);
  }

  // A program whose result is `number`, with weights that take several writes.
  rd_code Save(float number) {
    const rd_tensor weight = Vector(scope_, std::vector<float>(4096, number));
    rd_compile_begin(scope_, nullptr);
    rd_compile_output(scope_, nullptr, Apply(scope_, "max", {Word(weight)}));
    const rd_program program = rd_compile_end(scope_);
    const rd_code code = rd_program_save(scope_, program, path_.c_str(), "x86-64-v3");
    rd_release(program);
    return code;
  }

  void ExpectOnlyTheFileOf(float number) {
    EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator(folder_), {}),
                testing::ElementsAre(path_));
    const rd_program program = rd_program_load(path_.c_str(), nullptr, nullptr);
    float result = 0;
    rd_array output = {.data = &result, .bytes = sizeof(result)};
    EXPECT_EQ(rd_program_run(program, nullptr, 0, &output, 1, nullptr), RD_OK);
    EXPECT_EQ(result, number);
    rd_release(program);
  }

  const fs::path folder_ = fs::path(testing::TempDir()) / "full_disk";
  const fs::path path_ = folder_ / "program.rondel";
};

TEST_F(FullDiskTest, AtEachWriteInTurn) {
  int room = 0;
  for (calls_left = room; Save(2) != RD_OK; calls_left = ++room) {
    ASSERT_THAT(Error(), IsError(RD_ERROR_IO, "No space left"));
    ExpectOnlyTheFileOf(1);
  }
  calls_left = INT_MAX;
  EXPECT_GT(room, 6);
  ExpectOnlyTheFileOf(2);
}

// The system also sends a signal for this, which by default ends the process.
TEST_F(FullDiskTest, AtTheLimitOnTheSizeOfFiles) {
  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {100, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  Save(2);
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(Error(), IsError(RD_ERROR_IO, "File too large"));
  ExpectOnlyTheFileOf(1);
}

}  // namespace
}  // namespace rondel::c_api
