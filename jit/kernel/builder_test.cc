#include "jit/kernel/builder.h"

#include <string>

#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace rondel::loop {
namespace {

using ::testing::HasSubstr;

constexpr DType kF32 = DType::kFloat32;
constexpr DType kI64 = DType::kInt64;

class LoopIr : public ::testing::Test {
 protected:
  void Keep(Reg x) { b.Store(b.Buffer(0, false), x); }
  Reg Read(int buffer, bool read_only) { return b.Load(b.Buffer(buffer, read_only), kI64, 1); }

  // The finished kernel's control flow and work, as in "mul for { store }".
  std::string Outline() {
    const Kernel kernel = b.Finish();
    EXPECT_EQ(Verify(kernel), absl::OkStatus());
    std::string outline;
    const std::string text = ToString(kernel);
    for (absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(" \n"))) {
      for (const char* shown : {"for", "loop", "if", "else", "{", "}", "load", "store", "fail",
                                "declare", "set", "mul", "div"}) {
        if (word == shown) outline.append(outline.empty() ? "" : " ").append(shown);
      }
    }
    return outline;
  }

  std::string Fault() { return std::string(Verify(b.Finish()).message()); }

  Builder b;
};

TEST_F(LoopIr, Prints) {
  const Reg begin = b.TileBegin();
  b.For(begin, b.TileEnd(), 8, [&](Reg i) {
    const Reg place = b.Offset(b.Buffer(1, false), kF32, i);
    b.Store(place, b.Load(place, kF32, 8) * 0.5);
  });
  EXPECT_EQ(ToString(b.Finish()), R"(%0: int64 = tile_begin
%1: int64 = tile_end
%2: pointer = buffer 1
%3: float32x8 = constant 0.5
%4: int64 = for %0 %1 step 8 {
  %5: pointer = offset %2 %4 size 4
  %6: float32x8 = load %5
  %7: float32x8 = mul %6 %3
  store %5 %7
}
)");
}

TEST_F(LoopIr, FoldsIntegersButNotFloats) {
  const Reg n = b.Scalar(0);
  EXPECT_EQ(((n + 3) * 1 - 3).id, n.id);
  EXPECT_EQ((n * 0 + b.Index(-7) / 2).id, b.Index(-3).id);
  EXPECT_EQ((b.Integer(DType::kInt8, 127) + 1).id, b.Integer(DType::kInt8, -128).id);
  const Reg m = b.Scalar(1);
  const Reg product = n * m;
  EXPECT_EQ((m * n).id, product.id);
  const Reg x = b.Convert(n, kF32);
  EXPECT_NE((x + 0).id, x.id);
  EXPECT_NE((x == x).id, b.Bits(DType::kBool, 1).id);
}

TEST_F(LoopIr, DropsAMaskThatIsKnown) {
  const Reg pointer = b.Buffer(1, true);
  const Reg whole = b.Load(pointer, kF32, 8);
  const Reg lane = b.Ramp(DType::kInt32, 8);
  EXPECT_EQ(b.Load(pointer, kF32, 8, lane < 8).id, whole.id);
  EXPECT_NE(b.Load(pointer, kF32, 8, lane < 7).id, whole.id);
  b.Store(b.Buffer(0, false), whole, lane < 0);
  EXPECT_EQ(Outline(), "");
}

TEST_F(LoopIr, LoadsOnceOnlyWhatCannotChange) {
  for (int i = 0; i < 2; ++i) Keep(Read(1, true));
  for (int i = 0; i < 2; ++i) Keep(Read(2, false));
  EXPECT_EQ(Outline(), "load store store load store load store");
}

TEST_F(LoopIr, HoistsWhatMayFaultOnlyFromALoopThatRuns) {
  for (bool never_empty : {false, true}) {
    const auto body = [&](Reg) {
      Keep(b.Scalar(1) * b.Scalar(2));
      Keep(Read(1, true));
      Keep(b.Scalar(1) / b.Scalar(2));
    };
    b.For(b.Index(0), b.Scalar(0), 1, body, never_empty);
    EXPECT_EQ(Outline(), never_empty ? "mul load div for { store store store }"
                                     : "mul for { store load store div store }");
  }
}

TEST_F(LoopIr, ALoadStaysBehindACheckOrAnExit) {
  b.For(b.Index(0), b.Index(9), 1, [&](Reg) {
    b.If(b.Scalar(0) < 0, [&] { b.Fail(1, b.Scalar(0)); });
    Keep(Read(1, true));
  });
  EXPECT_EQ(Outline(), "for { if { fail } load store }");
  b.While([&] { return Read(0, false) < 0; }, [&] { Keep(Read(1, true)); });
  EXPECT_EQ(Outline(), "loop { load load store }");
}

TEST_F(LoopIr, SinksArithmeticIntoItsBranchButNotIntoALoop) {
  const Reg product = b.Scalar(1) * b.Scalar(2);
  b.If(b.Scalar(0) < 0, [&] { b.For(b.Index(0), b.Index(9), 1, [&](Reg) { Keep(product); }); });
  EXPECT_EQ(Outline(), "if { mul for { store } }");
}

TEST_F(LoopIr, DropsControlFlowThatIsKnownOrUseless) {
  const Variable unread = b.Declare(b.Index(0));
  b.For(b.Index(0), b.Scalar(0), 1, [&](Reg i) { b.Set(unread, b.Get(unread) * i); });
  b.For(b.Index(4), b.Index(4), 1, [&](Reg i) { Keep(i); });
  b.For(b.Index(0), b.Index(8), 8, [&](Reg i) { Keep(i); });
  b.If(b.Index(1) < 0, [&] { Keep(Read(1, true)); });
  EXPECT_EQ(Outline(), "store");
}

TEST_F(LoopIr, KernelsThatReadAlikeAreEqual) {
  Keep(b.Scalar(0));
  const Kernel plain = b.Finish();
  Read(1, true);
  Keep(b.Scalar(0) + 0);
  EXPECT_EQ(b.Finish(), plain);
}

TEST_F(LoopIr, TheVerifierNamesEachFault) {
  Keep(b.Convert(b.Scalar(0), DType::kFloat16) * 2);
  EXPECT_THAT(Fault(), HasSubstr("wrong operands in %"));
  b.Store(b.Buffer(0, true), b.Index(1));
  EXPECT_THAT(Fault(), HasSubstr("a store to read-only memory"));
  Keep(b.Splat(b.Scalar(0), kMaxLanes + 1));
  EXPECT_THAT(Fault(), HasSubstr("lanes must number 1 to 64"));
  b.Fail(kNoCheck, b.Scalar(0));
  EXPECT_THAT(Fault(), HasSubstr("only a GPU can do this in fail"));
  b.Fail(-1, b.Scalar(0));
  EXPECT_THAT(Fault(), HasSubstr("wrong operands in fail"));
  Reg escaped;
  b.If(b.Scalar(0) < 0, [&] { escaped = Read(0, false); });
  Keep(escaped);
  EXPECT_THAT(Fault(), HasSubstr("used outside its block"));
  EXPECT_THAT(std::string(Verify(Kernel()).message()), HasSubstr("block 0 is missing"));
}

}  // namespace
}  // namespace rondel::loop
