#include "runtime/cpu/mapped_code.h"

#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>

#include "gtest/gtest.h"

namespace rondel {
namespace {

// int3; mov eax, value; ret
std::shared_ptr<const CodeImage> Returning(char value) {
  return std::make_shared<CodeImage>(std::string{'\xcc', '\xb8', value, 0, 0, 0, '\xc3'}, 1);
}

// Empty if nothing is mapped there.
std::string PermissionsAt(uintptr_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uintptr_t begin = 0, end = 0;
    char dash = 0;
    std::string permissions;
    std::istringstream(line) >> std::hex >> begin >> dash >> end >> permissions;
    if (begin <= address && address < end) return permissions;
  }
  return "";
}

TEST(MappedCode, AlignsEachImageAndCopiesItOnce) {
  const auto seven = Returning(7);
  const auto code = MappedCode::Map({seven, Returning(9), seven}).value();
  EXPECT_EQ(code->function(0)(nullptr, nullptr, 0, 0, nullptr), 7);
  EXPECT_EQ(code->function(1)(nullptr, nullptr, 0, 0, nullptr), 9);
  EXPECT_EQ(code->function(2), code->function(0));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(code->function(1)) % CodeImage::kAlignment, 1);
}

TEST(MappedCode, IsNotWritableAndIsUnmappedAtTheEnd) {
  auto code = MappedCode::Map({Returning(1)}).value();
  const auto address = reinterpret_cast<uintptr_t>(code->function(0));
  EXPECT_EQ(PermissionsAt(address), "r-xp");
  code.reset();
  EXPECT_EQ(PermissionsAt(address), "");
}

TEST(MappedCode, TakesNoImagesButNotAnEntryOutsideOne) {
  EXPECT_TRUE(MappedCode::Map({}).ok());
  EXPECT_EQ(MappedCode::Map({std::make_shared<CodeImage>("abc", 3)}).status().message(),
            "a kernel starts at byte 3 of 3");
}

}  // namespace
}  // namespace rondel
