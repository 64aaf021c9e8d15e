#include "runtime/record.h"

#include "gtest/gtest.h"

namespace rondel {
namespace {

struct Old {
  std::string name;
};
struct New {
  std::string name;
  int added = 7;
};
struct Placed {
  std::vector<Device> devices;
};

auto FieldsOf(MaybeConst<Old> auto& x) { return std::tie(x.name); }
auto FieldsOf(MaybeConst<New> auto& x) { return std::tie(x.name, x.added); }
auto FieldsOf(MaybeConst<Placed> auto& x) { return std::tie(x.devices); }

template <typename To, typename From>
std::optional<To> Reread(const From& from, std::optional<Device> gpu = std::nullopt) {
  RecordWriter writer;
  writer.Write(from);
  const std::string bytes = std::move(writer).Finish();
  RecordReader reader(bytes, gpu);
  To to;
  reader.Read(to);
  return reader.finished() ? std::optional(to) : std::nullopt;
}

TEST(RecordTest, AFieldThatOlderBytesLackKeepsItsDefault) {
  const auto read = Reread<std::vector<New>>(std::vector<Old>{{"a"}, {"b"}});
  ASSERT_TRUE(read.has_value());
  ASSERT_EQ(read->size(), 2);
  EXPECT_EQ(read->back().name, "b");
  EXPECT_EQ(read->back().added, 7);
}

TEST(RecordTest, AFieldFromALaterReleaseIsRefused) {
  EXPECT_FALSE(Reread<Old>(New{"a", 1}).has_value());
}

TEST(RecordTest, MovesEveryGpuAndNoCpu) {
  const auto read = Reread<Placed>(Placed{{Device::kCpu1, Device::kCuda}}, GpuDevice(3));
  ASSERT_TRUE(read.has_value());
  EXPECT_EQ(read->devices, (std::vector{Device::kCpu1, GpuDevice(3)}));
}

TEST(Record, RefusesANumberThatIsNoDType) {
  for (const int number : {kDTypeCount - 1, kDTypeCount}) {
    RecordWriter writer;
    writer.Write(number);
    const std::string bytes = std::move(writer).Finish();
    RecordReader reader(bytes);
    DType dtype = DType::kBool;
    reader.Read(dtype);
    EXPECT_EQ(reader.finished(), number < kDTypeCount);
  }
}

}  // namespace
}  // namespace rondel
