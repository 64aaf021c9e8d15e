// Whatever its arguments, an op gives a clear error or a valid graph.

#include <cmath>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "jit/graph/build.h"
#include "jit/graph/verify.h"
#include "jit/ops/apply.h"
#include "jit/ops/dispatch.h"
#include "jit/trace/program_recording.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

using List = Argument::List;

class ArgumentMaker {
 public:
  explicit ArgumentMaker(uint64_t seed) : random_(seed) {}

  // Small changes to arguments that an op accepts reach deeper than fresh ones would.
  List Mutate(List arguments) {
    if (arguments.empty()) {
      for (size_t count = 1 + Below(3); count > 0; --count) arguments.push_back(Any());
    } else if (Below(8) == 0) {
      arguments.pop_back();
    }
    for (size_t changes = Below(3); changes > 0; --changes) {
      const size_t place = Below(arguments.size() + 1);
      if (place == arguments.size()) arguments.emplace_back();
      arguments[place] = Any();
    }
    return arguments;
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }

  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  Dim Size() {
    if (Below(4) != 0) return 2;
    return OneOf<Dim>({0, 1, 1, 3, 4, n_, m_, n_ + 1, int64_t{1} << 40});
  }

  Argument AnyTensor() {
    Shape shape(Below(40) == 0 ? kMaxRank : Below(5));
    for (Dim& size : shape) size = Size();
    if (IsOversized(shape)) shape.resize(1);
    const DType dtype = Below(2) == 0 ? OneOf({DType::kFloat32, DType::kInt64})
                                      : static_cast<DType>(Below(kDTypeCount));
    const Device device = Below(40) == 0 ? Device::kCpu1 : Device::kCpu;
    return {Tensor(build::Parameter({dtype, shape}), device)};
  }

  Argument AnyInteger() {
    switch (Below(8)) {
      case 0:
        return {OneOf<int64_t>({INT64_MIN, INT64_MIN + 1, INT64_MAX, INT32_MAX, kMaxElements,
                                -kMaxElements, kMaxRank, kDTypeCount - 1, kDTypeCount - 4})};
      case 1:
        return {OneOf<Dim>({n_, m_, -m_, n_ - 3, n_ * m_, n_ * INT64_MAX})};
      default:
        return {static_cast<int64_t>(Below(7)) - 2};
    }
  }

  Argument AnyList(int depth) {
    const size_t kind = Below(depth < 2 ? 3 : 2);
    List items(Below(40) == 0 ? 40 : Below(5));
    for (Argument& item : items) {
      item = kind == 0 ? AnyInteger() : kind == 1 ? AnyTensor() : Any(depth + 1);
    }
    return {items};
  }

  Argument Any(int depth = 0) {
    const auto bound = [&] { return Below(3) == 0 ? Argument() : AnyInteger(); };
    switch (Below(16)) {
      case 0:
        return {};
      case 1:
        return {Below(2) == 0};
      case 2:
        return {OneOf<double>({0.0, 0.5, -1.5, 2.0, 1e300, 1e-300, INFINITY, NAN})};
      case 3:
        return {Argument::Slice{{bound(), bound(), bound()}}};
      case 4:
        return Below(2) == 0 ? Argument{Argument::Ellipsis()} : Argument{UINT64_MAX};
      case 5:
      case 6:
      case 7:
        return AnyInteger();
      case 8:
      case 9:
        return AnyList(depth);
      default:
        return AnyTensor();
    }
  }

  std::mt19937_64 random_;
  const Dim n_ = Dim::Symbol("n", 0, 100);
  const Dim m_ = Dim::Symbol("m", 1, 8);
};

absl::Status VerifyAll(const Value& value, absl::flat_hash_set<uint64_t>& seen) {
  if (!seen.insert(value->serial()).second || value->opcode() == Opcode::kBuffer) {
    return absl::OkStatus();
  }
  std::vector<TensorType> types;
  for (const Value& operand : value->operands()) {
    RD_RETURN_IF_ERROR(VerifyAll(operand, seen));
    types.push_back(operand.type());
  }
  const absl::Status status = Verify(value->operation(), types);
  return status.ok() ? status : BlameNode(*value.node(), status);
}

// The op's error, or the verifier's in what the op returned or wrote.
absl::Status ApplyAndVerify(Tracer& tracer, int64_t op, List& arguments) {
  absl::flat_hash_set<uint64_t> seen;
  RD_ASSIGN_OR_RETURN(const std::vector<Tensor> results, ApplyOp(tracer, op, arguments));
  for (const Tensor& result : results) RD_RETURN_IF_ERROR(VerifyAll(tracer.Read(result), seen));
  if (auto* written = std::get_if<Tensor>(&arguments[0].value); written && results.empty()) {
    RD_RETURN_IF_ERROR(VerifyAll(tracer.Read(*written), seen));
    *written = Tensor(build::Parameter(written->type()), written->device());
  }
  return absl::OkStatus();
}

TEST(RandomArguments, GiveClearErrorsOrValidGraphs) {
  constexpr int kAcceptedCalls = 200;
  constexpr int kMaxCalls = 200'000;
  for (int64_t op = 0; op < std::ssize(ops::Entries()); ++op) {
    const std::string name = ops::Entries()[op].name;
    ArgumentMaker maker(op);
    // Under compile nothing is computed, and symbols may be unbound.
    Tracer tracer;
    tracer.Push(std::make_unique<ProgramRecording>(CompileOptions()));
    List last_accepted;
    int accepted = 0;
    for (int call = 0; call < kMaxCalls && accepted < kAcceptedCalls; ++call) {
      List arguments = maker.Mutate(last_accepted);
      const absl::Status status = ApplyAndVerify(tracer, op, arguments);
      if (!status.ok()) {
        ASSERT_NE(status.code(), InternalError.code) << name << ": " << status;
        ASSERT_TRUE(absl::StartsWith(status.message(), name)) << status;
      }
      // An op that must read a value gets this far, and is then refused.
      if (status.ok() || status.code() == JitError.code) {
        last_accepted = std::move(arguments);
        ++accepted;
      }
    }
    EXPECT_EQ(accepted, kAcceptedCalls) << name;
  }
}

}  // namespace
}  // namespace rondel
