// The schedule of attention on a CPU. A tile is a block of one head's queries, whose scores never
// leave the cache. Queries and values are read in place, and keys turned a few at a time.
#include "jit/graph/attention.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "jit/kernel/math/scalar_ops.h"
#include "jit/kernel/schedules/register_tile.h"
#include "jit/kernel/schedules/schedules.h"
#include "jit/kernel/schedules/softmax.h"
#include "jit/kernel/schedules/sweep.h"
#include "jit/kernel/schedules/transpose.h"

namespace rondel::kernel {
namespace {

constexpr DType kFloat = DType::kFloat32;
constexpr int64_t kQueriesPerTile = 64;
// The last block of keys may be this narrow, so that a short sequence wastes little.
constexpr int kFewKeyVectors = 2;

int KeyVectors(const Dim& keys, const Machine& machine) {
  const bool has_more = keys.Bounds().max > int64_t{kFewKeyVectors} * machine.LanesOf(kFloat);
  return has_more && machine.vector_registers >= 32 ? 4 : kFewKeyVectors;
}

// The most vectors, up to what the registers hold, that divide a row of the result evenly.
int ValueVectors(int64_t width, const Machine& machine) {
  const int64_t needed = CeilDiv(width, machine.LanesOf(kFloat)).constant();
  int vectors = machine.vector_registers >= 32 ? 4 : 3;
  while (needed % vectors != 0) --vectors;
  return vectors;
}

class AttentionSchedule {
 public:
  AttentionSchedule(const Plan& plan, const Context& context)
      : attention_(plan.head()),
        machine_(context.machine),
        lanes_(machine_.LanesOf(kFloat)),
        index_(IndexOver(plan.outer, "out")),
        axes_(LoopsOver(index_, plan.outer)),
        query_(axes_[axes_.size() - 2]),
        column_(axes_.back()),
        key_(LoopOver("key", attention_.operand(1).dim(-2))),
        depth_(LoopOver("depth", attention_.operand(0).dim(-1))),
        key_vectors_(KeyVectors(key_.extent, machine_)),
        height_(Min(query_.extent, kQueriesPerTile)),
        // The odd vector keeps the rows in different sets of the cache.
        scores_stride_((CeilDiv(key_.extent, KeysPerBlock()) * key_vectors_ + 1) * lanes_),
        writer_(plan, context),
        builder_(writer_.builder()),
        softmax_(attention_),
        formulas_(context.residences),
        query_element_(Read(0, query_, depth_)),
        key_element_(Read(1, key_, depth_)),
        value_element_(Read(2, key_, column_)),
        scale_(Read(3, query_, key_)),
        bias_(Read(4, query_, key_)),
        visible_(attention_.operands().size() > kVisibleOperand
                     ? Read(kVisibleOperand, query_, key_)
                     : kNoFormula),
        epilogue_(plan, 0, index_, context, {}) {}

  Source Write() {
    const Loop block = LoopOver("block", CeilDiv(query_.extent, kQueriesPerTile));
    Loops tiles(axes_.begin(), axes_.end() - 2);
    tiles.push_back(block);
    const int highest = RowsPerRegisterTile(machine_, 1);
    turned_keys_ = Allocate(Padded(depth_.extent) * KeysPerBlock());
    sums_ = Allocate(Padded(column_.extent) * highest);
    row_figures_ = Allocate(kQueriesPerTile);
    scores_ = Allocate(height_ * scores_stride_);
    writer_.ForEachTile(tiles, [&] {
      first_query_ = writer_.ValueOf(block.variable * kQueriesPerTile);
      end_query_ = writer_.ValueOf(Min((block.variable + 1) * kQueriesPerTile, query_.extent));
      MultiplyByKeys();
      // Two loops, so that no row waits for its own maximum.
      builder_.For(first_query_, end_query_, 1, [&](Reg query) { FinishScores(query); });
      builder_.For(first_query_, end_query_, 1, [&](Reg query) { Exponentiate(query); });
      MultiplyByValues();
    });

    constexpr int64_t kTurningCost = 6;
    Workload& work = writer_.work();
    work.tile_cost = (height_ + kTurningCost) * (key_.extent + lanes_) *
                     (FloorDiv(depth_.extent + column_.extent, 2) + formulas_.Cost());
    work.ops = OpsOfAttention(attention_) + TripCount(axes_) * epilogue_.OpsPerPoint();
    return writer_.Finish();
  }

 private:
  int64_t KeysPerBlock() const { return int64_t{key_vectors_} * lanes_; }
  Dim Padded(const Dim& count) const { return CeilDiv(count, lanes_) * lanes_; }
  int LanesAlong(const Loop& loop) const { return loop.variable.is_constant() ? 1 : lanes_; }
  Reg Allocate(const Dim& elements) { return writer_.AllocateScratch(elements * SizeOf(kFloat)); }
  Reg At(Reg pointer, Reg elements) { return builder_.Offset(pointer, kFloat, elements); }
  Reg ScoresOf(Reg query) {
    return At(scores_, (query - first_query_) * writer_.ValueOf(scores_stride_));
  }
  // The row's highest score, and later the total of its weights.
  Reg FigureOf(Reg query) { return At(row_figures_, query - first_query_); }

  int Read(int operand, const Loop& row, const Loop& column) {
    return formulas_.ReadOperand(
        attention_.operand(operand),
        Joined(absl::MakeSpan(index_).first(index_.size() - 2), {row.variable, column.variable}));
  }

  std::vector<int> HeightsBeside(int vectors) const {
    const int highest = RowsPerRegisterTile(machine_, vectors);
    const bool tiles_divide =
        kQueriesPerTile % highest == 0 || query_.extent.Bounds().max <= kQueriesPerTile;
    return tiles_divide ? ExactHeightsFor(query_.extent, highest) : HeightsFor(height_, highest);
  }

  void TurnKeys(Reg block) {
    const Reg zero = builder_.Index(0);
    const Reg width = builder_.Index(KeysPerBlock());
    builder_.For(block, Min(block + width, writer_.ValueOf(key_.extent)), lanes_, [&](Reg key) {
      builder_.For(zero, writer_.ValueOf(depth_.extent), lanes_, [&](Reg depth) {
        const std::vector<Reg> lines =
            ReadTransposed(writer_, formulas_, key_element_, {depth_, depth}, {key_, key}, lanes_);
        const Reg corner = At(turned_keys_, depth * width + (key - block));
        for (int i = 0; i < lanes_; ++i)
          builder_.Store(At(corner, builder_.Index(i) * width), lines[i]);
      });
    });
  }

  // Only the highest tiles run long enough to be worth unrolling.
  void ForEachStep(const Loop& loop, RegisterTile::Size size, absl::FunctionRef<void()> body) {
    const bool is_highest = size.height == RowsPerRegisterTile(machine_, size.vectors);
    const int steps = is_highest ? StepsPerTrip(size.vectors) : 1;
    InTrips(builder_, builder_.Index(0), writer_.ValueOf(loop.extent), steps,
            Mod(loop.extent, steps) == 0, [&](Reg step, bool /*starts_trip*/) {
              writer_.Bind(loop.variable, step);
              body();
            });
  }

  void MultiplyByTurnedKeys(Reg block, int vectors) {
    const auto multiply = [&](int height, Reg query) {
      const RegisterTile::Size size = {height, vectors, lanes_};
      RegisterTile products(builder_, kFloat, size);
      writer_.Bind(query_.variable, query);
      ForEachStep(depth_, size, [&] {
        const Reg line = At(turned_keys_, writer_.ValueOf(depth_.variable * KeysPerBlock()));
        products.Add(
            [&](int r) {
              writer_.Rebind(query_.variable, query + builder_.Index(r));
              return Point(writer_, formulas_).ValueOf(query_element_);
            },
            products.LoadLine(line));
      });
      products.Store([&](int r) { return At(ScoresOf(query + builder_.Index(r)), block); });
    };
    ForEachRowGroup(builder_, HeightsBeside(vectors), first_query_, end_query_, multiply);
  }

  void MultiplyByKeys() {
    const Reg keys = writer_.ValueOf(key_.extent);
    const int64_t few = int64_t{kFewKeyVectors} * lanes_;
    const Dim in_last_block = Mod(key_.extent - 1, KeysPerBlock()) + 1;
    const bool may_end_narrow = KeysPerBlock() > few && in_last_block.Bounds().min <= few;
    builder_.For(builder_.Index(0), keys, KeysPerBlock(), [&](Reg block) {
      TurnKeys(block);
      const auto wide = [&] { MultiplyByTurnedKeys(block, key_vectors_); };
      if (!may_end_narrow) return wide();
      builder_.If(block + builder_.Index(few) < keys, wide,
                  [&] { MultiplyByTurnedKeys(block, kFewKeyVectors); });
    });
  }

  // Replaces each vector of a row of scores.
  void ChangeScores(Reg query, absl::FunctionRef<Reg(Reg, const Lanes&)> change) {
    const int lanes = LanesAlong(key_);
    writer_.ForEachVector(
        key_, builder_.Index(0), writer_.ValueOf(key_.extent), lanes, [&](const Lanes& keys) {
          const Reg place = At(ScoresOf(query), writer_.ValueOf(key_.variable));
          builder_.Store(place, change(builder_.Load(place, kFloat, lanes), keys));
        });
  }

  loop::Variable RowAccumulator(double initial) {
    return builder_.Declare(builder_.Splat(builder_.Float(kFloat, initial), LanesAlong(key_)));
  }

  // The highest score ignores a NaN, which spoils the total anyway.
  void FinishScores(Reg query) {
    writer_.Bind(query_.variable, query);
    const loop::Variable top = RowAccumulator(-INFINITY);
    ChangeScores(query, [&](Reg products, const Lanes& keys) {
      Point point(writer_, formulas_, keys);
      const Reg bias = point.ValueOf(bias_);
      Reg scores = products * point.ValueOf(scale_) + bias;
      if (visible_ != kNoFormula) scores = Select(point.ValueOf(visible_), scores, bias);
      if (keys.mask) scores = Select(keys.mask, scores, Like(scores, -INFINITY));
      builder_.Set(top, Max(scores, builder_.Get(top)));
      return scores;
    });
    builder_.Store(FigureOf(query), CombineLanes(builder_.Get(top), loop::Max));
  }

  void Exponentiate(Reg query) {
    const Reg top = builder_.Load(FigureOf(query), kFloat, 1);
    const loop::Variable total = RowAccumulator(0);
    ChangeScores(query, [&](Reg scores, const Lanes&) {
      const Reg weights = Softmax::Relative(scores, top);
      builder_.Set(total, builder_.Get(total) + weights);
      return softmax_.Guarded(weights);
    });
    builder_.Store(FigureOf(query),
                   CombineLanes(builder_.Get(total), [](Reg a, Reg b) { return a + b; }));
  }

  Reg SumsOf(Reg place) { return At(sums_, place * writer_.ValueOf(Padded(column_.extent))); }

  void MultiplyByValues() {
    const int vectors = ValueVectors(column_.extent.constant(), machine_);
    const auto multiply = [&](int height, Reg query, Reg first_column) {
      const RegisterTile::Size size = {height, vectors, lanes_};
      RegisterTile sums(builder_, kFloat, size);
      ForEachStep(key_, size, [&] {
        std::vector<Reg> values(vectors);
        for (int i = 0; i < vectors; ++i) {
          const Reg column = first_column + builder_.Index(int64_t{i} * lanes_);
          Lanes columns = writer_.BindVector(column_, column, lanes_);
          if (i + 1 < vectors) columns.mask = {};
          values[i] = Point(writer_, formulas_, columns).ValueOf(value_element_);
        }
        const Reg key = writer_.ValueOf(key_.variable);
        sums.Add(
            [&](int r) {
              return builder_.Load(At(ScoresOf(query + builder_.Index(r)), key), kFloat, 1);
            },
            values);
      });
      sums.Store([&](int r) { return At(SumsOf(builder_.Index(r)), first_column); });
    };
    ForEachRowGroup(
        builder_, HeightsBeside(vectors), first_query_, end_query_,
        [&](int height, Reg query) {
          builder_.For(builder_.Index(0), writer_.ValueOf(column_.extent),
                       int64_t{vectors} * lanes_,
                       [&](Reg column) { multiply(height, query, column); });
        },
        [&](Reg begin, Reg end) { WriteEpilogue(begin, end); });
  }

  void WriteEpilogue(Reg begin, Reg end) {
    builder_.For(begin, end, 1, [&](Reg query) {
      writer_.Bind(query_.variable, query);
      const Reg total = builder_.Load(FigureOf(query), kFloat, 1);
      const int lanes = LanesAlong(column_);
      writer_.ForEachVector(column_, builder_.Index(0), writer_.ValueOf(column_.extent), lanes,
                            [&](const Lanes& columns) {
                              const Reg place =
                                  At(SumsOf(query - begin), writer_.ValueOf(column_.variable));
                              writer_.in_registers[&attention_] = softmax_.Normalize(
                                  writer_, builder_.Load(place, kFloat, lanes), total);
                              epilogue_.WritePoint(writer_, columns);
                            });
    });
  }

  const Node& attention_;
  const Machine machine_;
  const int lanes_;
  const Index index_;
  const Loops axes_;
  const Loop query_;
  const Loop column_;
  const Loop key_;
  const Loop depth_;
  const int key_vectors_;
  const Dim height_;
  const Dim scores_stride_;

  Writer writer_;
  loop::Builder& builder_;
  const Softmax softmax_;
  Formulas formulas_;
  const int query_element_;
  const int key_element_;
  const int value_element_;
  const int scale_;
  const int bias_;
  const int visible_;
  Sweep epilogue_;

  Reg turned_keys_;
  Reg scores_;
  Reg row_figures_;
  Reg sums_;
  // Of the current tile.
  Reg first_query_;
  Reg end_query_;
};

}  // namespace

Source WriteAttention(const Plan& plan, const Context& context) {
  return AttentionSchedule(plan, context).Write();
}

}  // namespace rondel::kernel
