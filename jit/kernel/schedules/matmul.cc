// The schedule of a matrix product whose right operand is packed in panels. A few rows of one panel
// are summed in registers; the left operand is read in place, through any view, which is what makes
// a convolution implicit. The epilogue finishes those rows while they are in the first-level cache.
#include <algorithm>
#include <vector>

#include "jit/kernel/schedules/register_tile.h"
#include "jit/kernel/schedules/schedules.h"
#include "jit/kernel/schedules/sweep.h"

namespace rondel::kernel {
namespace {

// A tile is this wide, in as many panels as that takes, and this many register tiles high.
constexpr int64_t kTileBytes = 256;
constexpr int64_t kRegisterTilesPerTile = 8;
// A deeper product goes in blocks, so that a tile's panels stay in the second-level cache.
constexpr int64_t kMaxUnblockedDepth = 2048;
constexpr int64_t kBlockDepth = 1024;
// Smaller panels are likely to be in the cache already.
constexpr int64_t kMinPrefetchedBytes = 128 << 10;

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
        panels_per_tile_(std::max<int64_t>(kTileBytes / (width_ * SizeOf(dtype_)), 1)),
        tile_width_(panels_per_tile_ * width_),
        index_(IndexOver(plan.outer, "out")),
        axes_(LoopsOver(index_, plan.outer)),
        row_(axes_[axes_.size() - 2]),
        column_(axes_.back()),
        writer_(plan, context),
        builder_(writer_.builder()),
        left_(context.residences),
        epilogue_(plan, 0, index_, context, {}) {
    const Dim depth = panels_.dim(-2);
    const Index step = IndexOver({depth}, "depth");
    left_element_ = left_.Read(product_, Joined(index_, step)).element;
    depth_ = LoopsOver(step, {depth});
    FitLoops(depth_, {&left_});
    if (depth_.empty()) depth_.push_back({0, 1});
  }

  Source Write() {
    const int64_t tile_height = rows_ * kRegisterTilesPerTile;
    const Shape counts = {CeilDiv(panels_.dim(-3), panels_per_tile_),
                          CeilDiv(row_.extent, tile_height)};
    const Index tile = IndexOver(counts, "tile");
    first_panel_ = tile[0] * panels_per_tile_;
    // Rows change fastest, so each thread streams its own part of the panels, once.
    Loops tiles(axes_.begin(), axes_.end() - 2);
    for (const Loop& loop : LoopsOver(tile, counts)) tiles.push_back(loop);

    sums_ = writer_.AllocateScratch(tile_height * tile_width_ * SizeOf(dtype_));
    writer_.ForEachTile(tiles, [&] {
      const Dim first_row = tile[1] * tile_height;
      first_row_ = writer_.ValueOf(first_row);
      const Reg end_row = writer_.ValueOf(Min(first_row + tile_height, row_.extent));
      ForEachBlock([&](const Block& block) { WriteRows(block, end_row); });
    });

    const Dim depth = TripCount(depth_);
    Workload& work = writer_.work();
    work.tile_cost = Min(row_.extent + 4, tile_height) * Min(column_.extent, tile_width_) *
                     (FloorDiv(depth, 2) + epilogue_.formulas().Cost());
    work.ops = TripCount(axes_) * (depth * 2 + epilogue_.OpsPerPoint());
    return writer_.Finish();
  }

 private:
  // A range of the outermost loop over the depth.
  struct Block {
    Reg begin;
    Reg end;
    Reg is_first;
    Reg is_last;
  };

  bool IsBlocked() const { return TripCount(depth_).Bounds().max > kMaxUnblockedDepth; }

  void ForEachBlock(absl::FunctionRef<void(const Block&)> body) {
    const Reg zero = builder_.Index(0);
    const Reg end = writer_.ValueOf(depth_.front().extent);
    const Reg yes = builder_.Integer(DType::kBool, 1);
    if (!IsBlocked()) return body({zero, end, yes, yes});
    const int64_t inner = TripCount(absl::MakeSpan(depth_).subspan(1)).Bounds().max;
    const int64_t step = std::max<int64_t>(kBlockDepth / std::max<int64_t>(inner, 1), 1);
    builder_.For(zero, Max(end, builder_.Index(1)), step, [&](Reg begin) {
      const Reg next = begin + builder_.Index(step);
      body({begin, Min(next, end), begin == zero, end <= next});
    });
  }

  void WriteRows(const Block& block, Reg end_row) {
    const Reg panels = writer_.ValueOf(Min(panels_.dim(-3) - first_panel_, panels_per_tile_));
    ForEachRowGroup(
        builder_, ExactHeightsFor(row_.extent, rows_), first_row_, end_row,
        [&](int height, Reg row) {
          builder_.For(
              builder_.Index(0), panels, 1,
              [&](Reg panel) { WriteRegisterTile(height, block, row, panel); },
              /*never_empty=*/true);
        },
        [&](Reg begin, Reg end) {
          builder_.If(block.is_last, [&] { WriteEpilogue(begin, end); });
        });
  }

  // Where the sums of a row of the tile wait for the epilogue.
  Reg SumsOf(Reg row, Reg first_of_group) {
    const Reg place = row - (IsBlocked() ? first_row_ : first_of_group);
    return builder_.Offset(sums_, dtype_, place * builder_.Index(tile_width_));
  }

  Reg PanelAt(Reg panel) {
    const Index first =
        Joined(absl::MakeSpan(index_).first(index_.size() - 2), {first_panel_, 0, 0});
    const Reg position =
        writer_.ValueOf(PositionOf(BroadcastIndex(first, panels_.shape()), panels_.shape()));
    const Reg size = writer_.ValueOf(TripCount(depth_) * width_);
    return builder_.Offset(writer_.MemoryOf(*panels_.node()), dtype_, position + panel * size);
  }

  // While all the rows pass over a panel, they fetch the next tile's.
  void PrefetchNext(Reg panel, Reg row, Reg step) {
    if (panels_.type().ByteSize().Bounds().min < kMinPrefetchedBytes) return;
    const Reg depth = writer_.ValueOf(TripCount(depth_));
    Lookahead{.next = builder_.Offset(panel, dtype_, depth * builder_.Index(tile_width_)),
              .steps = depth,
              .step_bytes = width_ * SizeOf(dtype_),
              .passes = writer_.ValueOf(Max(CeilDiv(row_.extent, rows_), 1)),
              .pass = row / builder_.Index(rows_)}
        .Fetch(step);
  }

  void WriteRegisterTile(int height, const Block& block, Reg row, Reg panel_number) {
    const Reg panel = PanelAt(panel_number);
    RegisterTile sums(builder_, dtype_, {height, vectors_, lanes_});
    const auto add_one_step = [&] {
      const Reg step = writer_.ValueOf(TripNumber(depth_));
      const std::vector<Reg> right =
          sums.LoadLine(builder_.Offset(panel, dtype_, step * builder_.Index(width_)));
      PrefetchNext(panel, row, step);
      sums.Add(
          [&](int r) {
            writer_.Rebind(row_.variable, row + builder_.Index(r));
            return Point(writer_, left_).ValueOf(left_element_);
          },
          right);
    };
    writer_.Bind(row_.variable, row);
    builder_.For(block.begin, block.end, 1, [&](Reg outer) {
      writer_.Bind(depth_.front().variable, outer);
      writer_.ForEach(absl::MakeSpan(depth_).subspan(1), add_one_step);
    });
    sums.Store(
        [&](int r) {
          return builder_.Offset(SumsOf(row + builder_.Index(r), row), dtype_,
                                 panel_number * builder_.Index(width_));
        },
        IsBlocked() ? block.is_first : Reg());
  }

  void WriteEpilogue(Reg begin_row, Reg end_row) {
    const Dim first_column = first_panel_ * width_;
    const Reg begin = writer_.ValueOf(first_column);
    const Reg end = writer_.ValueOf(Min(first_column + tile_width_, column_.extent));
    builder_.For(begin_row, end_row, 1, [&](Reg row) {
      writer_.Bind(row_.variable, row);
      const int lanes = column_.variable.is_constant() ? 1 : lanes_;
      writer_.ForEachVector(column_, begin, end, lanes, [&](const Lanes& columns) {
        const Reg place = writer_.ValueOf(column_.variable) - begin;
        writer_.in_registers[&product_] =
            builder_.Load(builder_.Offset(SumsOf(row, begin_row), dtype_, place), dtype_, lanes);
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
  const Index index_;
  const Loops axes_;
  const Loop row_;
  const Loop column_;

  Writer writer_;
  loop::Builder& builder_;
  Formulas left_;
  int left_element_ = kNoFormula;
  Loops depth_;
  Sweep epilogue_;

  // Of the current tile.
  Dim first_panel_;
  Reg first_row_;
  Reg sums_;
};

}  // namespace

Source WriteMatMul(const Plan& plan, const Context& context) {
  return MatMulSchedule(plan, context).Write();
}

}  // namespace rondel::kernel
