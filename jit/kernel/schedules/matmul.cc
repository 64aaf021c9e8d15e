// The schedule of a matrix product whose right operand is packed in panels. A few rows of one panel
// are summed in registers; the left operand is read in place, through any view, which is what makes
// a convolution implicit. A tile's rows pass over one block of a panel after another, fetching the
// next as they go, and the epilogue finishes them while they are in the first-level cache.
#include <algorithm>
#include <optional>
#include <vector>

#include "jit/kernel/schedules/depth_blocks.h"
#include "jit/kernel/schedules/lookahead.h"
#include "jit/kernel/schedules/register_tile.h"
#include "jit/kernel/schedules/schedules.h"
#include "jit/kernel/schedules/sweep.h"
#include "jit/kernel/schedules/vectorize.h"

namespace rondel::kernel {
namespace {

// A tile is at least this wide, in as many panels as that takes, and at most this high.
constexpr int64_t kTileBytes = 256;
constexpr int64_t kMaxTileHeight = 48;
// Smaller panels and results are likely to be in the cache already.
constexpr int64_t kMinPrefetchedBytes = 128 << 10;
// Two units of multiply-adds, which take four cycles each, need this many sums to stay busy.
constexpr int kEnoughSums = 8;

std::optional<Streaming> StreamingOf(const Value& panels, const Machine& machine) {
  if (panels.type().ByteSize().Bounds().min < kMinPrefetchedBytes) return std::nullopt;
  return StreamingOn(machine);
}

class MatMulSchedule {
 public:
  MatMulSchedule(const Plan& plan, const Context& context)
      : product_(plan.head()),
        panels_(product_.operand(1)),
        dtype_(product_.type().dtype),
        width_(panels_.dim(-1).constant()),
        lanes_(context.machine.LanesOf(dtype_)),
        vectors_(static_cast<int>(width_ / lanes_)),
        rows_(RowsPerRegisterTile(context.machine, vectors_)),
        panels_per_tile_(TimesToFill(kTileBytes, width_ * SizeOf(dtype_))),
        tile_width_(panels_per_tile_ * width_),
        streaming_(StreamingOf(panels_, context.machine)),
        index_(IndexOver(plan.outer, "out")),
        axes_(LoopsOver(index_, plan.outer)),
        row_(axes_[axes_.size() - 2]),
        column_(axes_.back()),
        writer_(plan, context),
        builder_(writer_.builder()),
        left_(context.residences),
        blocks_(writer_, ReadLeft(), StepBytes(), streaming_),
        epilogue_(plan, 0, index_, context, {}) {}

  Source Write() {
    // The rows are dealt out evenly, in whole register tiles.
    const int64_t most_groups = kMaxTileHeight / rows_;
    const Dim groups = CeilDiv(row_.extent, rows_);
    const Loop band = LoopOver("band", CeilDiv(groups, most_groups));
    const Loop strip = LoopOver("strip", CeilDiv(panels_.dim(-3), panels_per_tile_));
    const auto start_of = [&](const Dim& number) {
      return Min(FloorDiv(number * groups, Max(band.extent, 1)) * rows_, row_.extent);
    };
    first_panel_ = strip.variable * panels_per_tile_;
    // Strips change fastest, so a thread keeps its rows in its cache, from step to step too.
    Loops tiles(axes_.begin(), axes_.end() - 2);
    tiles.insert(tiles.end(), {band, strip});

    const int64_t tile_height = most_groups * rows_;
    sums_ = writer_.AllocateScratch(std::min(tile_height, row_.extent.Bounds().max) * tile_width_ *
                                    SizeOf(dtype_));
    writer_.ForEachTile(tiles, [&] {
      first_row_ = writer_.ValueOf(start_of(band.variable));
      end_row_ = writer_.ValueOf(start_of(band.variable + 1));
      panel_count_ = writer_.ValueOf(Min(panels_.dim(-3) - first_panel_, panels_per_tile_));
      blocks_.ForEach([&](const Block& block) { WriteSums(block); });
      WriteEpilogue();
    });

    const Dim depth = blocks_.depth();
    Workload& work = writer_.work();
    work.tile_cost = Min(row_.extent + 4, tile_height) * Min(column_.extent, tile_width_) *
                     (FloorDiv(depth, 2) + epilogue_.formulas().Cost());
    work.ops = TripCount(axes_) * (depth * 2 + epilogue_.OpsPerPoint());
    return writer_.Finish();
  }

 private:
  using Block = DepthBlocks::Block;

  // Returns the loops over the depth that suit it.
  Loops ReadLeft() {
    const Dim depth = panels_.dim(-2);
    const Index step = IndexOver({depth}, "depth");
    left_element_ = left_.Read(product_, Joined(index_, step)).element;
    Loops loops = LoopsOver(step, {depth});
    FitLoops(loops, {&left_});
    return loops;
  }

  int64_t StepBytes() const { return width_ * SizeOf(dtype_); }

  // The panels that a register tile of this height takes at once, to have enough sums.
  int PanelsAbreast(int height) const {
    int count = 1;
    while (2 * count * height * vectors_ <= kEnoughSums && count < panels_per_tile_ &&
           count < panels_.dim(-3).Bounds().max) {
      count *= 2;
    }
    return count;
  }

  // The last rows may be too few for one panel at a time, and then come after the others.
  void WriteSums(const Block& block) {
    std::vector<int> tall;
    std::vector<int> low;
    Reg rest = end_row_ - first_row_;
    for (const int height : ExactHeightsFor(row_.extent, rows_)) {
      const bool is_tall = PanelsAbreast(height) == 1;
      (is_tall ? tall : low).push_back(height);
      if (is_tall) rest = rest % builder_.Index(height);
    }
    const Reg middle = low.empty() ? end_row_ : end_row_ - rest;
    const auto for_each_panel = [&](int step, absl::FunctionRef<void(Reg)> body) {
      builder_.For(builder_.Index(0), panel_count_, step, body, /*never_empty=*/true);
    };
    if (!tall.empty()) {
      for_each_panel(1, [&](Reg panel) {
        ForEachRowGroup(
            builder_, tall, first_row_, middle,
            [&](int height, Reg row) {
              WriteRegisterTile(height, block, row, panel, LookaheadOf(block, row, middle, panel));
            },
            [&](Reg begin, Reg end) { FetchForEpilogue(block, panel, begin, end); });
      });
    }
    if (low.empty()) return;
    ForEachRowGroup(builder_, low, middle, end_row_, [&](int height, Reg row) {
      for_each_panel(PanelsAbreast(height), [&](Reg panel) {
        WriteRegisterTile(height, block, row, panel, std::nullopt);
      });
    });
  }

  // Where the sums of a row of the tile wait for the epilogue.
  Reg SumsOf(Reg row) {
    return builder_.Offset(sums_, dtype_, (row - first_row_) * builder_.Index(tile_width_));
  }

  Reg PanelAt(Reg panel) {
    const Index first =
        Joined(absl::MakeSpan(index_).first(index_.size() - 2), {first_panel_, 0, 0});
    const Reg position =
        writer_.ValueOf(PositionOf(BroadcastIndex(first, panels_.shape()), panels_.shape()));
    const Reg size = writer_.ValueOf(blocks_.depth() * width_);
    return builder_.Offset(writer_.MemoryOf(*panels_.node()), dtype_, position + panel * size);
  }

  // What comes next is the same block of the next panel, or else the next block of the first, or
  // else the next strip.
  std::optional<Lookahead> LookaheadOf(const Block& block, Reg row, Reg end_row, Reg panel) {
    if (!streaming_) return std::nullopt;
    const Reg zero = builder_.Index(0);
    const Reg following = panel + builder_.Index(1);
    const Reg has_panel = following < panel_count_;
    const Reg has_block = block.end_step < writer_.ValueOf(blocks_.depth());
    const Reg rows = builder_.Index(rows_);
    return Lookahead{
        .next =
            LineOf(Select(has_panel, following, Select(has_block, zero, following)),
                   Select(has_panel, block.first_step, Select(has_block, block.end_step, zero))),
        .sequences = streaming_->sequences,
        .steps = blocks_.steps(),
        .step_bytes = StepBytes(),
        .passes = Max((end_row - first_row_ + builder_.Index(rows_ - 1)) / rows, builder_.Index(1)),
        .pass = (row - first_row_) / rows};
  }

  Reg LineOf(Reg panel, Reg step) {
    return builder_.Offset(PanelAt(panel), dtype_, step * builder_.Index(width_));
  }

  void WriteRegisterTile(int height, const Block& block, Reg row, Reg first_panel,
                         const std::optional<Lookahead>& lookahead) {
    const int abreast = PanelsAbreast(height);
    RegisterTile sums(builder_, dtype_, {height, abreast * vectors_, lanes_});
    const int steps = lookahead ? TimesToFill(streaming_->vectors_per_trip, vectors_)
                                : StepsPerTrip(abreast * vectors_);
    const auto add_one_step = [&](Reg step, bool starts_trip) {
      if (lookahead && starts_trip) lookahead->Fetch(step - block.first_step, steps);
      std::vector<Reg> right;
      for (int i = 0; i < abreast; ++i) {
        // Past the last panel it repeats that one, into sums that nothing reads.
        const Reg last = panel_count_ - builder_.Index(1);
        const Reg panel = i == 0 ? first_panel : Min(first_panel + builder_.Index(i), last);
        const Reg line = LineOf(panel, step);
        for (int64_t column = 0; column < width_; column += lanes_) {
          right.push_back(
              builder_.Load(builder_.Offset(line, dtype_, builder_.Index(column)), dtype_, lanes_));
        }
      }
      sums.Add(
          [&](int r) {
            writer_.Rebind(row_.variable, row + builder_.Index(r));
            return Point(writer_, left_).ValueOf(left_element_);
          },
          right);
    };
    writer_.Bind(row_.variable, row);
    blocks_.ForEachStep(block, steps, add_one_step);
    sums.Store(
        [&](int r) {
          return builder_.Offset(SumsOf(row + builder_.Index(r)), dtype_,
                                 first_panel * builder_.Index(width_));
        },
        blocks_.IsFirst(block));
  }

  // The epilogue is too brief to hide the wait for a large result. So as a panel's first block is
  // summed, the same rows and columns of what it reads and writes are fetched.
  void FetchForEpilogue(const Block& block, Reg panel, Reg begin, Reg end) {
    if (TypicalValue(TripCount(axes_)) * SizeOf(dtype_) < kMinPrefetchedBytes) return;
    const auto fetch = [&] {
      writer_.Bind(column_.variable,
                   (writer_.ValueOf(first_panel_) + panel) * builder_.Index(width_));
      builder_.For(begin, end, 1, [&](Reg row) {
        writer_.Bind(row_.variable, row);
        FetchPartOfRow(writer_, epilogue_.formulas(), row_, column_, width_);
      });
    };
    const Reg is_first = blocks_.IsFirst(block);
    if (!is_first) return fetch();
    builder_.If(is_first, fetch);
  }

  void WriteEpilogue() {
    const Dim first_column = first_panel_ * width_;
    const Reg begin = writer_.ValueOf(first_column);
    const Reg end = writer_.ValueOf(Min(first_column + tile_width_, column_.extent));
    int lanes = column_.variable.is_constant()
                    ? 1
                    : InterleavedLanes(epilogue_.formulas(), column_.extent, lanes_);
    while (tile_width_ % lanes != 0) lanes /= 2;
    builder_.For(first_row_, end_row_, 1, [&](Reg row) {
      writer_.Bind(row_.variable, row);
      writer_.ForEachVector(column_, begin, end, lanes, [&](const Lanes& columns) {
        const Reg place = writer_.ValueOf(column_.variable) - begin;
        writer_.in_registers[&product_] =
            builder_.Load(builder_.Offset(SumsOf(row), dtype_, place), dtype_, lanes);
        epilogue_.WritePoint(writer_, columns);
      });
    });
  }

  const Node& product_;
  const Value& panels_;
  const DType dtype_;
  const int64_t width_;
  const int lanes_;
  // The size of a whole register tile.
  const int vectors_;
  const int rows_;
  const int64_t panels_per_tile_;
  const int64_t tile_width_;
  const std::optional<Streaming> streaming_;
  const Index index_;
  const Loops axes_;
  const Loop row_;
  const Loop column_;

  Writer writer_;
  loop::Builder& builder_;
  Formulas left_;
  int left_element_ = kNoFormula;
  const DepthBlocks blocks_;
  Sweep epilogue_;

  // Of the current tile.
  Dim first_panel_;
  Reg panel_count_;
  Reg first_row_;
  Reg end_row_;
  Reg sums_;
};

}  // namespace

Source WriteMatMul(const Plan& plan, const Context& context) {
  return MatMulSchedule(plan, context).Write();
}

}  // namespace rondel::kernel
