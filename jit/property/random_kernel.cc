#include "jit/property/random_kernel.h"

#include <algorithm>
#include <array>
#include <utility>

namespace rondel::property {

using enum DType;

RandomKernel::RandomKernel(uint64_t seed) : seed_(seed), random_(seed) {
  dtype_ = OneIn(2) ? kFloat32 : OneOf({kInt32, kInt64, kFloat64});
  height_ = OneOf({1, 2, 3, 4, 7, 8, 13});
  width_ = OneOf({1, 2, 5, 8, 8, 16, 19, 33});
  const auto extent = [&](int64_t block) {
    const int64_t whole = block * (1 + Below(3));
    return OneIn(2) ? whole : whole - Below(block);
  };
  rows_ = OneIn(4) ? Dim::Symbol("rows", 0, 3 * height_) : extent(height_);
  columns_ = extent(width_);
  depth_ = 1 + Below(3);
  inputs_ = {{.type = {AnyDType(), {depth_, rows_, columns_}}},
             {.type = {AnyDType(), {rows_, columns_}}},
             {.type = {AnyDType(), {columns_, rows_}}},
             {.type = {AnyDType(), {2 * height_ + kMargin, 2 * width_ + kMargin}}},
             {.type = {dtype_, {width_, width_}}},
             {.type = {kInt32, {}}},
             {.type = {kInt32, {}}},
             {.type = {AnyDType(), {rows_, columns_}}, .kind = Signature::Kind::kWritable}};
}

DType RandomKernel::AnyDType() {
  if (OneIn(2)) return dtype_;
  return OneOf(
      {kBool, kInt8, kUInt8, kInt16, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64});
}

int64_t RandomKernel::ElementOf(uint64_t salt, int input, int64_t position) const {
  if (input == kDepth) return depth_;
  uint64_t bits = (seed_ * 31 + salt) * 1009 + input * uint64_t{100'003} + position;
  for (int round = 0; round < 2; ++round) bits = (bits ^ bits >> 31) * 0x9E3779B97F4A7C15;
  return static_cast<int64_t>((bits >> 32) % kLimit);
}

std::vector<Tensor> RandomKernel::Record(KernelWriter& writer, absl::Span<const Tensor> arguments,
                                         std::optional<CheckOptions> check, int omitted) {
  static constexpr std::array kStages = {&RandomKernel::Stash,      &RandomKernel::Stash,
                                         &RandomKernel::Accumulate, &RandomKernel::DoubleBuffer,
                                         &RandomKernel::Prefetch,   &RandomKernel::CopyInHalves};
  static constexpr std::array kNames = {"layers", "matrix", "transposed",
                                        "table",  "square", "scalar"};
  random_.seed(~seed_);
  writer_ = &writer;
  arguments_ = arguments;
  omitted_ = omitted;
  essentials_.clear();

  writer.Begin(check);
  DeclareGrid();
  refs_.clear();
  for (const char* name : kNames) refs_.push_back(writer.Input(name, arguments[refs_.size()]));
  Tensor tile = AnyLoad();
  for (int64_t stages = Below(5); stages > 0; --stages) {
    tile = OneIn(2) ? AnyValue(tile, 0) : (this->*kStages[Below(kStages.size())])(tile);
  }
  AnyResult(tile);
  if (OneIn(4)) AnyResult(AnyValue(tile, 0));
  if (OneIn(4)) UpdateInPlace(BlockOf(writer.Input("state", arguments[kState], true)), tile);
  return writer.End();
}

void RandomKernel::DeclareGrid() {
  const std::array<Dim, 3> sizes = {CeilDiv(rows_, height_), CeilDiv(columns_, width_), depth_};
  const std::array ids = {&i_, &j_, &k_};
  std::array order = {0, 1, 2};
  for (int i = 0; i < 2 && OneIn(2); ++i) std::swap(order[i], order[Below(3)]);
  is_first_ = is_last_ = IsZero(writer_->Number(0));
  for (const int axis : order) {
    Tensor& id = *ids[axis] = writer_->Number(0);
    if (sizes[axis] == 1 && OneIn(2)) continue;
    const bool is_layers = &id == &k_;
    const bool is_parallel = !is_layers && !OneIn(3);
    id = writer_->Axis(is_layers && OneIn(3) ? Word(arguments_[kDepth]) : sizes[axis], is_parallel);
    if (!is_parallel) {
      is_first_ = Op("logical_and", {is_first_, IsZero(id)});
      is_last_ = Op("logical_and", {is_last_, Op("equal", {id, sizes[axis] - 1})});
    }
    if (!is_layers && OneIn(4)) id = Op("subtract", {sizes[axis] - 1, id});
  }
}

Tensor RandomKernel::Tile(const Tensor& x) {
  return Op("broadcast_to", {Cast(x, dtype_), List({height_, width_})});
}

Tensor RandomKernel::Mix(const Tensor& a, const Tensor& b) {
  return Op("remainder", {Op("add", {Op("multiply", {Tile(a), 3}), Tile(b)}), kLimit});
}

Tensor RandomKernel::AnyIndex(int64_t limit) {
  Tensor number = Op("add", {OneOf({i_, j_, k_}), OneOf({i_, k_})});
  if (OneIn(3)) number = Op("add", {number, writer_->Load(refs_[kScalar])});
  if (OneIn(4))
    number = Cast(writer_->Load(refs_[kSquare], {Op("remainder", {number, width_}), 0}), kInt64);
  return Op("remainder", {number, limit});
}

Tensor RandomKernel::RowsOfTile() {
  return Op("reshape", {Op("add", {Op("multiply", {i_, height_}), Op("arange", {height_})}),
                        List({height_, 1})});
}

Tensor RandomKernel::ColumnsOfTile() {
  return Op("add", {Op("multiply", {j_, width_}), Op("arange", {width_})});
}

Tensor RandomKernel::IsInside() {
  return Op("logical_and",
            {Op("less", {RowsOfTile(), rows_}), Op("less", {ColumnsOfTile(), columns_})});
}

Tensor RandomKernel::AnyMask() {
  switch (Below(4)) {
    case 0:
      return Op("less", {Op("arange", {width_}), AnyIndex(width_ + 1)});
    case 1:
      return IsZero(Op("remainder", {RowsOfTile(), 2}));
    case 2:
      return IsZero(AnyIndex(2));
    default:
      return Op("less", {Tile(writer_->Load(BlockOf(refs_[kMatrix]))), 3});
  }
}

Tensor RandomKernel::BlockOf(const Tensor& matrix) {
  return writer_->Block(matrix, {height_, width_}, {i_, j_});
}

void RandomKernel::Need(Essential kind, absl::FunctionRef<void()> statement) {
  if (std::ssize(essentials_) != omitted_) statement();
  essentials_.push_back(kind);
}

void RandomKernel::Wait(const Tensor& semaphore) {
  Need(Essential::kWait, [&] { Op("wait_copy", {semaphore}); });
}

Tensor RandomKernel::AnyLoad() {
  KernelWriter& w = *writer_;
  const Tensor& table = refs_[kTable];
  switch (Below(12)) {
    case 0:
      return Tile(w.Load(BlockOf(refs_[kMatrix])));
    case 1:
      return Tile(Op("matrix_transpose",
                     {w.Load(w.Block(refs_[kTransposed], {width_, height_}, {j_, i_}))}));
    case 2:
      return Tile(w.Load(table, {w.Span(AnyIndex(kMargin), height_, 1 + Below(2)),
                                 w.Span(AnyIndex(kMargin), width_, 1 + Below(2))}));
    case 3:
      return Tile(Op("load_masked", {refs_[kMatrix], List({RowsOfTile(), ColumnsOfTile()}),
                                     IsInside(), OneIn(2) ? Word() : Word(true)}));
    case 4:
      return Tile(Op("load_masked", {BlockOf(refs_[kMatrix]), List({}), AnyMask()}));
    case 5: {
      const Tensor picks = Cast(w.Load(BlockOf(refs_[kMatrix]), {Slice(), 0}), kInt64);
      return Tile(w.Load(table, {Op("remainder", {picks, 2 * height_}), Slice(1, width_ + 1)}));
    }
    case 6: {
      const Tensor part = w.At(table, {w.Span(AnyIndex(kMargin), 2 * height_), Slice(2)});
      return Tile(w.Load(part, {w.Span(AnyIndex(height_), height_), Slice(width_, 0, -1)}));
    }
    case 7:
      return Mix(w.Load(table, {AnyIndex(kMargin), Slice(0, width_)}), w.Load(refs_[kScalar]));
    case 8:
      // A tensor from outside.
      return Tile(w.Load(arguments_[kTable], {Slice(1, height_ + 1), Slice(0, width_)}));
    default:
      return Tile(w.Load(w.Block(refs_[kLayers], {-1, height_, width_}, {k_, i_, j_})));
  }
}

Tensor RandomKernel::AnyValue(const Tensor& tile, int depth) {
  KernelWriter& w = *writer_;
  const auto inner = [&] { return Mix(AnyValue(tile, depth + 1), tile); };
  const auto small = [&](const Tensor& x) { return Tile(Op("remainder", {x, kLimit})); };
  const int axis = static_cast<int>(Below(2));
  switch (Below(depth < 2 ? 11 : 8)) {
    case 0:
      return Mix(tile, small(Op("sum", {tile, axis, Word(), true})));
    case 1:
      return Tile(Op("subtract", {Op("max", {tile, OneIn(3) ? Word() : axis, true}), tile}));
    case 2:
      return small(Op("matmul", {tile, w.Load(refs_[kSquare])}));
    case 3:
      return small(Op("matmul", {Op("matmul", {tile, Op("matrix_transpose", {AnyLoad()})}), tile}));
    case 4:
      return small(Op("cumulative_sum", {Op("flip", {tile}), axis}));
    case 5:
      return Tile(Op("where", {AnyMask(), tile, AnyLoad()}));
    case 6:
      // No such power is near a whole number, but for the first.
      return Tile(Op("floor", {Op("exp", {Op("divide", {Cast(tile, kFloat32), 4})})}));
    case 7:
      return Mix(tile, AnyLoad());
    case 8:
      return w.Cond(IsZero(AnyIndex(2)), inner, inner);
    case 9:
      return w.For(OneIn(2) ? Word(AnyIndex(4)) : Word(2), tile,
                   [&](const Tensor& trip, const Tensor& state) {
                     return Mix(AnyValue(state, depth + 1), trip);
                   });
    default:
      return w.While([&](const Tensor& x) { return Op("less", {Op("min", {x}), 3}); }, tile,
                     [&](const Tensor& x) { return Tile(Op("minimum", {Op("add", {x, 1}), 6})); });
  }
}

// Only the initialisation writes the last column.
Tensor RandomKernel::Stash(const Tensor& tile) {
  KernelWriter& w = *writer_;
  const Tensor stash = w.Scratch("stash", {AnyDType(), {height_, width_ + 1}});
  Need(Essential::kInitialization, [&] { w.Store(stash, {}, true); });
  const Tensor before = w.Load(stash, {Slice(), Slice(1)});
  for (int64_t count = 1 + Below(3); count > 0; --count) {
    Scribble(w.At(stash, {Slice(), Slice(0, width_)}), tile, 0);
  }
  const Tensor after = Mix(tile, w.Load(stash, {Slice(), Slice(1)}));
  return OneIn(2) ? Mix(after, before) : after;
}

// Changes some of a tile of memory, all of which has been written.
void RandomKernel::Scribble(const Tensor& ref, const Tensor& tile, int depth) {
  KernelWriter& w = *writer_;
  const auto stored = [&](const Tensor& x) { return Cast(x, ref.dtype()); };
  switch (Below(depth < 2 ? 8 : 6)) {
    case 0:
      return w.Store(ref, {}, stored(Mix(Op("flip", {w.Load(ref)}), tile)));
    case 1:
      Op("store_masked", {ref, List({}), stored(tile), AnyMask()});
      return;
    case 2:
      return w.Store(ref, {AnyIndex(height_)}, stored(w.Load(tile, {0})));
    case 3:
      // It overlaps what it loads.
      return w.Store(ref, {Slice(), Slice(1)}, w.Load(ref, {Slice(), Slice(0, -1)}));
    case 4: {
      // Rows may repeat.
      const Tensor picks = Op("remainder", {Cast(w.Load(tile, {Slice(), 0}), kInt64), height_});
      return w.Store(ref, {picks}, stored(tile));
    }
    case 5:
      return w.Store(ref, {Slice({}, {}, 2), AnyIndex(width_)}, stored(AnyIndex(kLimit)));
    case 6:
      return w.When(IsZero(AnyIndex(2)), [&] { Scribble(ref, tile, depth + 1); });
    default:
      w.For(AnyIndex(4), tile, [&](const Tensor& trip, const Tensor& state) {
        Scribble(ref, state, depth + 1);
        return Mix(w.Load(ref), trip);
      });
  }
}

Tensor RandomKernel::Accumulate(const Tensor& tile) {
  KernelWriter& w = *writer_;
  const Tensor total = w.Scratch("total", {dtype_, {height_, width_}});
  w.When(OneIn(2) ? is_first_ : IsZero(k_),
         [&] { Need(Essential::kInitialization, [&] { w.Store(total, {}, 0); }); });
  w.Store(total, {}, Mix(w.Load(total), tile));
  if (OneIn(3)) Scribble(total, tile, 0);
  return w.Load(total);
}

Tensor RandomKernel::DoubleBuffer(const Tensor& tile) {
  KernelWriter& w = *writer_;
  const Tensor buffers = w.Scratch("buffers", {refs_[kTable].dtype(), {2, height_, width_}});
  const Tensor semaphores = w.Semaphores("arrived", {2});
  const int64_t trips = 1 + Below(kMargin);
  const Tensor column = AnyIndex(kMargin);
  const auto slot_of = [&](const Tensor& trip) { return Op("remainder", {trip, 2}); };
  const auto start = [&](const Tensor& trip) {
    Op("start_copy", {w.At(refs_[kTable], {w.Span(trip, height_), w.Span(column, width_)}),
                      w.At(buffers, {slot_of(trip)}), w.At(semaphores, {slot_of(trip)})});
  };
  const auto consume = [&](const Tensor& trip, const Tensor& state) {
    const Tensor next = Op("add", {trip, 1});
    w.When(Op("less", {next, trips}), [&] { start(next); });
    Wait(w.At(semaphores, {slot_of(trip)}));
    return Mix(state, w.Load(buffers, {slot_of(trip)}));
  };
  start(w.Number(0));
  if (!OneIn(3)) return w.For(trips, tile, consume);
  Tensor state = tile;
  for (int64_t trip = 0; trip < trips; ++trip) state = consume(w.Number(trip), state);
  return state;
}

// A copy that one step starts and the next awaits.
Tensor RandomKernel::Prefetch(const Tensor& tile) {
  KernelWriter& w = *writer_;
  const Tensor buffer = w.Scratch("buffer", {refs_[kLayers].dtype(), {height_, width_}});
  const Tensor semaphore = w.Semaphores("fetched");
  const auto start = [&] {
    Op("start_copy",
       {w.Block(refs_[kLayers], {-1, height_, width_}, {k_, i_, j_}), buffer, semaphore});
  };
  w.When(is_first_, start);
  Wait(semaphore);
  const Tensor fetched = w.Load(buffer);
  w.When(Op("logical_not", {is_last_}), start);
  return Mix(tile, fetched);
}

// Two copies share a semaphore, and the first is read while the second is unfinished.
Tensor RandomKernel::CopyInHalves(const Tensor& tile) {
  KernelWriter& w = *writer_;
  const Tensor from = w.Scratch("from", {dtype_, {height_, width_}});
  const Tensor to = w.Scratch("to", {dtype_, {height_, 2 * width_}});
  const Tensor semaphore = w.Semaphores("moved");
  Need(Essential::kInitialization, [&] { w.Store(from, {}, tile); });
  const std::array halves = {w.At(to, {Slice(), Slice(0, {}, 2)}),
                             w.At(to, {Slice(), Slice({}, {}, -2)})};
  for (const Tensor& half : halves) Op("start_copy", {from, half, semaphore});
  Wait(semaphore);
  const Tensor first = Mix(w.Load(halves[0]), w.Load(from));
  Wait(semaphore);
  return Mix(first, w.Load(to, {Slice(), Slice(width_)}));
}

void RandomKernel::AnyResult(const Tensor& tile) {
  KernelWriter& w = *writer_;
  const TensorType type = {AnyDType(), {rows_, columns_}};
  const auto initialize = [&](absl::FunctionRef<void()> store) {
    Need(Essential::kInitialization, store);
  };
  switch (Below(8)) {
    case 0: {
      const Tensor out = BlockOf(w.Output("out", type));
      return w.When(Op("equal", {k_, depth_ - 1}),
                    [&] { initialize([&] { w.Store(out, {}, Cast(tile, type.dtype)); }); });
    }
    case 1: {
      const Tensor out = w.Output("out", {type.dtype, {rows_ * columns_}});
      const Tensor offsets = Op("add", {Op("multiply", {RowsOfTile(), columns_}), ColumnsOfTile()});
      return initialize(
          [&] { Op("store_masked", {out, List({offsets}), Cast(tile, type.dtype), IsInside()}); });
    }
    case 2: {
      const Tensor& initial = arguments_[kMatrix];
      const Tensor out = BlockOf(w.Output("alias", initial.type(), initial));
      return UpdateInPlace(out, Mix(tile, w.Load(BlockOf(refs_[kMatrix]))));
    }
    case 3: {
      const Tensor out = BlockOf(w.Output("out", type));
      const Tensor staged = w.Scratch("staged", {type.dtype, {height_, width_}});
      const Tensor semaphore = w.Semaphores("sent");
      initialize([&] { w.Store(staged, {}, Cast(tile, type.dtype)); });
      Op("start_copy", {staged, out, semaphore});
      return Wait(semaphore);
    }
    case 4: {
      const Tensor sums = w.Output("sums", {dtype_, {CeilDiv(columns_, width_), rows_}});
      return initialize([&] {
        w.Store(w.Block(sums, {-1, height_}, {j_, i_}), {}, Cast(Op("sum", {tile, 1}), dtype_));
      });
    }
    case 5: {
      const Tensor out = w.Output("out", {type.dtype, {depth_, rows_, columns_}});
      return initialize([&] {
        w.Store(w.Block(out, {-1, height_, width_}, {k_, i_, j_}), {}, Cast(tile, type.dtype));
      });
    }
    default: {
      const Tensor out = BlockOf(w.Output("out", type));
      w.When(IsZero(k_), [&] { initialize([&] { w.Store(out, {}, false); }); });
      w.Store(out, {}, Cast(Mix(w.Load(out), tile), type.dtype));
    }
  }
}

void RandomKernel::UpdateInPlace(const Tensor& block, const Tensor& tile) {
  if (OneIn(2)) Scribble(block, tile, 0);
  const Tensor next = Cast(Mix(writer_->Load(block), tile), block.dtype());
  Op("store_masked", {block, List({}), next, OneIn(2) ? AnyMask() : IsInside()});
}

}  // namespace rondel::property
