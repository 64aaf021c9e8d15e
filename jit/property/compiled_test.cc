// Random programs, compiled against interpreted.
#include <cstring>
#include <deque>
#include <memory>

#include "gtest/gtest.h"
#include "jit/property/compare.h"
#include "jit/property/guarded_memory.h"
#include "jit/property/random_program.h"
#include "jit/property/targets.h"
#include "jit/trace/program_recording.h"
#include "runtime/errors.h"
#include "runtime/program/program_call.h"

namespace rondel::property {
namespace {

using Flavor = RandomProgram::Flavor;

// One random program with its own captured tensors.
class Subject {
 public:
  Subject(uint64_t seed, const std::vector<Dim>& symbols, Flavor flavor, CompileOptions options)
      : source_(seed, symbols, flavor) {
    auto owned = std::make_unique<ProgramRecording>(options);
    ProgramRecording& recording = *owned;
    tracer_.Push(std::move(owned));
    std::vector<Tensor> arguments;
    for (const TensorType& type : source_.argument_types()) {
      arguments.push_back(recording.AddInput({}, {.type = type}).value());
    }
    for (const auto& [tensor, is_exact] : source_.Record(tracer_, arguments)) {
      recording.AddOutput({}, tensor);
      exact_.push_back(is_exact);
    }
    program_ = recording.Finish();
    tracer_.Pop();
  }

  const absl::StatusOr<std::shared_ptr<TracedProgram>>& program() const { return program_; }

  absl::Status Call(uint64_t seed, absl::Span<const Binding> values) {
    std::mt19937_64 random(seed);
    const Signature& signature = (*program_)->signature();
    std::deque<GuardedMemory> inputs;
    ProgramCall call(**program_);
    for (const Signature::Port& port : signature.inputs()) {
      const int input = static_cast<int>(inputs.size());
      std::vector<int64_t> sizes;
      for (const Dim& dim : port.type.shape) sizes.push_back(Evaluate(dim, values));
      RD_RETURN_IF_ERROR(call.DescribeTensor(input, {port.type.dtype, port.device, sizes}));
      const BufferRef elements =
          RandomElements(random, port.type.dtype, Evaluate(ElementCount(port.type.shape), values));
      call.PlaceInput(input, inputs.emplace_back(elements->size(), seed % 2 == 0).data());
      std::memcpy(inputs.back().data(), elements->data(), elements->size());
    }
    RD_RETURN_IF_ERROR(call.Bind());
    outputs_.clear();
    for (int i = 0; i < std::ssize(signature.outputs()); ++i) {
      call.PlaceOutput(i, outputs_.emplace_back(call.output(i).bytes, seed % 2 == 0).data());
    }
    return call.RunOnHost();
  }

  void ExpectSameAs(Subject& oracle) {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      EXPECT_TRUE(SameElements((*program_)->signature().outputs()[i].type.dtype, outputs_[i].data(),
                               oracle.outputs_[i].data(), outputs_[i].bytes(), exact_[i]))
          << "output " << i;
    }
    for (size_t i = 0; i < source_.captured().size(); ++i) {
      const BufferRef state = tracer_.Fetch(source_.captured()[i]).value();
      const BufferRef expected = tracer_.Fetch(oracle.source_.captured()[i]).value();
      EXPECT_TRUE(SameElements(source_.captured()[i].dtype(), state->data(), expected->data(),
                               state->size(), true))
          << "captured tensor " << i;
    }
  }

 private:
  RandomProgram source_;
  Tracer tracer_;
  absl::StatusOr<std::shared_ptr<TracedProgram>> program_;
  std::vector<bool> exact_;
  std::deque<GuardedMemory> outputs_;
};

// Returns the calls that gave results.
int Check(uint64_t seed, Flavor flavor) {
  std::vector<Dim> symbols = {Dim::Symbol("m", 0, 40), Dim::Symbol("n", 1, 20)};
  symbols.resize(seed % 3);
  Subject oracle(seed, symbols, flavor, {.level = {}, .schedule_level = {}, .interpret = true});
  CompileOptions options = OptionsFor(seed);
  options.switches = {
      .no_fusion = seed % 25 == 0, .no_planning = seed % 7 == 0, .poison = seed % 5 == 1};
  Subject compiled(seed, symbols, flavor, options);
  EXPECT_EQ(oracle.program().status(), absl::OkStatus());
  if (!oracle.program().ok()) return 0;
  SCOPED_TRACE((*oracle.program())->Text());
  EXPECT_EQ(compiled.program().status(), absl::OkStatus());
  if (!compiled.program().ok()) return 0;

  std::mt19937_64 random(seed);
  int compared = 0;
  for (int call = 0; call < (symbols.empty() ? 2 : 4); ++call) {
    std::vector<Binding> values;
    for (const Dim& symbol : symbols) {
      const auto [min, max] = symbol.Bounds();
      const auto range = static_cast<uint64_t>(call == 2 ? 2 : max - min + 1);
      values.push_back(
          {symbol.terms()[0].factors[0], min + static_cast<int64_t>(random() % range)});
    }
    const absl::Status expected = oracle.Call(seed + call, values);
    const absl::Status actual = compiled.Call(seed + call, values);
    EXPECT_NE(expected.code(), absl::StatusCode::kInternal) << expected;
    EXPECT_EQ(actual.code(), expected.code()) << actual << " against " << expected;
    // A failed run may have written state, as its message then says.
    if (absl::IsOutOfRange(actual) || testing::Test::HasFailure()) break;
    if (!actual.ok()) continue;
    compiled.ExpectSameAs(oracle);
    ++compared;
  }
  return compared;
}

void CheckAll(uint64_t count, absl::FunctionRef<Flavor(uint64_t seed)> flavor_of) {
  const std::vector<uint64_t> seeds = Seeds(count);
  int compared = 0;
  for (const uint64_t seed : seeds) {
    SCOPED_TRACE(testing::Message() << "RONDEL_SEEDS=" << seed << ":1");
    compared += Check(seed, flavor_of(seed));
    if (testing::Test::HasFailure()) return;
  }
  EXPECT_GE(compared, std::ssize(seeds) * 3 / 2 - 4) << "most calls should get as far as results";
}

TEST(RandomPrograms, CompileToWhatTheInterpreterGives) {
  CheckAll(600, [](uint64_t seed) { return seed % 7 == 6 ? Flavor::kRegions : Flavor::kOps; });
}

TEST(RandomLayers, CompileToWhatTheInterpreterGives) {
  CheckAll(100, [](uint64_t) { return Flavor::kLayers; });
}

}  // namespace
}  // namespace rondel::property
