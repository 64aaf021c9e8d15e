// Random functions and callers, jitted against plain.
#include "c_api/rondel.h"
#include "gtest/gtest.h"
#include "jit/property/compare.h"
#include "jit/property/scenario.h"
#include "jit/trace/evaluate.h"

namespace rondel::property {
namespace {

// On the interpreter, many more programs fit in the same time.
constexpr bool kInterprets = RONDEL_INTERPRET;

TEST(RandomScenarios, JitGivesWhatPlainCodeGives) {
  if (kInterprets) EvaluateOnInterpreterForTesting();
  const int64_t handles = rd_counter_value(RD_COUNTER_HANDLES_LIVE);
  const std::vector<uint64_t> seeds = Seeds(kInterprets ? 3000 : 100);
  int64_t skipped_bodies = 0;
  int64_t replays = 0;
  for (const uint64_t seed : seeds) {
    SCOPED_TRACE(testing::Message() << "RONDEL_SEEDS=" << seed << ":1");
    const Observations plain = RunScenario(seed, Calling::kPlain);
    for (const Calling calling :
         {Calling::kJit, Calling::kJitWithDynamicAxes, Calling::kJitWithGuards}) {
      SCOPED_TRACE(testing::Message() << "way of calling " << static_cast<int>(calling));
      const Observations jitted = RunScenario(seed, calling);
      ASSERT_EQ(jitted.tensors, plain.tensors);
      skipped_bodies += jitted.skipped_bodies;
      replays += jitted.replays;
    }
    ASSERT_EQ(rd_counter_value(RD_COUNTER_HANDLES_LIVE), handles);
    if (HasFailure()) return;
  }
  // Otherwise the comparison would say little about what jit caches.
  EXPECT_GE(skipped_bodies, std::ssize(seeds) * 2 - 10);
  EXPECT_GE(replays, std::ssize(seeds) * 10 - 50);
}

}  // namespace
}  // namespace rondel::property
