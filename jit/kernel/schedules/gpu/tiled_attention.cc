// Attention for many queries. A block takes a tile of them through the keys, a tile at a time:
// their scores go to shared memory, become weights there, and multiply the values.
#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "jit/kernel/schedules/gpu/grid.h"
#include "jit/kernel/schedules/gpu/running_softmax.h"
#include "jit/kernel/schedules/gpu/schedules.h"
#include "jit/kernel/schedules/gpu/team.h"
#include "jit/kernel/schedules/gpu/tiled_result.h"

namespace rondel::kernel::gpu {
namespace {

constexpr DType kFloat = DType::kFloat32;
constexpr int kKeysPerTile = 64;
constexpr double kQueriesToFill = 64 * 128;
// Puts the keys that a warp reads at once in different banks.
constexpr int kPadding = 8;

// Tensor cores need all three operands in one 16-bit float, to which the weights are then rounded.
DType TileDType(const Node& attention, const Context& context) {
  const DType dtype = NarrowDType(attention.operand(0), context);
  const bool agree = NarrowDType(attention.operand(1), context) == dtype &&
                     NarrowDType(attention.operand(2), context) == dtype;
  return agree ? dtype : kFloat;
}

// Of the product of weights and values.
BlockShape ChooseShape(const Node& attention, DType dtype) {
  const Shape& result = attention.type().shape;
  const Dim queries = ElementCount(absl::MakeSpan(result).first(result.size() - 1));
  const bool is_large =
      TypicalValue(queries) >= kQueriesToFill && TypicalValue(result.end()[-2]) > 32;
  const int rows = is_large ? 64 : 32;
  const int columns =
      PowerOfTwoFor(static_cast<double>(result.back().constant()), 32, IsHalf(dtype) ? 128 : 64);
  return {rows, columns, kKeysPerTile, IsHalf(dtype) && std::min(rows, columns) < 64 ? 128 : 256};
}

// Of the product of keys and queries, which gives the scores as the other product wants them.
BlockShape ShapeOfScores(const Node& attention, const BlockShape& shape, DType dtype) {
  const auto depth = static_cast<double>(attention.operand(0).dim(-1).constant());
  return {kKeysPerTile, shape.rows, PowerOfTwoFor(depth, 16, IsHalf(dtype) ? 64 : 32),
          shape.threads};
}

class AttentionSchedule {
 public:
  AttentionSchedule(const Plan& plan, const Context& context)
      : attention_(plan.head()),
        context_(context),
        dtype_(TileDType(attention_, context)),
        shape_(ChooseShape(attention_, dtype_)),
        score_shape_(ShapeOfScores(attention_, shape_, dtype_)),
        writer_(plan, context),
        builder_(writer_.builder()),
        result_(writer_, plan, context, shape_),
        queries_(FactorOf(0, shape_.rows, score_shape_.depth)),
        keys_(FactorOf(1, kKeysPerTile, score_shape_.depth)),
        values_(FactorOf(2, shape_.columns, kKeysPerTile)) {
    const int pitch = shape_.rows + kPadding;
    const int64_t factor_bytes = std::max(queries_.bytes() + keys_.bytes(), values_.bytes());
    const int64_t score_bytes = int64_t{kKeysPerTile} * pitch * SizeOf(kFloat);
    shared_ = writer_.AllocateScratch(std::max(factor_bytes + score_bytes, result_.shared_bytes()));
    scores_ = {builder_.Offset(shared_, DType::kUInt8, builder_.Index(factor_bytes)), kFloat,
               /*along_depth=*/false, pitch};
    weights_ = scores_;
    if (IsHalf(dtype_)) {
      weights_.memory = writer_.AllocateScratch(score_bytes / 2);
      weights_.dtype = dtype_;
    }
    per_query_ = writer_.AllocateScratch(shape_.rows * SizeOf(kFloat));
  }

  Source Write() {
    Team team(writer_, {.count = shape_.rows, .size = shape_.threads / shape_.rows});
    const Dim& count = attention_.operand(0).dim(-2);
    const Loop row = {Dim::Index("query", count), count};
    const Reg query = Advance(result_.first_row(), team.number(), count);
    writer_.Bind(row.variable, query);
    const Reg query_exists = IsAmong(writer_, query, count, shape_.rows);
    RunningSoftmax softmax(writer_, context_, attention_, Joined(result_.batch(), {row.variable}));
    const std::unique_ptr<Multiplier> sums = MakeMultiplier(builder_, shape_, dtype_);

    builder_.For(builder_.Index(0), writer_.ValueOf(KeyCount()), kKeysPerTile, [&](Reg first_key) {
      values_.Fetch(result_.first_column(), first_key);
      WriteScores(first_key);
      values_.Deposit(shared_);
      builder_.Barrier();
      Publish(team, TurnIntoWeights(first_key, team, query_exists, softmax));
      sums->Change([&](Reg line, Reg old) { return old * Published(line); });
      sums->Add(weights_, values_.TileIn(shared_));
      builder_.Barrier();
    });
    Publish(team, team.Combine(ScalarOp::kAdd, softmax.total()));
    sums->Change([&](Reg line, Reg old) { return softmax.Normalize(old, Published(line)); });
    result_.Write(sums->Result(), shared_);
    writer_.work().ops = OpsOfAttention(attention_);
    return Launch(writer_, "attention", result_.blocks(), shape_.threads);
  }

 private:
  Factor FactorOf(int operand, int side, int depth) {
    return {writer_,
            context_,
            attention_.operand(operand),
            result_.batch(),
            /*depth_is_last=*/operand < 2,
            {side, depth, shape_.threads, dtype_},
            absl::StrCat("operand", operand, "_")};
  }

  const Dim& KeyCount() const { return attention_.operand(1).dim(-2); }

  void WriteScores(Reg first_key) {
    const std::unique_ptr<Multiplier> products = MakeMultiplier(builder_, score_shape_, dtype_);
    const Reg second = builder_.Offset(shared_, DType::kUInt8, builder_.Index(keys_.bytes()));
    builder_.For(builder_.Index(0), writer_.ValueOf(attention_.operand(0).dim(-1)),
                 score_shape_.depth, [&](Reg depth) {
                   keys_.Fetch(first_key, depth);
                   queries_.Fetch(result_.first_row(), depth);
                   keys_.Deposit(shared_);
                   queries_.Deposit(second);
                   builder_.Barrier();
                   products->Add(keys_.TileIn(shared_), queries_.TileIn(second));
                   builder_.Barrier();
                 });
    for (const auto& [band, key, query, sums] : products->Result()) {
      builder_.Store(scores_.At(query, key + band), sums, {}, /*aligned=*/true);
    }
  }

  // Returns the factor by which the query's earlier sums shrink.
  Reg TurnIntoWeights(Reg first_key, Team& team, Reg query_exists, RunningSoftmax& softmax) {
    const int members = shape_.threads / shape_.rows;
    std::vector<Reg> scores;
    for (int offset = 0; offset < kKeysPerTile; offset += members) {
      const Reg place = team.member() + offset;
      const Reg key = Advance(first_key, place, KeyCount());
      const Reg product = builder_.Load(scores_.At(team.number(), place), kFloat, 1);
      scores.push_back(softmax.Score(
          product, key, Both(query_exists, IsAmong(writer_, key, KeyCount(), kKeysPerTile))));
    }
    const Reg factor = softmax.Raise(team.Combine(ScalarOp::kMax, Highest(scores)));
    for (int i = 0; i < std::ssize(scores); ++i) {
      builder_.Store(weights_.At(team.number(), team.member() + i * members),
                     builder_.Convert(softmax.Weigh(scores[i]), dtype_));
    }
    return factor;
  }

  // Tells a number of each team's query to the threads that hold its sums.
  void Publish(const Team& team, Reg number) {
    builder_.Store(builder_.Offset(per_query_, kFloat, team.number()), number,
                   team.member() == 0.0);
    builder_.Barrier();
  }
  Reg Published(Reg query) {
    return builder_.Load(builder_.Offset(per_query_, kFloat, query), kFloat, 1);
  }

  const Node& attention_;
  const Context& context_;
  const DType dtype_;
  const BlockShape shape_;
  const BlockShape score_shape_;
  Writer writer_;
  loop::Builder& builder_;
  TiledResult result_;
  Factor queries_;
  Factor keys_;
  Factor values_;

  // Holds the keys and queries, then the values.
  Reg shared_;
  SharedTile scores_;
  SharedTile weights_;
  Reg per_query_;
};

}  // namespace

Source WriteTiledAttention(const Plan& plan, const Context& context) {
  return AttentionSchedule(plan, context).Write();
}

}  // namespace rondel::kernel::gpu
