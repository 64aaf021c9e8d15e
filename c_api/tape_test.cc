// A jitted call that has repeated an earlier one so far acts as plain code, whatever it does next.
#include <thread>
#include <vector>

#include "c_api/rondel.h"
#include "c_api/test_support.h"

namespace rondel::c_api {
namespace {

using ::testing::ElementsAre;

rd_tensor Plus(rd_scope scope, rd_tensor a, rd_tensor b) {
  return Apply(scope, "add", {Word(a), Word(b)});
}

void Scale(rd_scope scope, rd_tensor x, double factor) {
  Apply(scope, "assign", {Word(x), Word(Times(scope, x, factor))});
}

// The body is `x + weight`, and then that `+ weight`. Each test starts half way through a call
// that has a tape, and ends with a call that may follow one.
class TapeTest : public ScopeTest {
 protected:
  void SetUp() override {
    for (int call = 0; call < 3; ++call) ExpectAnOrdinaryCallWorks();
    handles_at_begin_ = HandlesLive();
    rd_jit_begin(scope_, jit_, &x_, 1);
    half_ = Plus(scope_, x_, weight_);
  }

  void TearDown() override {
    EXPECT_THAT(Error(), IsError(RD_OK, ""));
    for (int call = 0; call < 2; ++call) ExpectAnOrdinaryCallWorks();
  }

  ~TapeTest() override { rd_release(other_); }

  void ExpectAnOrdinaryCallWorks() const {
    const rd_tensor x = Vector(scope_, {5, 6});
    const rd_tensor weight = Vector(scope_, {100, 200});
    const int64_t handles = HandlesLive();
    rd_jit_begin(scope_, jit_, &x, 1);
    EXPECT_THAT(End(Plus(scope_, Plus(scope_, x, weight), weight)), ElementsAre(205, 406));
    EXPECT_EQ(HandlesLive(), handles);
  }

  // Reads and releases the result.
  std::vector<float> End(rd_tensor result) const {
    rd_jit_end(scope_, &result, 1);
    std::vector<float> elements = Read(scope_, result);
    rd_release(result);
    return elements;
  }

  std::vector<float> Finish() const { return End(Plus(scope_, half_, weight_)); }
  int64_t NewHandles() const { return HandlesLive() - handles_at_begin_; }

  const rd_scope other_ = rd_scope_create(0);
  const rd_tensor weight_ = Vector(scope_, {10, 20});
  rd_tensor half_ = 0;  // {11, 22}
  int64_t handles_at_begin_ = 0;
};

TEST_F(TapeTest, ItGoesOnToTheEnd) {
  rd_spec spec = {};
  rd_tensor_spec(scope_, half_, &spec);
  EXPECT_EQ(spec.shape[0], 2);
  EXPECT_EQ(rd_result(scope_, 0), half_);
  EXPECT_THAT(Finish(), ElementsAre(21, 42));
  EXPECT_EQ(Stat(RD_JIT_CAPTURES), 1);
  EXPECT_EQ(Stat(RD_JIT_REPLAYS), 3);
  EXPECT_EQ(NewHandles(), 0);
  EXPECT_FAILS(Times(scope_, half_, 2), RD_ERROR_CLOSED, "capture");
}

TEST_F(TapeTest, ItAppliesAnotherOp) {
  EXPECT_THAT(End(Apply(scope_, "subtract", {Word(half_), Word(weight_)})), ElementsAre(1, 2));
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, ItUsesAnotherOfItsTensors) {
  EXPECT_THAT(End(Plus(scope_, half_, x_)), ElementsAre(12, 24));
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, ItUsesAnotherTensorFromOutside) {
  EXPECT_THAT(End(Plus(scope_, half_, Vector(other_, {1000}))), ElementsAre(1011, 1022));
}

TEST_F(TapeTest, ItEndsEarly) {
  EXPECT_THAT(End(half_), ElementsAre(11, 22));
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, ItGoesOnPastTheEnd) {
  EXPECT_THAT(End(Times(scope_, Plus(scope_, half_, weight_), 2)), ElementsAre(42, 84));
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, ItReturnsAnotherTensor) {
  Plus(scope_, half_, weight_);
  EXPECT_THAT(End(half_), ElementsAre(11, 22));
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, ItReadsATensor) {
  EXPECT_THAT(Read(scope_, half_), ElementsAre(11, 22));
  EXPECT_THAT(Finish(), ElementsAre(21, 42));
  EXPECT_EQ(Stat(RD_JIT_GRAPH_BREAKS), 1);
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, ItKeepsATensor) {
  rd_keep(scope_, half_);
  EXPECT_THAT(Finish(), ElementsAre(21, 42));
  EXPECT_THAT(Read(scope_, half_), ElementsAre(11, 22));
  EXPECT_EQ(rd_release(half_), RD_OK);
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, ItReleasesATensorThatItIsDoneWith) {
  const rd_tensor result = Plus(scope_, half_, weight_);
  EXPECT_EQ(rd_release(half_), RD_OK);
  EXPECT_THAT(End(result), ElementsAre(21, 42));
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, ItUsesATensorThatItReleased) {
  EXPECT_EQ(rd_release(half_), RD_OK);
  EXPECT_FAILS(Plus(scope_, half_, weight_), RD_ERROR_CLOSED, "tensor");
  EXPECT_THAT(End(Times(scope_, x_, 2)), ElementsAre(2, 4));
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, ItUsesACapturedTensorThatItReleased) {
  EXPECT_EQ(rd_release(weight_), RD_OK);
  EXPECT_FAILS(Plus(scope_, half_, weight_), RD_ERROR_CLOSED, "tensor");
  EXPECT_THAT(End(half_), ElementsAre(11, 22));
}

TEST_F(TapeTest, ItAsksTheSpecOfATensorThatItReleased) {
  rd_release(half_);
  rd_spec spec;
  EXPECT_FAILS(rd_tensor_spec(scope_, half_, &spec), RD_ERROR_CLOSED, "tensor");
  rd_capture_abort(scope_);
}

TEST_F(TapeTest, ItReturnsATensorThatItReleased) {
  const rd_tensor result = Plus(scope_, half_, weight_);
  rd_release(result);
  EXPECT_FAILS(rd_jit_end(scope_, &result, 1), RD_ERROR_CLOSED, "tensor");
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, ItWritesItsOwnTensorAndItsArgument) {
  Scale(scope_, half_, 2);
  Scale(scope_, x_, 3);
  EXPECT_THAT(Finish(), ElementsAre(32, 64));
  EXPECT_THAT(Read(scope_, x_), ElementsAre(3, 6));
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, ItMakesAMistake) {
  Plus(scope_, half_, Vector(other_, {1, 2, 3}));
  EXPECT_FAILS(rd_jit_end(scope_, &half_, 1), RD_ERROR_VALUE, "float32[3]");
  EXPECT_EQ(NewHandles(), 1);
}

TEST_F(TapeTest, ItIsAborted) {
  EXPECT_EQ(rd_capture_abort(scope_), RD_OK);
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, ItCallsItself) {
  rd_jit_begin(scope_, jit_, &half_, 1);
  const rd_tensor inner = Plus(scope_, Plus(scope_, half_, weight_), weight_);
  rd_jit_end(scope_, &inner, 1);
  EXPECT_THAT(End(Plus(scope_, inner, weight_)), ElementsAre(41, 82));
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, AnotherScopeReadsItsTensor) {
  EXPECT_THAT(Read(other_, half_), ElementsAre(11, 22));
  EXPECT_THAT(Finish(), ElementsAre(21, 42));
  EXPECT_EQ(NewHandles(), 0);
}

TEST_F(TapeTest, AnotherThreadComputesWithItsTensor) {
  rd_tensor doubled = 0;
  std::thread([&] { doubled = Times(other_, half_, 2); }).join();
  EXPECT_THAT(Finish(), ElementsAre(21, 42));
  EXPECT_THAT(Read(other_, doubled), ElementsAre(22, 44));
  EXPECT_EQ(NewHandles(), 1);
}

TEST_F(TapeTest, AnotherScopeWritesItsTensor) {
  Scale(other_, half_, 2);
  EXPECT_THAT(Finish(), ElementsAre(32, 64));
}

TEST_F(TapeTest, AnotherScopePassesItsTensorToTheSameFunction) {
  rd_jit_begin(other_, jit_, &half_, 1);
  const rd_tensor inner = Plus(other_, Plus(other_, half_, weight_), weight_);
  rd_jit_end(other_, &inner, 1);
  EXPECT_THAT(Finish(), ElementsAre(21, 42));
  EXPECT_THAT(Read(other_, inner), ElementsAre(31, 62));
}

TEST_F(TapeTest, AnotherScopeWritesACapturedTensorBetweenTwoOps) {
  Scale(other_, weight_, 10);
  EXPECT_THAT(Finish(), ElementsAre(111, 222));
  EXPECT_THAT(Read(scope_, weight_), ElementsAre(100, 200));
}

TEST_F(TapeTest, AnotherScopeWritesAndComputesACapturedTensorBetweenTwoOps) {
  Scale(other_, weight_, 10);
  EXPECT_THAT(Read(other_, weight_), ElementsAre(100, 200));
  EXPECT_THAT(Finish(), ElementsAre(111, 222));
}

TEST_F(TapeTest, AnotherScopeWritesTheArgumentAfterTheLastOp) {
  const rd_tensor result = Plus(scope_, half_, weight_);
  Scale(other_, x_, 10);
  EXPECT_THAT(Read(other_, x_), ElementsAre(10, 20));
  EXPECT_THAT(End(result), ElementsAre(21, 42));
}

TEST_F(TapeTest, AnotherScopeIsReleasedHalfWayThroughACall) {
  rd_jit_begin(other_, jit_, &x_, 1);
  const rd_tensor orphan = Plus(other_, x_, weight_);
  rd_release(other_);
  EXPECT_THAT(Finish(), ElementsAre(21, 42));
  EXPECT_FAILS(Times(scope_, orphan, 2), RD_ERROR_CLOSED, "tensor");
  EXPECT_EQ(NewHandles(), -1);
}

using WritingTapeTest = ScopeTest;

// The body is `x *= 2; x *= 3`, and its last call stops half way.
TEST_F(WritingTapeTest, AWriteSoFarStandsAfterAnAbort) {
  for (int call = 0; call < 3; ++call) {
    rd_jit_begin(scope_, jit_, &x_, 1);
    Scale(scope_, x_, 2);
    Scale(scope_, x_, 3);
    rd_jit_end(scope_, nullptr, 0);
  }
  rd_jit_begin(scope_, jit_, &x_, 1);
  Scale(scope_, x_, 2);
  rd_capture_abort(scope_);
  EXPECT_THAT(Read(scope_, x_), ElementsAre(432, 864));
}

TEST_F(WritingTapeTest, AnotherScopeSeesAWriteSoFar) {
  const rd_scope other = rd_scope_create(0);
  for (int call = 0; call < 4; ++call) {
    const rd_tensor x = Vector(scope_, {1, 2});
    rd_jit_begin(scope_, jit_, &x, 1);
    Scale(scope_, x, 2);
    EXPECT_THAT(Read(other, x), ElementsAre(2, 4)) << "call " << call;
    Scale(scope_, x, 3);
    rd_jit_end(scope_, nullptr, 0);
    EXPECT_THAT(Read(scope_, x), ElementsAre(6, 12));
  }
  rd_release(other);
}

TEST_F(WritingTapeTest, AWriteThroughAnotherScopeFallsBetweenItsWrites) {
  const rd_scope other = rd_scope_create(0);
  for (const bool interferes : {false, false, false, true}) {
    const rd_tensor x = Vector(scope_, {1, 2});
    rd_jit_begin(scope_, jit_, &x, 1);
    Scale(scope_, x, 2);
    if (interferes) Apply(other, "assign", {Word(x), Word(Vector(other, {100, 200}))});
    Scale(scope_, x, 3);
    rd_jit_end(scope_, nullptr, 0);
    EXPECT_THAT(Read(scope_, x), interferes ? ElementsAre(300, 600) : ElementsAre(6, 12));
  }
  rd_release(other);
}

}  // namespace
}  // namespace rondel::c_api
