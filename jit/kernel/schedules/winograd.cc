// The schedule of kWinogradConv. A tile transforms a block of patches, multiplies them by the
// weights at each point, and transforms back, all within the cache.
//
// The transforms mix every pixel of a patch, so one infinity would make all its results NaN. A
// patch whose results are not all finite is therefore done again directly.
#include <algorithm>
#include <vector>

#include "jit/kernel/schedules/depth_blocks.h"
#include "jit/kernel/schedules/lookahead.h"
#include "jit/kernel/schedules/register_tile.h"
#include "jit/kernel/schedules/schedules.h"
#include "jit/kernel/schedules/sweep.h"
#include "jit/kernel/schedules/winograd_transforms.h"

namespace rondel::kernel {
namespace {

constexpr DType kFloat = DType::kFloat32;
constexpr int64_t kTaps = 3;
constexpr int64_t kPatchesPerBlock = 18;
// Results are finished about this many channels at a time.
constexpr int64_t kStripWidth = 64;
// With fewer blocks than this, tiles divide the channels too, and each repeats the transform.
constexpr int64_t kEnoughBlocks = 8;

class WinogradSchedule {
 public:
  WinogradSchedule(const Plan& plan, const Context& context)
      : convolution_(plan.head()),
        image_(convolution_.operand(0)),
        panels_(convolution_.operand(2)),
        side_(static_cast<int>(convolution_.ints()[0])),
        span_(side_ + 2),
        lanes_(context.machine.LanesOf(kFloat)),
        width_(panels_.dim(-1).constant()),
        vectors_(static_cast<int>(width_ / lanes_)),
        rows_(RowsPerRegisterTile(context.machine, vectors_)),
        streaming_(StreamingOn(context.machine)),
        strip_width_(std::max<int64_t>(kStripWidth / width_, 1) * width_),
        index_(IndexOver(plan.outer, "out")),
        axes_(LoopsOver(index_, plan.outer)),
        output_(axes_.back()),
        channel_(LoopOver("channel", image_.dim(-1))),
        tap_(LoopOver("tap", kTaps * kTaps)),
        grid_{plan.outer[0], CeilDiv(plan.outer[1], side_), CeilDiv(plan.outer[2], side_)},
        patch_(LoopOver("patch", ElementCount(grid_))),
        writer_(plan, context),
        builder_(writer_.builder()),
        weights_(context.residences),
        weight_(weights_.ReadOperand(convolution_.operand(1),
                                     {output_.variable, channel_.variable,
                                      FloorDiv(tap_.variable, kTaps), Mod(tap_.variable, kTaps)})),
        epilogue_(plan, 0, index_, context, {}) {}

  Source Write() {
    // An even number of blocks shares out better.
    const Dim fewest = CeilDiv(patch_.extent, kPatchesPerBlock);
    const Loop block = LoopOver("block", Min(CeilDiv(fewest, 2) * 2, fewest * fewest));
    const int64_t strips = CeilDiv(output_.extent, strip_width_).constant();
    const Dim per_image = CeilDiv(grid_[1] * grid_[2], kPatchesPerBlock);
    const int64_t strips_per_tile = TypicalValue(per_image) >= kEnoughBlocks ? strips : 1;
    const Loop part = LoopOver("part", CeilDiv(strips, strips_per_tile));
    const int64_t part_width = strips_per_tile * strip_width_;

    inputs_ = Allocate(PointStride(InputStride()) * span_ * span_);
    products_ = Allocate(PointStride(strip_width_) * span_ * span_);
    results_ = Allocate(strip_width_ * side_ * side_);
    zeros_ = builder_.Table(kFloat, std::vector<uint64_t>(InputStride()));
    // Blocks change fastest, so each thread streams its own part of the weights.
    writer_.ForEachTile({part, block}, [&] {
      first_patch_ = writer_.ValueOf(FloorDiv(block.variable * patch_.extent, block.extent));
      count_ = writer_.ValueOf(FloorDiv((block.variable + 1) * patch_.extent, block.extent)) -
               first_patch_;
      ForEachPatch([&](Reg slot) { TransformInput(slot); });
      const Reg end = writer_.ValueOf(Min((part.variable + 1) * part_width, output_.extent));
      builder_.For(writer_.ValueOf(part.variable * part_width), end, strip_width_, [&](Reg first) {
        WriteStrip(first, Min(first + builder_.Index(strip_width_), end));
      });
    });

    Workload& work = writer_.work();
    work.tile_cost = channel_.extent * part_width * span_ * span_ * kPatchesPerBlock;
    work.ops = TripCount(axes_) * (channel_.extent * 2 * kTaps * kTaps + epilogue_.OpsPerPoint());
    return writer_.Finish();
  }

 private:
  int64_t InputStride() const { return CeilDiv(channel_.extent, lanes_).constant() * lanes_; }
  // The odd vector keeps the points in different sets of the cache.
  int64_t PointStride(int64_t stride) const { return kPatchesPerBlock * stride + lanes_; }
  Reg Allocate(int64_t elements) { return writer_.AllocateScratch(elements * SizeOf(kFloat)); }
  Reg At(Reg pointer, Reg elements) { return builder_.Offset(pointer, kFloat, elements); }
  Reg Number(int64_t value) { return builder_.Index(value); }

  Reg LineIn(Reg memory, int64_t stride, Reg point, Reg slot) {
    return At(At(memory, slot * Number(stride)), point * Number(PointStride(stride)));
  }
  Reg InputLine(Reg point, Reg slot) { return LineIn(inputs_, InputStride(), point, slot); }
  Reg ProductLine(Reg point, Reg slot) { return LineIn(products_, strip_width_, point, slot); }
  Reg ResultLine(Reg pixel) { return At(results_, pixel * Number(strip_width_)); }

  void ForEachPatch(absl::FunctionRef<void(Reg slot)> body) {
    builder_.For(Number(0), count_, 1, [&](Reg slot) {
      writer_.Bind(patch_.variable, first_patch_ + slot);
      const Index place = ReshapeIndex({patch_.variable}, {patch_.extent}, grid_);
      corner_ = {writer_.ValueOf(place[0]), writer_.ValueOf(place[1] * side_),
                 writer_.ValueOf(place[2] * side_)};
      body(slot);
    });
  }

  // The channels of the pixel this far into the current patch, or zeros if it is off the image.
  Reg PixelAt(Reg down, Reg across) {
    const Reg y = corner_.y + down - writer_.ValueOf(convolution_.dims()[0]);
    const Reg x = corner_.x + across - writer_.ValueOf(convolution_.dims()[1]);
    const Reg height = writer_.ValueOf(image_.dim(1));
    const Reg width = writer_.ValueOf(image_.dim(2));
    const Reg position =
        ((corner_.image * height + y) * width + x) * writer_.ValueOf(channel_.extent);
    return Select((0.0 <= y) & (y < height) & (0.0 <= x) & (x < width),
                  At(writer_.MemoryOf(*image_.node()), position), zeros_);
  }

  // Applies ToPoints to every channel of these lines.
  void TransformLines(absl::FunctionRef<Reg(Reg)> from, absl::FunctionRef<Reg(Reg)> to) {
    writer_.ForEachVector(
        channel_, Number(0), writer_.ValueOf(channel_.extent), lanes_, [&](const Lanes& channels) {
          const Reg channel = writer_.ValueOf(channel_.variable);
          std::vector<Reg> pixels(span_);
          for (int i = 0; i < span_; ++i)
            pixels[i] = builder_.Load(At(from(Number(i)), channel), kFloat, lanes_, channels.mask);
          const std::vector<Reg> values = ToPoints(pixels);
          for (int i = 0; i < span_; ++i) builder_.Store(At(to(Number(i)), channel), values[i]);
        });
  }

  void TransformInput(Reg slot) {
    const Reg span = Number(span_);
    builder_.For(Number(0), span, 1, [&](Reg x) {
      TransformLines([&](Reg y) { return PixelAt(y, x); },
                     [&](Reg y) {
                       return At(InputLine(x, slot), y * span * Number(PointStride(InputStride())));
                     });
    });
    builder_.For(Number(0), span, 1, [&](Reg y) {
      const auto line = [&](Reg x) {
        return At(InputLine(y * span, slot), x * Number(PointStride(InputStride())));
      };
      TransformLines(line, line);
    });
  }

  // The results of the block's patches in the channels from `begin` to `end`.
  void WriteStrip(Reg begin, Reg end) {
    builder_.For(begin, end, width_, [&](Reg first) {
      builder_.For(Number(0), Number(int64_t{span_} * span_), 1,
                   [&](Reg point) { Multiply(first / Number(width_), point, first - begin); });
    });
    ForEachPatch([&](Reg slot) {
      const Reg is_special = TransformProducts(slot, end - begin);
      builder_.If(is_special, [&] { ConvolveDirectly(begin, end); });
      WriteEpilogue(begin, end);
    });
  }

  void Multiply(Reg panel, Reg point, Reg column) {
    const Reg channels = writer_.ValueOf(channel_.extent);
    const Reg size = channels * Number(width_);
    const Reg weights = At(writer_.MemoryOf(*panels_.node()),
                           (panel * Number(int64_t{span_} * span_) + point) * size);
    const int64_t step_bytes = width_ * SizeOf(kFloat);
    const DepthBlocks blocks(writer_, {channel_}, step_bytes, streaming_);
    const auto multiply = [&](const DepthBlocks::Block& block, int height, Reg slot) {
      const Lookahead lookahead = {
          .next = At(weights, block.end_step * Number(width_)),
          .sequences = streaming_.sequences,
          .steps = blocks.steps(),
          .step_bytes = step_bytes,
          .passes = Max((count_ + Number(rows_ - 1)) / Number(rows_), Number(1)),
          .pass = slot / Number(rows_)};
      const Reg inputs = InputLine(point, slot);
      RegisterTile sums(builder_, kFloat, {height, vectors_, lanes_});
      const int steps = TimesToFill(streaming_.vectors_per_trip, vectors_);
      blocks.ForEachStep(block, steps, [&](Reg channel, bool starts_trip) {
        const std::vector<Reg> right = sums.LoadLine(At(weights, channel * Number(width_)));
        if (starts_trip) lookahead.Fetch(channel - block.first_step, steps);
        sums.Add(
            [&](int r) {
              return builder_.Load(At(At(inputs, channel), Number(r * InputStride())), kFloat, 1);
            },
            right);
      });
      const Reg products = At(ProductLine(point, slot), column);
      sums.Store([&](int r) { return At(products, Number(r * strip_width_)); },
                 blocks.IsFirst(block));
    };
    const bool is_one_block = patch_.extent.Bounds().max <= kPatchesPerBlock;
    const std::vector<int> heights =
        is_one_block ? ExactHeightsFor(patch_.extent, rows_) : HeightsFor(patch_.extent, rows_);
    blocks.ForEach([&](const DepthBlocks::Block& block) {
      ForEachRowGroup(builder_, heights, Number(0), count_,
                      [&](int height, Reg slot) { multiply(block, height, slot); });
    });
  }

  // Returns whether any result is infinite or NaN.
  Reg TransformProducts(Reg slot, Reg columns) {
    const loop::Variable total =
        builder_.Declare(builder_.Splat(builder_.Float(kFloat, 0), lanes_));
    builder_.For(Number(0), columns, lanes_, [&](Reg column) {
      const Reg first = At(ProductLine(Number(0), slot), column);
      std::vector<std::vector<Reg>> halfway(side_);
      for (int x = 0; x < span_; ++x) {
        std::vector<Reg> products(span_);
        for (int y = 0; y < span_; ++y) {
          const Reg place = At(first, Number((y * span_ + x) * PointStride(strip_width_)));
          products[y] = builder_.Load(place, kFloat, lanes_);
        }
        const std::vector<Reg> pixels = FromPoints(products);
        for (int y = 0; y < side_; ++y) halfway[y].push_back(pixels[y]);
      }
      for (int y = 0; y < side_; ++y) {
        Reg sum;
        int x = 0;
        for (const Reg pixel : FromPoints(halfway[y])) {
          builder_.Store(At(At(results_, column), Number((y * side_ + x++) * strip_width_)), pixel);
          sum = sum ? sum + pixel : pixel;
        }
        builder_.Set(total, builder_.Get(total) + sum);
      }
    });
    const Reg sum = builder_.Get(total);
    return builder_.Any(sum - sum != 0.0);
  }

  void ConvolveDirectly(Reg begin, Reg end) {
    builder_.For(begin, end, lanes_, [&](Reg first) {
      const Lanes outputs = writer_.BindVector(output_, first, lanes_);
      RegisterTile sums(builder_, kFloat, {side_ * side_, 1, lanes_});
      writer_.ForEach({tap_, channel_}, [&] {
        const Reg down = writer_.ValueOf(FloorDiv(tap_.variable, kTaps));
        const Reg across = writer_.ValueOf(Mod(tap_.variable, kTaps));
        sums.Add(
            [&](int pixel) {
              const Reg line =
                  PixelAt(down + Number(pixel / side_), across + Number(pixel % side_));
              return builder_.Load(At(line, writer_.ValueOf(channel_.variable)), kFloat, 1);
            },
            {Point(writer_, weights_, outputs).ValueOf(weight_)});
      });
      sums.Store([&](int pixel) { return At(ResultLine(Number(pixel)), first - begin); });
    });
  }

  void WriteEpilogue(Reg begin, Reg end) {
    const auto over = [&](const Loop& axis, Reg first, absl::FunctionRef<void(Reg)> body) {
      const Reg last = Min(first + Number(side_), writer_.ValueOf(axis.extent));
      builder_.For(
          first, last, 1,
          [&](Reg value) {
            writer_.Bind(axis.variable, value);
            body(value - first);
          },
          /*never_empty=*/true);
    };
    const int lanes = output_.variable.is_constant() ? 1 : lanes_;
    writer_.Bind(axes_[0].variable, corner_.image);
    over(axes_[1], corner_.y, [&](Reg y) {
      over(axes_[2], corner_.x, [&](Reg x) {
        writer_.ForEachVector(output_, begin, end, lanes, [&](const Lanes& outputs) {
          const Reg column = writer_.ValueOf(output_.variable) - begin;
          writer_.in_registers[&convolution_] =
              builder_.Load(At(ResultLine(y * Number(side_) + x), column), kFloat, lanes);
          epilogue_.WritePoint(writer_, outputs);
        });
      });
    });
  }

  const Node& convolution_;
  const Value& image_;
  const Value& panels_;
  // The pixels along a patch of the result, and along one of the image.
  const int side_;
  const int span_;
  const int lanes_;
  const int64_t width_;
  // The size of a whole register tile.
  const int vectors_;
  const int rows_;
  const Streaming streaming_;
  const int64_t strip_width_;
  const Index index_;
  const Loops axes_;
  const Loop output_;
  const Loop channel_;
  const Loop tap_;
  const Shape grid_;
  const Loop patch_;

  Writer writer_;
  loop::Builder& builder_;
  Formulas weights_;
  const int weight_;
  Sweep epilogue_;

  Reg inputs_;
  Reg products_;
  Reg results_;
  Reg zeros_;
  // Of the current block.
  Reg first_patch_;
  Reg count_;
  // The first pixel of the current patch of the result.
  struct {
    Reg image;
    Reg y;
    Reg x;
  } corner_;
};

}  // namespace

Source WriteWinogradConv(const Plan& plan, const Context& context) {
  return WinogradSchedule(plan, context).Write();
}

}  // namespace rondel::kernel
