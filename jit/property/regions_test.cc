// Random programs with branches and loops inside: mapped against looped, compiled against
// interpreted, and parsed against printed.
#include <memory>
#include <vector>

#include "gtest/gtest.h"
#include "jit/graph/build.h"
#include "jit/property/compare.h"
#include "jit/property/random_program.h"
#include "jit/trace/program_from_text.h"
#include "jit/trace/program_recording.h"
#include "jit/trace/vmap_recording.h"
#include "runtime/errors.h"

namespace rondel::property {
namespace {

constexpr int64_t kExamples = 3;

enum class Way : uint8_t { kLooped, kMapped };

// One random program, applied to each of several examples.
class Subject {
 public:
  Subject(uint64_t seed, Way way, const CompileOptions& options)
      : source_(seed, {}, RandomProgram::Flavor::kRegions),
        type_(source_.argument_types().front()) {
    type_.shape.insert(type_.shape.begin(), kExamples);
    tracer_.Push(std::make_unique<ProgramRecording>(options));
    auto& recording = static_cast<ProgramRecording&>(*tracer_.recording());
    const Tensor all(tracer_.Read(recording.AddInput({}, {.type = type_}).value()), Device::kCpu);
    for (const Tensor& result : way == Way::kMapped ? Map(all) : Loop(all)) {
      recording.AddOutput({}, result);
    }
    recording.AddOutput({}, all);
    program_ = recording.Finish().value();
    tracer_.Pop();
  }

  const TracedProgram& program() const { return *program_; }

  void Reparse(const CompileOptions& options) {
    absl::flat_hash_map<std::string, Tensor> weights;
    for (const Signature::Port& port : program_->definition().captured) {
      weights[port.name] = Tensor(program_->cells().cells()[weights.size()]);
    }
    program_ = ProgramFromText(program_->Text(), weights, options).value();
  }

  absl::Status Call(uint64_t seed) {
    std::mt19937_64 random(seed);
    const Value all(type_,
                    RandomElements(random, type_.dtype, ElementCount(type_.shape).constant()));
    RD_ASSIGN_OR_RETURN(seen_, program_->Call(tracer_, {Tensor(all, Device::kCpu)}));
    seen_.insert(seen_.end(), source_.captured().begin(), source_.captured().end());
    return absl::OkStatus();
  }

  void ExpectSameAs(Subject& oracle) {
    ASSERT_EQ(seen_.size(), oracle.seen_.size());
    for (size_t i = 0; i < seen_.size(); ++i) {
      ASSERT_EQ(seen_[i].type().ToString(), oracle.seen_[i].type().ToString());
      const BufferRef actual = tracer_.Fetch(seen_[i]).value();
      EXPECT_TRUE(SameElements(seen_[i].dtype(), actual->data(),
                               tracer_.Fetch(oracle.seen_[i]).value()->data(), actual->size(),
                               i >= exact_.size() || exact_[i]))
          << "tensor " << i;
    }
  }

 private:
  std::vector<Tensor> Record(const Tensor& example) {
    std::vector<Tensor> results;
    exact_.clear();
    for (const auto& [tensor, is_exact] : source_.Record(tracer_, {example})) {
      results.push_back(tensor);
      exact_.push_back(is_exact);
    }
    return results;
  }

  std::vector<Tensor> Map(const Tensor& all) {
    tracer_.Push(std::make_unique<VmapRecording>(tracer_.recording()));
    auto& recording = static_cast<VmapRecording&>(*tracer_.recording());
    for (const Tensor& result : Record(recording.AddInput(tracer_, all, 0).value())) {
      EXPECT_EQ(recording.AddOutput(result, 0), absl::OkStatus());
    }
    const std::unique_ptr<Recording> popped = tracer_.Pop();
    return Apply(tracer_, recording.Finish().value()).value();
  }

  std::vector<Tensor> Loop(const Tensor& all) {
    std::vector<std::vector<Value>> columns;
    for (int64_t i = 0; i < kExamples; ++i) {
      const Tensor row = all.View(build::SliceAxisOf(type_, 0, i, 1));
      const std::vector<Tensor> results =
          Record(row.View(build::ReshapeOf(row.type(), source_.argument_types().front().shape)));
      columns.resize(results.size());
      for (size_t j = 0; j < results.size(); ++j) {
        columns[j].push_back(build::Unsqueeze(tracer_.Read(results[j]), 0));
      }
    }
    std::vector<Tensor> stacked;
    stacked.reserve(columns.size());
    for (const auto& column : columns) stacked.emplace_back(build::Concat(column, 0), Device::kCpu);
    return stacked;
  }

  RandomProgram source_;
  TensorType type_;
  Tracer tracer_;
  std::shared_ptr<TracedProgram> program_;
  std::vector<bool> exact_;
  // The last call's results, and then the captured tensors.
  std::vector<Tensor> seen_;
};

// Calls `check` with each seed, for whether it compared results.
template <typename Check>
void ForSeeds(uint64_t count, const Check& check) {
  const std::vector<uint64_t> seeds = Seeds(count);
  int compared = 0;
  for (const uint64_t seed : seeds) {
    SCOPED_TRACE(testing::Message() << "RONDEL_SEEDS=" << seed << ":1");
    compared += check(seed) ? 1 : 0;
    if (testing::Test::HasFailure()) return;
  }
  EXPECT_GE(compared, std::ssize(seeds) * 3 / 4) << "most programs should get as far as results";
}

bool Compare(uint64_t seed, Subject& subject, Subject& oracle) {
  SCOPED_TRACE(subject.program().Text());
  for (int call = 0; call < 2; ++call) {
    const absl::Status expected = oracle.Call(seed + call);
    const absl::Status actual = subject.Call(seed + call);
    EXPECT_TRUE(expected.ok() || absl::IsOutOfRange(expected)) << expected;
    // Unrolled, a write that a later example replaces is never computed, nor are its checks.
    EXPECT_TRUE(absl::IsOutOfRange(actual) || (actual.ok() && expected.ok())) << actual;
    if (!actual.ok() || !expected.ok()) return false;
    subject.ExpectSameAs(oracle);
  }
  return true;
}

TEST(RandomRegions, MapToWhatALoopGives) {
  ForSeeds(300, [](uint64_t seed) {
    Subject mapped(seed, Way::kMapped, {.interpret = true});
    Subject looped(seed, Way::kLooped, {.interpret = true});
    return Compare(seed, mapped, looped);
  });
}

TEST(RandomRegions, CompileToWhatTheInterpreterGives) {
  ForSeeds(100, [](uint64_t seed) {
    const Way way = seed % 2 == 0 ? Way::kMapped : Way::kLooped;
    Subject compiled(seed, way, {.switches = {.poison = seed % 4 < 2, .verify = true}});
    Subject interpreted(seed, way, {.interpret = true});
    return Compare(seed, compiled, interpreted);
  });
}

TEST(RandomRegions, ParseToTheSameTextAndResults) {
  ForSeeds(200, [](uint64_t seed) {
    Subject parsed(seed, Way::kMapped, {.interpret = true});
    Subject printed(seed, Way::kMapped, {.interpret = true});
    parsed.Reparse({.interpret = true});
    EXPECT_EQ(parsed.program().Text(), printed.program().Text());
    return Compare(seed, parsed, printed);
  });
}

}  // namespace
}  // namespace rondel::property
