// Random kernels: compiled and checked against interpreted, and with a wait or a store left out.
#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "gtest/gtest.h"
#include "jit/check/finding.h"
#include "jit/property/compare.h"
#include "jit/property/random_kernel.h"
#include "jit/property/targets.h"
#include "runtime/errors.h"

namespace rondel::property {
namespace {

using check::Finding;
using Results = KernelProgram::Results;

constexpr CompileOptions kInterpreted = {.interpret = true};

class Subject {
 public:
  Subject(uint64_t seed, const CompileOptions& options, std::optional<CheckOptions> check = {},
          int omitted = RandomKernel::kOmitNothing)
      : kernel_(seed),
        program_(options, kernel_.inputs(), [&](KernelWriter& writer, absl::Span<const Tensor> x) {
          return kernel_.Record(writer, x, check, omitted);
        }) {}

  const RandomKernel& kernel() const { return kernel_; }
  std::string Text() const { return program_.status().ok() ? program_.program().Text() : ""; }

  // Where the rows are a symbol, the first call has nearly all, and the third has none.
  int calls() const { return kernel_.rows().is_constant() ? 2 : 3; }
  absl::StatusOr<Results> Call(int call) {
    std::vector<Binding> symbols;
    kernel_.rows().ForEachSymbol([&](const AtomRef& rows) {
      symbols.push_back({rows, call == 0   ? rows->bounds.max - 1
                               : call == 1 ? rows->bounds.max / 3
                                           : 0});
    });
    return program_.Call(
        [&](int input, int64_t position) { return kernel_.ElementOf(call, input, position); },
        symbols);
  }

 private:
  RandomKernel kernel_;
  KernelProgram program_;
};

void ExpectSame(Subject& subject, Subject& oracle) {
  SCOPED_TRACE(oracle.Text());
  for (int call = 0; call < oracle.calls() && !testing::Test::HasFailure(); ++call) {
    const absl::StatusOr<Results> expected = oracle.Call(call);
    const absl::StatusOr<Results> actual = subject.Call(call);
    ASSERT_EQ(expected.status(), absl::OkStatus());
    ASSERT_EQ(actual.status(), absl::OkStatus());
    for (size_t i = 0; i < expected->size(); ++i) {
      const auto [got, wanted] = std::ranges::mismatch((*actual)[i], (*expected)[i]);
      EXPECT_TRUE(got == (*actual)[i].end())
          << "in call " << call << ", element " << got - (*actual)[i].begin() << " of result " << i
          << " is " << *got << ", not " << *wanted;
    }
  }
}

void ExpectFinding(uint64_t seed, const CompileOptions& options, const CheckOptions& check,
                   int omitted) {
  Subject mutant(seed, options, check, omitted);
  SCOPED_TRACE(testing::Message() << "without statement " << omitted << "\n" << mutant.Text());
  const absl::Status status = mutant.Call(0).status();
  ASSERT_EQ(status.code(), KernelCheckError.code) << status;
  const Finding::Kind kind = Finding::Parse(status.message()).value().kind;
  if (mutant.kernel().essentials()[omitted] == RandomKernel::Essential::kWait) {
    EXPECT_TRUE(kind == Finding::Kind::kRace || kind == Finding::Kind::kUnfinishedCopy) << status;
  } else {
    EXPECT_EQ(kind, Finding::Kind::kUninitialized) << status;
  }
}

CheckOptions CheckFor(uint64_t seed) {
  return {.copies = seed % 2 == 0 ? CheckOptions::Copies::kOnWait : CheckOptions::Copies::kOnStart,
          .seed = static_cast<int64_t>(seed)};
}

void ForSeeds(uint64_t count, absl::FunctionRef<void(uint64_t seed)> check) {
  for (const uint64_t seed : Seeds(count)) {
    SCOPED_TRACE(testing::Message() << "RONDEL_SEEDS=" << seed << ":1");
    check(seed);
    if (testing::Test::HasFailure()) return;
  }
}

TEST(RandomKernels, CompileToWhatTheInterpreterGives) {
  ForSeeds(150, [](uint64_t seed) {
    CompileOptions options = OptionsFor(seed);
    options.switches = {.poison = seed % 3 == 1, .verify = true};
    Subject compiled(seed, options);
    Subject oracle(seed, kInterpreted);
    ExpectSame(compiled, oracle);
  });
}

TEST(RandomKernels, GetNoFindingAndTheSameResultFromTheChecker) {
  ForSeeds(40, [](uint64_t seed) {
    Subject checked(seed, {.switches = {.poison = true, .verify = true}}, CheckFor(seed));
    Subject oracle(seed, kInterpreted);
    ExpectSame(checked, oracle);
    const size_t count = checked.kernel().essentials().size();
    if (count > 0 && seed % 4 == 0)
      ExpectFinding(seed, {}, CheckFor(seed), static_cast<int>(seed / 4 % count));
  });
}

TEST(RandomKernels, MostlyDependOnTheirDataAndHaveSomethingToOmit) {
  constexpr int kCount = 100;
  int varied = 0;
  std::map<RandomKernel::Essential, int> essentials;
  for (int seed = 0; seed < kCount; ++seed) {
    Subject oracle(seed, kInterpreted);
    varied += oracle.Call(0).value().front() != oracle.Call(1).value().front() ? 1 : 0;
    for (const RandomKernel::Essential kind : oracle.kernel().essentials()) ++essentials[kind];
  }
  EXPECT_GE(varied, kCount * 3 / 4);
  EXPECT_GE(essentials[RandomKernel::Essential::kWait], kCount / 2);
  EXPECT_GE(essentials[RandomKernel::Essential::kInitialization], kCount);
}

// With its arithmetic interpreted, the checker needs no compiler and gets through many more.
TEST(RandomKernels, GetAFindingWithoutAnyOneEssentialStatement) {
  ForSeeds(200, [](uint64_t seed) {
    CheckOptions check = CheckFor(seed);
    Subject checked(seed, kInterpreted, check);
    Subject oracle(seed, kInterpreted);
    ExpectSame(checked, oracle);
    for (int omitted = 0; omitted < std::ssize(checked.kernel().essentials()); ++omitted) {
      check = CheckFor(seed + omitted);
      check.skip_floating_point = (seed + omitted) % 3 == 0;
      ExpectFinding(seed, kInterpreted, check, omitted);
    }
  });
}

}  // namespace
}  // namespace rondel::property
