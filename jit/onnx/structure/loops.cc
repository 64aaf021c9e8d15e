#include "jit/onnx/structure/loops.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "jit/graph/build.h"
#include "jit/onnx/limits.h"
#include "jit/ops/formulas.h"
#include "jit/ops/shapes.h"
#include "jit/trace/control_flow.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

constexpr int64_t kMostTripsWorthUnrolling = 4;

// What one trip on placeholders shows.
struct Probe {
  bool always_goes_on;
  // If the condition is that a counter is below a size: how many trips that allows, the first too.
  std::optional<Dim> limit;
};

// Two symbolic sizes that nothing orders are taken for two names of one size, which is asserted.
bool MayStay(const TensorType& before, const TensorType& after) {
  return before.dtype == after.dtype &&
         std::ranges::equal(before.shape, after.shape, [](const Dim& a, const Dim& b) {
           return a == b || (!a.is_constant() && !b.is_constant() && !ProvablyLessEqual(a, b) &&
                             !ProvablyLessEqual(b, a));
         });
}

class LoopImport {
 public:
  LoopImport(NodeImport& n, const Iteration& loop, bool stacks_sequences = false)
      : stacks_sequences_(stacks_sequences),
        n_(n),
        importer_(n.importer()),
        loop_(loop),
        carried_(loop.state.size()) {}

  absl::StatusOr<Items> Run() {
    const size_t assertions = importer_.recording().assertions().size();
    const absl::StatusOr<Probe> probe = RunProbe();
    importer_.recording().WithdrawAssertions(assertions);
    if (importer_.must_stop() && !probe.ok()) return probe.status();
    if (!probe.ok()) {
      if (stacks_sequences_) return probe.status();
      absl::StatusOr<Items> unrolled = Unroll();
      if (unrolled.ok() || unrolled.status() == probe.status()) return unrolled;
      return ErrorKind{unrolled.status().code()}(unrolled.status().message(),
                                                 "; the loop has to be unrolled, because ",
                                                 probe.status().message());
    }
    const std::optional<Dim> starts = importer_.PeekDim(loop_.starts);
    std::optional<Dim> count = loop_.count ? importer_.PeekDim(loop_.count) : std::nullopt;
    if (probe->always_goes_on && starts == Dim(1) && loop_.count) {
      if (!count && rows_.empty()) return MakeRegion(0);
      RD_ASSIGN_OR_RETURN(count, DemandDim(loop_.count, "the number of trips"));
    } else if (probe->limit && starts && (count || !loop_.count)) {
      const bool is_tested = *starts == importer_.facts().Simplify(IsLess(0, *probe->limit));
      const Dim trips = is_tested ? *probe->limit : *starts * Max(*probe->limit, 1);
      // The end of int64 stands for "no limit".
      count = count && !ProvablyLess(kMaxElements, *count) ? Min(*count, trips) : trips;
    } else {
      return rows_.empty() ? MakeRegion(0) : Unroll();
    }
    const bool is_short = count->is_constant() && count->constant() <= kMostTripsWorthUnrolling;
    return is_short ? Unroll() : MakeRegion(Max(*count, 0));
  }

 private:
  // The state of a region is the number of the trip, the loop's own state, and the stacked rows.
  absl::StatusOr<WhileRecording*> Begin(const Value& predicate, absl::Span<const Value> stacks) {
    std::vector<Tensor> state = {Tensor(build::DimValue(0), Device::kCpu)};
    for (const Item& item : loop_.state) {
      if (!item.is_tensor()) return UnsupportedError("it carries a sequence");
      state.push_back(item.tensor);
    }
    for (const Value& stack : stacks) state.emplace_back(stack, Device::kCpu);
    RD_ASSIGN_OR_RETURN(
        auto region, WhileRecording::Begin(importer_.tracer(), {predicate, Device::kCpu}, state));
    WhileRecording* const begun = region.get();
    importer_.tracer().Push(std::move(region));
    return begun;
  }

  absl::StatusOr<Trip> RunTrip(const Value& index, const Items& state) {
    RD_ASSIGN_OR_RETURN(Trip trip, loop_.body(index, state));
    if (trip.items.size() < carried_) return ValueError("the body gives less than its state");
    for (size_t i = carried_; i < trip.items.size(); ++i) {
      if (!trip.items[i].is_tensor()) return ValueError("only tensors can be stacked");
    }
    return trip;
  }

  absl::StatusOr<Trip> RunTripIn(const WhileRecording& region) {
    const std::vector<Tensor>& state = region.state();
    RD_ASSIGN_OR_RETURN(Trip trip, RunTrip(importer_.Read(state[0]),
                                           Items(state.begin() + 1, state.begin() + 1 + carried_)));
    rows_.clear();
    for (size_t i = carried_; i < trip.items.size(); ++i)
      rows_.push_back(trip.items[i].tensor.type());
    for (size_t i = 0; i < carried_; ++i) {
      const Item& next = trip.items[i];
      if (next.is_tensor() && MayStay(state[i + 1].type(), next.tensor.type())) continue;
      return UnsupportedError("the ", state[i + 1].type().ToString(), " in its state changes type");
    }
    return trip;
  }

  absl::StatusOr<Probe> RunProbe() {
    RD_ASSIGN_OR_RETURN(const WhileRecording* const region, Begin(loop_.starts, {}));
    const absl::Cleanup abandon = [&] { importer_.tracer().Pop(); };
    RD_ASSIGN_OR_RETURN(const Trip trip, RunTripIn(*region));
    return Probe{importer_.PeekDim(trip.goes_on) == Dim(1), LimitOf(trip, *region)};
  }

  // For `counter + offset < size`, where the counter starts at a known number and counts by one.
  std::optional<Dim> LimitOf(const Trip& trip, const WhileRecording& region) {
    Value test = trip.goes_on;
    while (test->opcode() == Opcode::kReshape) test = test->operand(0);
    if (test->opcode() != Opcode::kMap || test->operation().scalar_op != ScalarOp::kLess) {
      return std::nullopt;
    }
    const std::optional<Dim> size = importer_.PeekDim(test->operand(1));
    const auto distance = [&](const Value& from, const Value& to) -> std::optional<Dim> {
      const auto steps =
          importer_.host().Differences(build::Reshape(from, {}), build::Reshape(to, {}));
      return steps ? std::optional(steps->front()) : std::nullopt;
    };
    for (size_t i = 0; size && i <= carried_; ++i) {
      const Value counter = importer_.Read(region.state()[i]);
      if (ElementCount(counter.shape()) != 1) continue;
      std::optional<Dim> first = 0;
      if (i > 0) {
        if (distance(counter, importer_.Read(trip.items[i - 1].tensor)) != Dim(1)) continue;
        first = importer_.PeekDim(importer_.Read(loop_.state[i - 1].tensor));
      }
      const std::optional<Dim> offset = distance(counter, test->operand(0));
      if (first && offset && !ProvablyLess(kMaxElements, *size))
        return *size - *first - *offset + 1;
    }
    return std::nullopt;
  }

  static Value EmptyStack(const TensorType& row, const Dim& count) {
    return build::Integer(row.dtype, 0, ops::Joined({count}, row.shape));
  }

  absl::StatusOr<Items> MakeRegion(const Dim& count) {
    std::vector<Value> stacks;
    for (const TensorType& row : rows_) {
      RD_RETURN_IF_ERROR(ops::CheckLimits(stacks.emplace_back(EmptyStack(row, count))));
    }
    const Item limit = loop_.count;
    const auto allows = [&](const Value& condition, const Value& index) {
      return loop_.count ? condition & (index < importer_.Read(limit.tensor)) : condition;
    };
    RD_ASSIGN_OR_RETURN(WhileRecording* const region,
                        Begin(allows(loop_.starts, build::DimValue(0)), stacks));
    Tracer& tracer = importer_.tracer();
    absl::Cleanup abandon = [&] { tracer.Pop(); };
    RD_ASSIGN_OR_RETURN(const Trip trip, RunTripIn(*region));
    const Value index = importer_.Read(region->state()[0]);
    const Value next_index = index + 1.0;
    std::vector<Tensor> next = {Tensor(next_index, Device::kCpu)};
    for (size_t i = 0; i < trip.items.size(); ++i) {
      next.push_back(trip.items[i].tensor);
      if (i < carried_) continue;
      const Value row = importer_.Read(next.back());
      const Value positions =
          build::Iota(row.shape()) + index * ops::FromDim(ElementCount(row.shape()));
      const Value stack = importer_.Read(region->state()[i + 1]);
      next.back() = {build::Scatter(stack, positions, row, /*unique=*/true), Device::kCpu};
    }
    const Tensor goes_on(allows(trip.goes_on, next_index), Device::kCpu);
    std::move(abandon).Cancel();
    const std::unique_ptr<Recording> ended = tracer.Pop();
    RD_ASSIGN_OR_RETURN(Effects effects, region->Finish(tracer, goes_on, next));
    RD_ASSIGN_OR_RETURN(const std::vector<Tensor> results, Apply(tracer, std::move(effects)));
    return Items(results.begin() + 1, results.end());
  }

  absl::StatusOr<Dim> DemandDim(const Value& scalar, const char* what) {
    RD_ASSIGN_OR_RETURN(const std::vector<Element> elements, importer_.Demand(scalar, what));
    return *elements.front().AsDim();
  }

  absl::StatusOr<int64_t> DemandNumber(const Value& scalar, const char* what) {
    RD_ASSIGN_OR_RETURN(const Dim dim, DemandDim(scalar, what));
    return importer_.Fix(dim);
  }

  absl::StatusOr<Items> Unroll() {
    RD_ASSIGN_OR_RETURN(const int64_t count,
                        loop_.count ? DemandNumber(loop_.count, "the number of trips") : INT64_MAX);
    Trip trip = {loop_.starts, loop_.state};
    std::vector<std::vector<Value>> rows;
    int64_t index = 0;
    for (; index < count; ++index) {
      RD_ASSIGN_OR_RETURN(const int64_t goes_on, DemandNumber(trip.goes_on, "the condition"));
      if (goes_on == 0) break;
      if (index == kMaxUnrolled) {
        return UnsupportedError("it makes over the limit of ", kMaxUnrolled, " unrolled trips");
      }
      RD_ASSIGN_OR_RETURN(trip, RunTrip(build::DimValue(index), trip.items));
      rows.resize(trip.items.size() - carried_);
      for (size_t i = 0; i < rows.size(); ++i) {
        rows[i].push_back(importer_.Read(trip.items[carried_ + i].tensor));
      }
      trip.items.resize(carried_);
    }
    for (const std::vector<Value>& stack : rows) {
      RD_ASSIGN_OR_RETURN(trip.items.emplace_back(), n_.Apply("stack", {stack}));
    }
    if (index == 0) {
      for (const TensorType& row : rows_) trip.items.emplace_back(EmptyStack(row, 0));
    }
    return trip.items;
  }

  // The tensors of a sequence may differ in shape, unless a probe shows that they do not.
  const bool stacks_sequences_;
  NodeImport& n_;
  Importer& importer_;
  const Iteration& loop_;
  const size_t carried_;
  // What a trip gives to be stacked, as the probe found it.
  std::vector<TensorType> rows_;
};

bool IsEmptySequence(const Item& item) {
  return item.kind == Item::Kind::kSequence && item.elements->empty();
}

// A sequence that starts empty, that each trip appends one tensor to, and that no trip reads, is
// a stacked result by another name. Any other use of it is an error here.
absl::StatusOr<Items> IterateWithStacks(NodeImport& n, const Iteration& loop) {
  const size_t carried = loop.state.size();
  const auto body = [&](const Value& index, const Items& tensors) -> absl::StatusOr<Trip> {
    Items state;
    auto tensor = tensors.begin();
    for (const Item& item : loop.state) {
      state.push_back(IsEmptySequence(item) ? Item::Sequence({}, Item::Kind::kTail) : *tensor++);
      state.back().origin = IsEmptySequence(item) ? &item : nullptr;
    }
    RD_ASSIGN_OR_RETURN(Trip trip, loop.body(index, state));
    if (trip.items.size() < carried) return ValueError("the body gives less than its state");
    Items items;
    for (size_t i = 0; i < trip.items.size(); ++i) {
      if (i >= carried || !IsEmptySequence(loop.state[i])) items.push_back(trip.items[i]);
    }
    for (size_t i = 0; i < carried; ++i) {
      if (!IsEmptySequence(loop.state[i])) continue;
      const Item& tail = trip.items[i];
      if (tail.origin != &loop.state[i] || tail.elements->empty()) {
        return UnsupportedError("a trip does not append to its sequence");
      }
      items.emplace_back(tail.elements->front());
    }
    return Trip{trip.goes_on, std::move(items)};
  };
  Iteration stacking = {loop.count, loop.starts, loop.state, body};
  const size_t stacks = std::erase_if(stacking.state, IsEmptySequence);
  RD_ASSIGN_OR_RETURN(Items results, LoopImport(n, stacking, /*stacks_sequences=*/true).Run());
  const Items rows(results.end() - static_cast<int64_t>(stacks), results.end());
  results.resize(results.size() - stacks);
  auto row = rows.begin();
  for (int64_t i = 0; i < carried; ++i) {
    if (!IsEmptySequence(loop.state[i])) continue;
    results.insert(results.begin() + i, Item::Stack(n.importer().Read(row++->tensor)));
  }
  return results;
}

}  // namespace

absl::StatusOr<Items> Iterate(NodeImport& n, const Iteration& loop) {
  if (std::ranges::any_of(loop.state, IsEmptySequence)) {
    ImportRecording& recording = n.importer().recording();
    const size_t assertions = recording.assertions().size();
    absl::StatusOr<Items> results = IterateWithStacks(n, loop);
    if (results.ok()) return results;
    recording.WithdrawAssertions(assertions);
    if (n.importer().must_stop()) return results;
  }
  return LoopImport(n, loop).Run();
}

absl::StatusOr<Value> ScalarOf(NodeImport& n, const Item& item, DType dtype, const char* what) {
  if (!item.is_tensor() || item.tensor.dtype() != dtype || ElementCount(item.tensor.shape()) != 1) {
    return ValueError(what, " must be one ", NameOf(dtype));
  }
  return build::Reshape(n.importer().Read(item.tensor), {});
}

}  // namespace rondel::onnx
