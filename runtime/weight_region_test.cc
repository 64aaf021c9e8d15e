#include "runtime/weight_region.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "gtest/gtest.h"

namespace rondel {
namespace {

constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kPage = 4096;
constexpr int64_t kBytes = 150 * kPage - 20;

bool IsMapped(std::byte* page) { return msync(page, kPage, MS_ASYNC) == 0; }

// Each is filled with its own number.
std::vector<BufferRef> Allocated(int expected, int count) {
  WeightRegion region;
  for (int i = 0; i < expected; ++i) region.Expect(kBytes);
  std::vector<BufferRef> buffers;
  for (int i = 0; i < count; ++i) {
    buffers.push_back(region.Allocate(kBytes).value());
    std::memset(buffers.back()->data(), i, kBytes);
  }
  return buffers;
}

bool IsFilledWith(const Buffer& buffer, int number) {
  return std::count(buffer.data(), buffer.data() + buffer.size(), static_cast<std::byte>(number)) ==
         kBytes;
}

TEST(WeightRegion, BuffersLieSideBySideFromAHugePageOn) {
  const std::vector<BufferRef> buffers = Allocated(8, 8);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(buffers[0]->data()) % kHugePage, 0);
  for (int i = 0; i < 8; ++i) {
    EXPECT_EQ(buffers[i]->data(), buffers[0]->data() + i * (150 * kPage));
    EXPECT_TRUE(IsFilledWith(*buffers[i], i));
  }
}

TEST(WeightRegion, ABufferGivesBackItsOwnPages) {
  std::vector<BufferRef> buffers = Allocated(8, 8);
  std::byte* const data = buffers[3]->data();
  buffers[3] = nullptr;
  EXPECT_FALSE(IsMapped(data));
  EXPECT_FALSE(IsMapped(data + 149 * kPage));
  EXPECT_TRUE(IsFilledWith(*buffers[2], 2));
  EXPECT_TRUE(IsFilledWith(*buffers[4], 4));
}

TEST(WeightRegion, RoomThatWasNotTakenGoesBack) {
  const std::vector<BufferRef> buffers = Allocated(8, 1);
  EXPECT_TRUE(IsMapped(buffers[0]->data() + 149 * kPage));
  EXPECT_FALSE(IsMapped(buffers[0]->data() + 150 * kPage));
}

TEST(WeightRegion, GivesMoreThanWasExpected) {
  for (const int expected : {0, 1, 4}) {
    const std::vector<BufferRef> buffers = Allocated(expected, 6);
    for (int i = 0; i < 6; ++i) EXPECT_TRUE(IsFilledWith(*buffers[i], i));
  }
}

}  // namespace
}  // namespace rondel
