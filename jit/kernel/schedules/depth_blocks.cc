#include "jit/kernel/schedules/depth_blocks.h"

#include <algorithm>
#include <utility>

#include "jit/kernel/schedules/register_tile.h"

namespace rondel::kernel {
namespace {

// A deep product that does not stream has blocks only so that a tile's rows stay in the
// second-level cache.
constexpr int64_t kMaxWholeDepth = 1024;
constexpr int64_t kCachedBlockDepth = 512;
// Long blocks start on a cache line of the left operand, and on a trip of an unrolled loop.
constexpr int64_t kGranule = 16;

// The length of blocks that are about `wanted` long, and about equal.
int64_t EvenLength(const Dim& extent, int64_t wanted) {
  int64_t length = std::max<int64_t>(wanted, 1);
  if (extent.is_constant()) {
    const int64_t blocks = std::max<int64_t>((extent.constant() + length / 2) / length, 1);
    length = std::max<int64_t>(CeilDiv(extent, blocks).constant(), 1);
  }
  return length > kGranule ? CeilDiv(length, kGranule).constant() * kGranule : length;
}

}  // namespace

DepthBlocks::DepthBlocks(Writer& writer, Loops loops, int64_t step_bytes,
                         const std::optional<Streaming>& streaming)
    : writer_(writer), loops_(std::move(loops)), steps_(depth().Bounds().max) {
  if (loops_.empty()) loops_.push_back({0, 1});
  const int64_t wanted =
      EvenLength(depth(), streaming ? streaming->block_bytes / step_bytes : kCachedBlockDepth);
  is_whole_ = steps_ <= (streaming ? wanted : kMaxWholeDepth);
  if (is_whole_) return;
  // A loop that may be empty cannot go outside the blocks.
  while (StepsInsideCut().Bounds().max > wanted && loops_[cut_].extent.Bounds().min > 0) ++cut_;
  const int64_t inside = std::clamp<int64_t>(StepsInsideCut().Bounds().max, 1, wanted);
  length_ = EvenLength(loops_[cut_].extent, wanted / inside);
  steps_ = length_ * inside;
}

Dim DepthBlocks::StepsInsideCut() const {
  return TripCount(absl::MakeSpan(loops_).subspan(cut_ + 1));
}

Reg DepthBlocks::IsFirst(const Block& block) const {
  return is_whole_ ? Reg() : block.first_step == 0.0;
}

void DepthBlocks::ForEach(absl::FunctionRef<void(const Block&)> body) const {
  loop::Builder& builder = writer_.builder();
  const Reg zero = builder.Index(0);
  const Reg extent = writer_.ValueOf(loops_[cut_].extent);
  if (is_whole_) return body({zero, extent, zero, writer_.ValueOf(depth())});
  const auto outside = absl::MakeSpan(loops_).first(cut_);
  const Reg inside = writer_.ValueOf(StepsInsideCut());
  writer_.ForEach(outside, [&] {
    const Reg before = writer_.ValueOf(TripNumber(outside)) * extent;
    builder.For(zero, Max(extent, builder.Index(1)), length_, [&](Reg begin) {
      const Reg end = Min(begin + builder.Index(length_), extent);
      body({begin, end, (before + begin) * inside, (before + end) * inside});
    });
  });
}

void DepthBlocks::ForEachStep(const Block& block, int count,
                              absl::FunctionRef<void(Reg, bool)> body) const {
  loop::Builder& builder = writer_.builder();
  const Loop& innermost = loops_.back();
  const bool is_cut = cut_ + 1 == loops_.size();
  const bool divides = Mod(innermost.extent, count) == 0 && (!is_cut || length_ % count == 0);
  const auto run = [&](Reg begin, Reg end) {
    InTrips(builder, begin, end, count, divides, [&](Reg value, bool starts_trip) {
      writer_.Bind(innermost.variable, value);
      body(writer_.ValueOf(TripNumber(loops_)), starts_trip);
    });
  };
  if (is_cut) return run(block.begin, block.end);
  builder.For(block.begin, block.end, 1, [&](Reg value) {
    writer_.Bind(loops_[cut_].variable, value);
    writer_.ForEach(absl::MakeSpan(loops_).subspan(cut_ + 1, loops_.size() - cut_ - 2),
                    [&] { run(builder.Index(0), writer_.ValueOf(innermost.extent)); });
  });
}

}  // namespace rondel::kernel
