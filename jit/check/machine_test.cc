// Kernels that are traced, and then run by the machine: as a step of a compiled program, and inside
// the interpreter.
#include <cmath>
#include <functional>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "jit/check/finding.h"
#include "jit/property/kernel_program.h"
#include "runtime/counters.h"
#include "runtime/errors.h"
#include "runtime/program/load.h"

namespace rondel::check {
namespace {

using enum DType;
using enum Access::Kind;
using enum Finding::Kind;
using property::KernelProgram;
using property::KernelWriter;
using property::List;
using property::Slice;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using testing::UnorderedElementsAre;
using Copies = CheckOptions::Copies;
using Uninitialized = CheckOptions::Uninitialized;

const TensorType kVector = {kFloat32, {4}};
// It declares a grid first, if it has one.
using Body = std::function<void(KernelWriter&, const Tensor& argument)>;

// The argument is 1, 2, 3 and so on.
int64_t Counting(int /*input*/, int64_t position) { return position + 1; }

KernelProgram ProgramOf(const Body& body, std::optional<CheckOptions> check, bool interpret,
                        const TensorType& type = kVector) {
  return {
      {.interpret = interpret}, {{.type = type}}, [&](KernelWriter& w, absl::Span<const Tensor> x) {
        w.Begin(check);
        body(w, x[0]);
        return w.End();
      }};
}

class MachineTest : public testing::TestWithParam<bool> {
 protected:
  static absl::StatusOr<KernelProgram::Results> Try(const Body& body, CheckOptions check = {}) {
    return ProgramOf(body, check, /*interpret=*/GetParam()).Call(Counting);
  }

  static std::vector<double> ResultOf(const Body& body, CheckOptions check = {}) {
    return Try(body, check).value().front();
  }

  static Finding FindingOf(const Body& body, CheckOptions check = {}) {
    const absl::Status status = Try(body, check).status();
    EXPECT_EQ(status.code(), KernelCheckError.code) << status;
    return Finding::Parse(status.message()).value_or(Finding());
  }
};

INSTANTIATE_TEST_SUITE_P(CompiledAndInterpreted, MachineTest, testing::Bool());

Body StagedCopy(bool waits_first) {
  return [=](KernelWriter& w, const Tensor& x) {
    const Tensor buffer = w.Scratch("buffer", kVector);
    const Tensor done = w.Semaphores("done");
    w.Store(buffer, {}, -1);
    w.Locate("start");
    w.Op("start_copy", {w.Input("x", x), buffer, done});
    if (waits_first) w.Op("wait_copy", {done});
    w.Locate("load");
    w.Store(w.Output("out", {kFloat32, {2}}), {}, w.Load(buffer, {Slice(2)}));
    if (!waits_first) w.Op("wait_copy", {done});
  };
}

TEST_P(MachineTest, AReadRacesWithACopyUntilItsWait) {
  for (const Copies copies : {Copies::kOnWait, Copies::kOnStart}) {
    EXPECT_THAT(ResultOf(StagedCopy(true), {.copies = copies}), ElementsAre(3, 4));
    EXPECT_EQ(
        FindingOf(StagedCopy(false), {.copies = copies}),
        (Finding{
            kRace, "subject", "buffer", {2}, {{kCopyWrite, {}, "start"}, {kRead, {}, "load"}}}));
  }
  EXPECT_THAT(ResultOf(StagedCopy(false), {.races = false}), ElementsAre(-1, -1));
  EXPECT_THAT(ResultOf(StagedCopy(false), {.races = false, .copies = Copies::kOnStart}),
              ElementsAre(3, 4));
}

TEST_P(MachineTest, CopiesRaceWithEachOtherAndWithThemselves) {
  // Copies [0:2] to [2:4], and then two elements from and to these places.
  const auto two_copies = [](int from, int to) -> Body {
    return [=](KernelWriter& w, const Tensor&) {
      const Tensor out = w.Output("out", {kInt32, {8}});
      const Tensor done = w.Semaphores("done");
      w.Store(out, {}, w.Op("astype", {w.Op("arange", {8}), kInt32}));
      w.Op("start_copy", {w.At(out, {Slice(0, 2)}), w.At(out, {Slice(2, 4)}), done});
      w.Op("start_copy",
           {w.At(out, {Slice(from, from + 2)}), w.At(out, {Slice(to, to + 2)}), done});
      for (int i = 0; i < 2; ++i) w.Op("wait_copy", {done});
    };
  };
  const auto race = [](int64_t element, Access::Kind first, Access::Kind second) {
    return Finding{kRace, "subject", "out", {element}, {{first}, {second}}};
  };
  EXPECT_THAT(ResultOf(two_copies(0, 4)), ElementsAre(0, 1, 0, 1, 0, 1, 6, 7));
  EXPECT_EQ(FindingOf(two_copies(6, 3)), race(3, kCopyWrite, kCopyWrite));
  EXPECT_EQ(FindingOf(two_copies(3, 6)), race(3, kCopyWrite, kCopyRead));
  EXPECT_EQ(FindingOf(two_copies(6, 0)), race(0, kCopyRead, kCopyWrite));
  EXPECT_EQ(FindingOf(two_copies(5, 6)), race(6, kCopyRead, kCopyWrite));
}

TEST_P(MachineTest, ParallelStepsRaceWhateverTheSeed) {
  const auto overlapping = [](bool is_parallel) -> Body {
    return [=](KernelWriter& w, const Tensor& x) {
      w.Axis(2);
      const Tensor start = w.Op("multiply", {w.Axis(2, is_parallel), 3});
      w.Store(w.Output("out", {kFloat32, {7}}), {w.Span(start, 4)}, w.Load(w.Input("x", x)));
    };
  };
  EXPECT_THAT(ResultOf(overlapping(false)), ElementsAre(1, 2, 3, 1, 2, 3, 4));
  for (int64_t seed = 0; seed < 6; ++seed) {
    const Finding found = FindingOf(overlapping(true), {.seed = seed});
    EXPECT_EQ(found.kind, kRace);
    EXPECT_THAT(found.element, ElementsAre(3));
    EXPECT_THAT(found.accesses,
                UnorderedElementsAre(Access{kWrite, {0, 0}}, Access{kWrite, {0, 1}}));
  }
}

TEST_P(MachineTest, AReadThatRunsBeforeAParallelWriteIsARaceToo) {
  const Body sum = [](KernelWriter& w, const Tensor& x) {
    const Tensor i = w.Axis(4, /*is_parallel=*/true);
    const Tensor out = w.Output("out", {kFloat32, {}});
    w.When(w.Op("equal", {i, 0}), [&] { w.Store(out, {}, 0); });
    w.Store(out, {}, w.Op("add", {w.Load(out), w.Load(w.Input("x", x), {i})}));
  };
  for (int64_t seed = 0; seed < 8; ++seed) EXPECT_EQ(FindingOf(sum, {.seed = seed}).kind, kRace);
}

TEST_P(MachineTest, ParallelStepsMayShareWhatNoneWrites) {
  const auto reading = [](int element) -> Body {
    return [=](KernelWriter& w, const Tensor& x) {
      const Tensor i = w.Axis(3, /*is_parallel=*/true);
      const Tensor out = w.Output("out", kVector, x);
      w.Store(out, {i}, w.Load(out, {element}));
    };
  };
  for (int64_t seed = 0; seed < 6; ++seed) {
    EXPECT_THAT(ResultOf(reading(3), {.seed = seed}), Each(4));
    EXPECT_THAT(FindingOf(reading(1), {.seed = seed}).element, ElementsAre(1));
  }
}

TEST_P(MachineTest, SpinningOnAnotherStepIsARaceAndNoHang) {
  const auto spinning = [](int setter) -> Body {
    return [=](KernelWriter& w, const Tensor& x) {
      const Tensor i = w.Axis(2, /*is_parallel=*/true);
      const Tensor flags = w.Output("flags", kVector, x);
      w.When(w.Op("equal", {i, setter}), [&] { w.Store(flags, {0}, 0); });
      const Tensor last =
          w.While([&](const Tensor& seen) { return w.Op("not_equal", {seen, 0}); },
                  w.Load(flags, {0}), [&](const Tensor&) { return w.Load(flags, {0}); });
      w.Store(flags, {w.Op("add", {i, 1})}, last);
    };
  };
  for (const int setter : {0, 1}) EXPECT_EQ(FindingOf(spinning(setter)).kind, kRace);
  EXPECT_THAT(Try(spinning(2)).status().message(), HasSubstr("a loop never ends"));
}

TEST_P(MachineTest, UninitializedMemoryIsAFindingOrAChosenValue) {
  const auto partial = [](DType dtype, bool reads) -> Body {
    return [=](KernelWriter& w, const Tensor&) {
      const Tensor out = w.Output("out", {dtype, {2}});
      const Tensor first = reads ? w.Scratch("scratch", {dtype, {2}}) : out;
      w.Store(first, {0}, true);
      if (reads) w.Store(out, {}, w.Load(first));
    };
  };
  EXPECT_EQ(FindingOf(partial(kInt8, true)),
            (Finding{kUninitialized, "subject", "scratch", {1}, {{kRead}}}));
  EXPECT_EQ(FindingOf(partial(kInt8, false)), (Finding{kUninitialized, "subject", "out", {1}}));
  for (const bool reads : {false, true}) {
    const CheckOptions nan = {.uninitialized = Uninitialized::kNan};
    EXPECT_THAT(ResultOf(partial(kBFloat16, reads), nan), ElementsAre(1, IsNan()));
    EXPECT_THAT(ResultOf(partial(kInt16, reads), nan), ElementsAre(1, 32767));
    EXPECT_THAT(ResultOf(partial(kFloat32, reads), {.uninitialized = Uninitialized::kZero}),
                ElementsAre(1, 0));
  }
}

TEST_P(MachineTest, ScratchLastsForOneStrand) {
  const auto counting = [](bool is_parallel) -> Body {
    return [=](KernelWriter& w, const Tensor&) {
      const Tensor i = w.Axis(3, is_parallel);
      const Tensor count = w.Scratch("count", {kInt32, {}});
      w.Store(count, {}, w.Op("add", {w.Load(count), 1}));
      w.Store(w.Output("out", {kInt32, {3}}), {i}, w.Load(count));
    };
  };
  const CheckOptions zero = {.uninitialized = Uninitialized::kZero};
  EXPECT_THAT(ResultOf(counting(false), zero), ElementsAre(1, 2, 3));
  EXPECT_THAT(ResultOf(counting(true), zero), Each(1));
}

Body Blocked(int steps, int index) {
  return [=](KernelWriter& w, const Tensor& x) {
    const Tensor block = w.Block(w.Input("x", x), {3}, {w.Axis(steps)});
    w.Store(w.Output("out", {kFloat32, {2}}), {}, w.Load(block, {w.Span(w.Number(index), 2)}));
  };
}

TEST_P(MachineTest, AnAccessStaysInItsBlockAndABlockStartsInItsArray) {
  EXPECT_THAT(ResultOf(Blocked(2, 0)), ElementsAre(4, 0));
  EXPECT_EQ(FindingOf(Blocked(3, 0)), (Finding{kOutOfBounds, "subject", "x", {6}, {{kRead, {2}}}}));
  EXPECT_EQ(FindingOf(Blocked(2, 2)), (Finding{kOutOfBounds, "subject", "x", {3}, {{kRead, {0}}}}));
  EXPECT_THAT(FindingOf(Blocked(2, -1)).element, ElementsAre(-1));
}

TEST_P(MachineTest, AnIndexStaysInItsPartOfAReference) {
  const auto in_part = [](int index) -> Body {
    return [=](KernelWriter& w, const Tensor& x) {
      const Tensor part = w.At(w.Input("x", x), {Slice(1, 3)});
      w.Store(w.Output("out", {kFloat32, {}}), {}, w.Load(part, {w.Number(index)}));
    };
  };
  EXPECT_THAT(ResultOf(in_part(1)), ElementsAre(3));
  EXPECT_EQ(FindingOf(in_part(2)).kind, kOutOfBounds);
}

TEST_P(MachineTest, StartsAndWaitsMustPair) {
  const auto pairing = [](int starts, int waits) -> Body {
    return [=](KernelWriter& w, const Tensor& x) {
      const Tensor i = w.Axis(4);
      const Tensor from = w.At(w.Input("x", x), {i});
      const Tensor to = w.At(w.Output("out", kVector), {i});
      const Tensor done = w.At(w.Semaphores("done", {2}), {1});
      w.When(w.Op("less", {i, starts}), [&] { w.Op("start_copy", {from, to, done}); });
      w.When(w.Op("equal", {i, 3}), [&] {
        for (int count = 0; count < waits; ++count) w.Op("wait_copy", {done});
      });
    };
  };
  EXPECT_THAT(ResultOf(pairing(4, 4)), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(FindingOf(pairing(3, 4)),
            (Finding{kUnmatchedWait, "subject", "done", {1}, {{kWait, {3}}}}));
  EXPECT_EQ(FindingOf(pairing(4, 2)),
            (Finding{kUnfinishedCopy, "subject", "done", {1}, {{kCopyWrite, {2}}}}));
}

TEST_P(MachineTest, SkippedFloatsAreInfinityAndCostNothing) {
  const Body vast = [](KernelWriter& w, const Tensor& x) {
    const Tensor first = w.Load(w.Input("x", x), {0});
    const Tensor matrix = w.Op("broadcast_to", {first, List({100'000, 100'000})});
    w.Store(w.Output("floats", kVector), {}, w.Op("sum", {w.Op("matmul", {matrix, matrix})}));
    w.Store(w.Output("integers", {kInt64, {2}}), {}, w.Op("add", {w.Op("arange", {2}), 5}));
  };
  EXPECT_THAT(Try(vast, {.skip_floating_point = true}).value(),
              ElementsAre(Each(INFINITY), ElementsAre(5, 6)));
  EXPECT_THAT(ResultOf(StagedCopy(true), {.skip_floating_point = true}), Each(INFINITY));
  EXPECT_EQ(FindingOf(StagedCopy(false), {.skip_floating_point = true}).kind, kRace);
}

TEST_P(MachineTest, ALoopThatAwaitsSkippedFloatsIsRefused) {
  const Body halving = [](KernelWriter& w, const Tensor& x) {
    const Tensor out = w.Output("out", {kFloat32, {}});
    const Tensor last = w.While([&](const Tensor& y) { return w.Op("greater", {y, 1}); },
                                w.Load(w.Input("x", x), {2}),
                                [&](const Tensor& y) {
                                  w.Store(out, {}, y);
                                  return w.Op("divide", {y, 2});
                                });
    w.Store(out, {}, last);
  };
  EXPECT_THAT(ResultOf(halving), ElementsAre(0.75));
  EXPECT_THAT(Try(halving, {.skip_floating_point = true}).status().message(),
              HasSubstr("without skip_floating_point"));
}

TEST_P(MachineTest, AGridFromDataMayBeEmptyButNotNegative) {
  const auto sized = [](int64_t size) {
    KernelProgram program({.interpret = GetParam()}, {{.type = {kInt32, {}}}},
                          [](KernelWriter& w, absl::Span<const Tensor> x) {
                            w.Begin(CheckOptions());
                            const Tensor i = w.Axis(x[0]);
                            w.Store(w.Output("out", {kInt64, {}}), {}, i);
                            return w.End();
                          });
    return program.Call([&](int, int64_t) { return size; });
  };
  EXPECT_THAT(sized(5).value(), ElementsAre(ElementsAre(4)));
  EXPECT_EQ(Finding::Parse(sized(0).status().message()).value().kind, kUninitialized);
  EXPECT_EQ(sized(-1).status().code(), IndexError.code);
}

TEST_P(MachineTest, AVastGridCanBeStopped) {
  const Body vast = [](KernelWriter& w, const Tensor&) {
    for (int axis = 0; axis < 3; ++axis) w.Axis(kMaxGridSize, /*is_parallel=*/axis > 0);
    w.Store(w.Output("out", kVector), {}, 0);
  };
  KernelProgram program = ProgramOf(vast, CheckOptions(), GetParam());
  int asked = 0;
  const std::function<absl::Status()> stop = [&] {
    return ++asked < 100 ? absl::OkStatus() : CancelledError("stopped");
  };
  EXPECT_EQ(program.Call(Counting, {}, &stop).status().code(), CancelledError.code);
}

TEST_P(MachineTest, RunsInsideABranchOfALoop) {
  KernelProgram program(
      {.interpret = GetParam()}, {{.type = kVector}},
      [](KernelWriter& w, absl::Span<const Tensor> x) {
        return std::vector{w.For(4, x[0], [&](const Tensor& trip, const Tensor& state) {
          const auto doubled = [&] {
            w.Begin(CheckOptions());
            const Tensor out = w.Output("out", kVector, state);
            w.Store(out, {}, w.Op("add", {w.Load(out), w.Load(w.Input("x", state))}));
            return w.End().front();
          };
          return w.Cond(w.Op("not_equal", {trip, 1}), doubled, [&] { return state; });
        })};
      });
  EXPECT_THAT(program.Call(Counting).value(), ElementsAre(ElementsAre(8, 16, 24, 32)));
}

TEST(Reference, ABadAccessIsAnIndexError) {
  const absl::Status status = ProgramOf(Blocked(2, 2), {}, true).Call(Counting).status();
  EXPECT_EQ(status.code(), IndexError.code);
  EXPECT_THAT(status.message(), HasSubstr("index 3 is out of range"));
}

TEST(CheckedStep, CompilesNothingForAnotherSize) {
  const Dim n = Dim::Symbol("n", 1, 100);
  const Body negate = [&](KernelWriter& w, const Tensor& x) {
    w.Store(w.Output("out", x.type()), {}, w.Op("negative", {w.Load(w.Input("x", x))}));
  };
  KernelProgram program = ProgramOf(negate, CheckOptions(), false, {kFloat32, {n}});
  const int64_t compiles = ValueOf(Counter::kCompiles);
  for (const int64_t size : {3, 70}) {
    EXPECT_EQ(program.Call(Counting, {{n.terms()[0].factors[0], size}}).value()[0].back(), -size);
  }
  EXPECT_EQ(ValueOf(Counter::kCompiles), compiles);
}

TEST(CheckedStep, ServesManyThreadsAtOnce) {
  const Body scale = [](KernelWriter& w, const Tensor& x) {
    const Tensor i = w.Axis(4, /*is_parallel=*/true);
    w.Store(w.Output("out", kVector), {i}, w.Op("multiply", {w.Load(w.Input("x", x), {i}), 2}));
  };
  KernelProgram program = ProgramOf(scale, CheckOptions(), false);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int64_t number = 0; number < 4; ++number) {
    threads.emplace_back([&program, number] {
      for (int call = 0; call < 200; ++call) {
        EXPECT_THAT(program.Call([&](int, int64_t) { return number; }).value()[0],
                    Each(2 * number));
      }
    });
  }
}

TEST(CheckedStep, LoadsOnlyWhereThereIsACompiler) {
  KernelProgram program = ProgramOf(StagedCopy(false), CheckOptions(), false);
  const SavedProgram saved = program.program().Pack({}).value();
  const absl::Status refusal = LoadProgram(saved, {}).status();
  EXPECT_EQ(refusal.code(), UnsupportedError.code);
  EXPECT_THAT(refusal.message(), HasSubstr("checker, which needs the full library"));
  KernelProgram loaded(TracedProgram::Load(saved, {}));
  EXPECT_EQ(loaded.Call(Counting).status(), program.Call(Counting).status());
  EXPECT_EQ(loaded.Call(Counting).status().code(), KernelCheckError.code);
}

}  // namespace
}  // namespace rondel::check
