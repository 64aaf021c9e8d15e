// Attention for a decoder's step. A block takes one query, and each team of its threads a share of
// the keys. The teams' results merge at the end.
#include <algorithm>
#include <iterator>
#include <vector>

#include "jit/kernel/schedules/gpu/grid.h"
#include "jit/kernel/schedules/gpu/running_softmax.h"
#include "jit/kernel/schedules/gpu/schedules.h"
#include "jit/kernel/schedules/gpu/team.h"
#include "jit/kernel/schedules/sweep.h"

namespace rondel::kernel::gpu {
namespace {

constexpr int64_t kMaxFewQueries = 4;
constexpr int kKeysInFlight = 4;
constexpr int kMaxBlockThreads = 512;

class QuerySchedule {
 public:
  QuerySchedule(const Plan& plan, const Context& context)
      : attention_(plan.head()),
        context_(context),
        writer_(plan, context),
        builder_(writer_.builder()),
        index_(IndexOver(plan.outer, "out")),
        query_(index_.begin(), index_.end() - 1),
        queries_(LoopsOver(query_, absl::MakeSpan(plan.outer).first(query_.size()))),
        column_{index_.back(), plan.outer.back()},
        key_{Dim::Index("key", attention_.operand(1).dim(-2)), attention_.operand(1).dim(-2)},
        depth_{Dim::Index("depth", attention_.operand(0).dim(-1)), attention_.operand(0).dim(-1)},
        factors_(context.residences),
        values_(context.residences),
        epilogue_(plan, 0, index_, context, {}) {
    const absl::Span<const Dim> batch = absl::MakeSpan(query_).first(query_.size() - 1);
    query_element_ = factors_.ReadOperand(attention_.operand(0), Joined(query_, {depth_.variable}));
    key_element_ = factors_.ReadOperand(attention_.operand(1),
                                        Joined(batch, {key_.variable, depth_.variable}));
    value_element_ = values_.ReadOperand(attention_.operand(2),
                                         Joined(batch, {key_.variable, column_.variable}));
    lanes_ = std::min(WidestVector(factors_, {depth_}), WidestVector(values_, {column_}));

    const auto widest =
        static_cast<double>(std::max(depth_.extent.constant(), column_.extent.constant()));
    teams_.size = PowerOfTwoFor(widest / lanes_, 1, loop::kWarpSize);
    const double threads = std::min(kThreadsToFill / TypicalValue(TripCount(queries_)),
                                    static_cast<double>(key_.extent.Bounds().max) * teams_.size);
    teams_.count = PowerOfTwoFor(threads, loop::kWarpSize, kMaxBlockThreads) / teams_.size;
  }

  Source Write() {
    BindTrip(writer_, queries_, builder_.Convert(builder_.TileBegin(), DType::kInt32), 1);
    Team team(writer_, teams_);
    RunningSoftmax softmax(writer_, context_, attention_, query_);
    sums_.resize(TripsAlong(column_));
    for (loop::Variable& sum : sums_) sum = builder_.Declare(Zeros());
    builder_.For(builder_.Index(0), writer_.ValueOf(key_.extent), teams_.count * kKeysInFlight,
                 [&](Reg first) { AddKeys(first, team, softmax); });
    Finish(team, softmax);
    writer_.work().ops = OpsOfAttention(attention_);
    return Launch(writer_, "attention", TripCount(queries_), teams_.threads());
  }

 private:
  Reg Zeros() { return builder_.Splat(builder_.Float(DType::kFloat32, 0), lanes_); }
  int Span() const { return teams_.size * lanes_; }
  int TripsAlong(const Loop& loop) const {
    return static_cast<int>(CeilDiv(loop.extent, Span()).constant());
  }

  Lanes BindVector(const Loop& loop, const Team& team, int trip, Reg exists) {
    const Reg place = team.member() * lanes_ + trip * Span();
    return BindTrip(writer_, {loop}, place, lanes_,
                    Both(exists, IsAmong(writer_, place, loop.extent, Span())));
  }

  std::vector<Reg> LanesOf(Reg vector) {
    std::vector<Reg> lanes(lanes_);
    for (int lane = 0; lane < lanes_; ++lane)
      lanes[lane] = builder_.Shuffle(vector, vector, {lane});
    return lanes;
  }

  Reg OrZero(Reg value, const Point& point) {
    const Reg exists = point.lanes().exists;
    return exists ? Select(exists, value, Zeros()) : value;
  }

  // This thread's part of the product of the query and the current key.
  Reg PartOfProduct(const Team& team, Reg exists) {
    Reg sums = Zeros();
    for (int trip = 0; trip < TripsAlong(depth_); ++trip) {
      Point of_query(writer_, factors_, BindVector(depth_, team, trip, {}));
      Point of_key(writer_, factors_, BindVector(depth_, team, trip, exists));
      const Reg query = OrZero(of_query.ValueOf(query_element_), of_query);
      sums = Fma(query, OrZero(of_key.ValueOf(key_element_), of_key), sums);
    }
    Reg total;
    for (const Reg lane : LanesOf(sums)) total = total ? total + lane : lane;
    return total;
  }

  void AddKeys(Reg first, Team& team, RunningSoftmax& softmax) {
    std::vector<Reg> keys;
    std::vector<Reg> exists;
    std::vector<Reg> scores;
    std::vector<Reg> values;
    // All the loads come before the first exchange, which they would otherwise wait for.
    for (int i = 0; i < kKeysInFlight; ++i) {
      keys.push_back(Advance(first, team.number() + i * teams_.count, key_.extent));
      exists.push_back(IsAmong(writer_, keys[i], key_.extent, teams_.count * kKeysInFlight));
      writer_.Bind(key_.variable, keys[i]);
      scores.push_back(PartOfProduct(team, exists[i]));
      for (int trip = 0; trip < std::ssize(sums_); ++trip) {
        Point point(writer_, values_, BindVector(column_, team, trip, exists[i]));
        values.push_back(OrZero(point.ValueOf(value_element_), point));
      }
    }
    scores = team.Combine(ScalarOp::kAdd, scores);
    for (int i = 0; i < kKeysInFlight; ++i)
      scores[i] = softmax.Score(scores[i], keys[i], exists[i]);
    Shrink(softmax.Raise(Highest(scores)));
    auto value = values.begin();
    for (const Reg score : scores) {
      const Reg weight = softmax.Weigh(score);
      for (const loop::Variable sum : sums_)
        builder_.Set(sum, Fma(weight, *value++, builder_.Get(sum)));
    }
  }

  void Shrink(Reg factor) {
    for (const loop::Variable sum : sums_) builder_.Set(sum, builder_.Get(sum) * factor);
  }

  void Finish(const Team& team, RunningSoftmax& softmax) {
    // The threads that hold the same columns.
    Team peers(writer_, {.count = teams_.size, .size = teams_.count, .interleaved = true});
    Shrink(softmax.Raise(peers.Combine(ScalarOp::kMax, softmax.top())));
    std::vector<Reg> parts = {softmax.total()};
    for (const loop::Variable sum : sums_)
      std::ranges::copy(LanesOf(builder_.Get(sum)), std::back_inserter(parts));
    parts = peers.Combine(ScalarOp::kAdd, parts);

    // Each of a vector's columns goes to another team, as far as there are teams.
    for (int i = 0; i + 1 < std::ssize(parts); ++i) {
      const int offset = i / lanes_ * Span() + i % lanes_;
      const Reg column = team.member() * lanes_ + offset;
      const Reg is_own = team.number() == i % teams_.count;
      builder_.If(Both(is_own, IsAmong(writer_, column, column_.extent, Span())), [&] {
        writer_.in_registers[&attention_] = softmax.Normalize(parts[i + 1], parts[0]);
        epilogue_.WritePoint(writer_, BindTrip(writer_, {column_}, column, 1));
      });
    }
  }

  const Node& attention_;
  const Context& context_;
  Writer writer_;
  loop::Builder& builder_;
  const Index index_;
  // All but its last axis.
  const Index query_;
  const Loops queries_;
  const Loop column_;
  const Loop key_;
  const Loop depth_;
  Formulas factors_;
  Formulas values_;
  Sweep epilogue_;
  int query_element_ = kNoFormula;
  int key_element_ = kNoFormula;
  int value_element_ = kNoFormula;
  int lanes_ = 1;
  Teams teams_;
  std::vector<loop::Variable> sums_;
};

}  // namespace

bool HasFewQueries(const Node& attention) {
  return attention.operand(0).dim(-2).Bounds().max <= kMaxFewQueries;
}

Source WriteAttentionByQuery(const Plan& plan, const Context& context) {
  return QuerySchedule(plan, context).Write();
}

}  // namespace rondel::kernel::gpu
