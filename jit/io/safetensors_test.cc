#include "jit/io/safetensors.h"

#include <fstream>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "jit/io/test_support.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

std::string FileOf(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header + data;
}

auto Load(const std::string& bytes) {
  const std::string path = testing::TempDir() + "/model.safetensors";
  std::ofstream(path, std::ios::binary) << bytes;
  return LoadSafetensors(path);
}

std::string Entry(const char* name, const char* dtype, const char* shape, const char* offsets) {
  return absl::StrCat("\"", name, R"(": {"dtype": ")", dtype, R"(", "shape": )", shape,
                      R"(, "data_offsets": )", offsets, "}");
}

std::string ValidFile() {
  return FileOf(absl::StrCat(R"({"__metadata__": {"shape": "any"}, )",
                             Entry("flags", "BOOL", "[3]", "[4, 7]"), ", ",
                             Entry("none", "F32", "[0, 2]", "[4, 4]"), ", ",
                             Entry("pair", "I16", "[2, 1]", "[0, 4]"), "}  "),
                "\x01\x00\xFF\xFF\x00\x01\x07"s);
}

TEST(Safetensors, ReadsTensorsInTheOrderOfTheirData) {
  const auto tensors = Load(ValidFile());
  ASSERT_TRUE(tensors.ok()) << tensors.status();
  std::vector<std::string> listing;
  for (const auto& [name, tensor] : *tensors)
    listing.push_back(name + " " + tensor.type().ToString());
  ASSERT_THAT(listing, ElementsAre("pair int16[2, 1]", "none float32[0, 2]", "flags bool[3]"));
  EXPECT_THAT(ElementsOf<int16_t>((*tensors)[0].second), ElementsAre(1, -1));
  EXPECT_THAT(ElementsOf<uint8_t>((*tensors)[2].second), ElementsAre(0, 1, 1));
}

TEST(Safetensors, RefusesAFileCutAnywhere) {
  const std::string file = ValidFile();
  for (size_t length = 0; length < file.size(); ++length) {
    EXPECT_EQ(Load(file.substr(0, length)).status().code(), ValueError.code) << length;
  }
}

TEST(Safetensors, SaysWhatIsWrongWithAHeader) {
  const auto one = [](const char* dtype, const char* shape, const char* offsets) {
    return "{" + Entry("w", dtype, shape, offsets) + "}";
  };
  const std::string whole = Entry("w", "U8", "[4]", "[0, 4]");
  const std::pair<std::string, const char*> cases[] = {
      {"{", "not valid JSON"},
      {"{\"\xFF\": {}}", "not valid JSON"},
      {"[]", "not an object"},
      {"7", "not an object"},
      {R"({"w": 7})", "not an object"},
      {R"({"w": {"shape": )" + std::string(1'000'000, '['), "not an object"},
      {R"({"w": {}})", "no dtype"},
      {one("F8_E4M3", "[4]", "[0, 4]"), "F8_E4M3"},
      {one("U8", "[-4]", "[0, 4]"), "not a list of sizes"},
      {one("U8", "[4.0]", "[0, 4]"), "not a list of sizes"},
      {one("U8", "[4294967296, 4294967296]", "[0, 0]"), "too large"},
      {one("U8", "[4,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]", "[0, 4]"), "more than 16 items"},
      {one("U8", "[4]", "[0]"), "not two offsets"},
      {one("U8", "[4]", "[4, 0]"), "span -4"},
      {one("F32", "[4]", "[0, 4]"), "float32[4] takes 16 bytes"},
      {one("U8", "[3]", "[1, 4]"), "starts at offset 1"},
      {one("U8", "[1099511627776]", "[0, 1099511627776]"), "the file has 4"},
      {"{" + whole + ", " + whole + "}", "listed twice"},
      {"{" + whole + ", " + Entry("v", "U8", "[4]", "[0, 4]") + "}", "ends at 4"},
  };
  for (const auto& [header, fragment] : cases) {
    const absl::Status status = Load(FileOf(header, "data")).status();
    EXPECT_EQ(status.code(), ValueError.code) << fragment;
    EXPECT_THAT(status.message(), HasSubstr(fragment));
  }
  EXPECT_THAT(Load(std::string(16, '\xFF')).status().message(), HasSubstr("the header claims"));
}

TEST(Safetensors, NamesAPathThatIsNoFile) {
  for (const std::string& path : {testing::TempDir() + "/absent", testing::TempDir()}) {
    const absl::Status status = LoadSafetensors(path).status();
    EXPECT_EQ(status.code(), IoError.code);
    EXPECT_THAT(status.message(), HasSubstr(path));
  }
}

}  // namespace
}  // namespace rondel
