#include "jit/kernel/schedules/transpose.h"

#include "jit/kernel/schedules/vectorize.h"

namespace rondel::kernel {
namespace {

// Exchanges the blocks of this size that lie off the diagonal of each block of twice the size.
void SwapBlocks(loop::Builder& builder, std::vector<Reg>& square, int size) {
  const int lanes = static_cast<int>(square.size());
  std::vector<int> upper(lanes);
  std::vector<int> lower(lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    upper[lane] = (lane & size) == 0 ? lane : lanes + lane - size;
    lower[lane] = upper[lane] + size;
  }
  for (int row = 0; row < lanes; ++row) {
    if ((row & size) != 0) continue;
    const Reg a = square[row];
    const Reg b = square[row + size];
    square[row] = builder.Shuffle(a, b, upper);
    square[row + size] = builder.Shuffle(a, b, lower);
  }
}

}  // namespace

std::vector<Reg> ReadTransposed(Writer& writer, const Formulas& formulas, int id,
                                const Side& contiguous, const Side& strided, int lanes) {
  loop::Builder& builder = writer.builder();
  const bool is_whole = Mod(strided.loop.extent, lanes) == 0;
  const Reg last = writer.ValueOf(strided.loop.extent - 1);
  const Lanes vector = writer.BindVector(contiguous.loop, contiguous.first, lanes);
  std::vector<Reg> square(lanes);
  for (int row = 0; row < lanes; ++row) {
    const Reg trip = strided.first + builder.Index(row);
    writer.Bind(strided.loop.variable, is_whole ? trip : Min(trip, last));
    square[row] = builder.Splat(Point(writer, formulas, vector).ValueOf(id), lanes);
  }
  for (int size = lanes / 2; size > 0; size /= 2) SwapBlocks(builder, square, size);
  return square;
}

TurnedSquare::TurnedSquare(Writer& writer, const Formulas& formulas, const Loop& contiguous,
                           const Loop& strided, int64_t side, int lanes)
    : writer_(writer),
      formulas_(formulas),
      contiguous_(contiguous),
      strided_(strided),
      side_(side),
      lanes_(lanes) {
  // Each is a lot of code, and a small square is quicker gathered.
  constexpr size_t kMaxLoads = 2;
  constexpr int kMinSide = 4;
  constexpr int kMaxLanes = 16;
  if (formulas.has_lookups() || lanes < kMinSide || lanes > kMaxLanes ||
      TypicalValue(contiguous.extent) < kMinSide) {
    return;
  }
  for (int id = 0; id < std::ssize(formulas.all()) && loads_.size() < kMaxLoads; ++id) {
    const Formula& load = formulas[id];
    if (load.kind == Formula::Kind::kLoad && SizeOf(load.dtype) == 4 &&
        !writer.Computes(*load.root) && Transposes(load, strided, contiguous)) {
      loads_.emplace_back(id, writer.AllocateScratch(side * side * SizeOf(load.dtype)));
    }
  }
}

Reg TurnedSquare::PlaceOf(Reg memory, int id, Reg contiguous, Reg strided) {
  loop::Builder& builder = writer_.builder();
  const Reg line = (contiguous - first_contiguous_) * builder.Index(side_);
  return builder.Offset(memory, formulas_[id].dtype, line + (strided - first_strided_));
}

void TurnedSquare::Read(Reg first_contiguous, Reg first_strided) {
  first_contiguous_ = first_contiguous;
  first_strided_ = first_strided;
  loop::Builder& builder = writer_.builder();
  const auto over = [&](const Loop& loop, Reg first, absl::FunctionRef<void(Reg)> body) {
    builder.For(first, Min(first + builder.Index(side_), writer_.ValueOf(loop.extent)), lanes_,
                body);
  };
  for (const auto& [id, memory] : loads_) {
    over(strided_, first_strided, [&](Reg column) {
      over(contiguous_, first_contiguous, [&](Reg row) {
        Reg place = PlaceOf(memory, id, row, column);
        for (const Reg line : ReadTransposed(writer_, formulas_, id, {contiguous_, row},
                                             {strided_, column}, lanes_)) {
          builder.Store(place, line);
          place = builder.Offset(place, line.dtype(), builder.Index(side_));
        }
      });
    });
  }
}

void TurnedSquare::Supply() {
  for (const auto& [id, memory] : loads_) {
    const Reg place = PlaceOf(memory, id, writer_.ValueOf(contiguous_.variable),
                              writer_.ValueOf(strided_.variable));
    writer_.loaded[&formulas_[id]] = writer_.builder().Load(place, formulas_[id].dtype, lanes_);
  }
}

}  // namespace rondel::kernel
