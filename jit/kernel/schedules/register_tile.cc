#include "jit/kernel/schedules/register_tile.h"

#include <algorithm>
#include <bit>

namespace rondel::kernel {
namespace {

void WriteHighestThatFits(loop::Builder& builder, absl::Span<const int> heights, Reg row, Reg end,
                          absl::FunctionRef<void(int)> write) {
  if (heights.size() == 1) return write(heights.front());
  builder.If(
      row + builder.Index(heights.front()) <= end, [&] { write(heights.front()); },
      [&] { WriteHighestThatFits(builder, heights.subspan(1), row, end, write); });
}

}  // namespace

RegisterTile::RegisterTile(loop::Builder& builder, DType dtype, Size size)
    : builder_(builder), dtype_(dtype), size_(size) {
  const Reg zeros = builder.Splat(builder.Float(dtype, 0), size.lanes);
  for (int i = 0; i < size.height * size.vectors; ++i) sums_.push_back(builder.Declare(zeros));
}

Reg RegisterTile::VectorAt(Reg line, int number) {
  return builder_.Offset(line, dtype_, builder_.Index(int64_t{number} * size_.lanes));
}

std::vector<Reg> RegisterTile::LoadLine(Reg line) {
  std::vector<Reg> vectors(size_.vectors);
  for (int i = 0; i < size_.vectors; ++i)
    vectors[i] = builder_.Load(VectorAt(line, i), dtype_, size_.lanes);
  return vectors;
}

void RegisterTile::Add(absl::FunctionRef<Reg(int)> left, absl::Span<const Reg> right) {
  for (int row = 0; row < size_.height; ++row) {
    const Reg factor = left(row);
    for (int i = 0; i < size_.vectors; ++i) {
      const loop::Variable sum = sums_[row * size_.vectors + i];
      builder_.Set(sum, Fma(factor, right[i], builder_.Get(sum)));
    }
  }
}

void RegisterTile::Store(LineOf line_of, Reg is_first) {
  const auto store = [&](bool adds) {
    for (int row = 0; row < size_.height; ++row) {
      const Reg line = line_of(row);
      for (int i = 0; i < size_.vectors; ++i) {
        const Reg sum = builder_.Get(sums_[row * size_.vectors + i]);
        const Reg place = VectorAt(line, i);
        builder_.Store(place, adds ? sum + builder_.Load(place, dtype_, size_.lanes) : sum);
      }
    }
  };
  if (!is_first) return store(false);
  builder_.If(is_first, [&] { store(false); }, [&] { store(true); });
}

std::vector<int> HeightsFor(const Dim& rows, int highest) {
  const int most = static_cast<int>(std::clamp<int64_t>(rows.Bounds().max, 1, highest));
  std::vector<int> heights = {most};
  for (const int height : {4, 2, 1}) {
    if (height < most) heights.push_back(height);
  }
  return heights;
}

std::vector<int> ExactHeightsFor(const Dim& rows, int highest) {
  const Dim rest = Mod(rows, highest);
  if (!rest.is_constant()) return HeightsFor(rows, highest);
  std::vector<int> heights;
  if (rows.Bounds().max >= highest) heights.push_back(highest);
  if (rest != 0) heights.push_back(static_cast<int>(rest.constant()));
  return heights;
}

void ForEachRowGroup(loop::Builder& builder, absl::Span<const int> heights, Reg begin, Reg end,
                     absl::FunctionRef<void(int, Reg)> body,
                     absl::FunctionRef<void(Reg, Reg)> finish) {
  const loop::Variable next = builder.Declare(begin);
  builder.While([&] { return builder.Get(next) < end; },
                [&] {
                  const Reg row = builder.Get(next);
                  WriteHighestThatFits(builder, heights, row, end, [&](int height) {
                    body(height, row);
                    builder.Set(next, row + builder.Index(height));
                  });
                  finish(row, builder.Get(next));
                });
}

int TimesToFill(int64_t bytes, int64_t piece) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(CeilDiv(bytes, piece).constant())));
}

void InTrips(loop::Builder& builder, Reg begin, Reg end, int steps, bool divides,
             absl::FunctionRef<void(Reg, bool)> body) {
  const Reg whole_end = divides ? end : end - ((end - begin) & builder.Index(steps - 1));
  builder.For(begin, whole_end, steps, [&](Reg first) {
    for (int i = 0; i < steps; ++i) body(first + builder.Index(i), i == 0);
  });
  if (!divides) builder.For(whole_end, end, 1, [&](Reg step) { body(step, false); });
}

}  // namespace rondel::kernel
