#include "jit/user_kernel/emit.h"

#include <algorithm>
#include <memory>
#include <ranges>
#include <string>
#include <utility>
#include <variant>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "jit/kernel/schedules/gpu/grid.h"
#include "jit/kernel/schedules/writer.h"
#include "jit/user_kernel/crew.h"
#include "jit/user_kernel/layout.h"

namespace rondel::user_kernel {
namespace {

using loop::Reg;

constexpr int64_t kMaxSharedBytes = 48 << 10;
// The tiles among which steps are divided when they cannot each have one. On a GPU that is enough
// blocks to fill it.
constexpr int64_t kCpuTiles = 256;
constexpr int64_t kGpuTiles = 512;
// For judging costs, in place of what only data can tell.
constexpr int64_t kAssumedTrips = 64;
constexpr int kCpuCopyBytes = 32;

struct Cost {
  Dim time = 1;
  // Counting one trip of each loop.
  Dim ops = 0;
};

Cost CostOf(const Block& block) {
  Cost cost;
  const auto add = [&](const Block& inner, int64_t trips) {
    const Cost more = CostOf(inner);
    cost = {cost.time + more.time * trips, cost.ops + more.ops};
  };
  for (const Statement& statement : block) {
    if (const auto* run = std::get_if<Run>(&statement.action)) {
      const Workload& work = run->work;
      cost = {cost.time + work.tiles * Max(work.tile_cost, 1), cost.ops + work.ops};
    } else if (const auto* copy = std::get_if<Copy>(&statement.action)) {
      cost.time = cost.time + copy->bytes;
    } else if (const auto* branch = std::get_if<Branch>(&statement.action)) {
      add(branch->if_true, 1);
    } else if (const auto* loop = std::get_if<Loop>(&statement.action)) {
      add(loop->body, kAssumedTrips);
    }
  }
  return cost;
}

bool IsValidSize(const Dim& size) {
  return size.Bounds().min >= 0 && size.Bounds().max <= kMaxGridSize;
}

class Emitter {
 public:
  Emitter(const KernelCall& call, const Grid& grid, absl::Span<const int> area_of,
          const Routine& routine)
      : call_(call),
        grid_(grid),
        area_of_(area_of),
        routine_(routine),
        is_gpu_(IsGpu(routine.device)),
        layout_(LayOut(routine)),
        crew_(MakeCrew(routine, builder_)),
        buffers_(static_cast<int>(absl::c_count_if(routine.areas, std::mem_fn(&Area::is_buffer)))) {
    for (const Grid::Axis& axis : grid.axes)
      (axis.is_parallel ? parallel_ : ordered_).push_back(axis);
  }

  Emitted Run() && {
    const Dim near = kCrewBytes + layout_.inner_bytes;
    const Dim all = near + layout_.bytes;
    const bool spills = is_gpu_ && (!all.is_constant() || all.constant() > kMaxSharedBytes);
    work_.scratch_bytes = spills ? near : all;
    const bool is_tile_per_chain = ChooseTiles(spills);
    own_memory_ = spills ? Advance(builder_.Buffer(buffers_++, /*read_only=*/false),
                                   builder_.TileBegin() * ValueOf(layout_.bytes))
                         : Advance(builder_.Scratch(), ValueOf(near));

    const Reg chains = CountChains();
    const Reg tiles = ValueOf(work_.tiles);
    const Reg each = is_tile_per_chain ? builder_.Index(1) : (chains + tiles - 1) / tiles;
    const Reg end = builder_.TileEnd() * each;
    builder_.For(
        builder_.TileBegin() * each, is_tile_per_chain ? end : Min(end, chains), 1,
        [&](Reg chain) { WriteChain(chain); }, is_tile_per_chain);

    Emitted emitted = {builder_.Finish(), std::move(work_)};
    if (spills) emitted.workspace_bytes = emitted.work.tiles * layout_.bytes;
    if (is_gpu_) {
      emitted.work.threads = crew_->threads();
      emitted.code.gpu = {.threads = crew_->threads(),
                          .shared_bytes = emitted.work.scratch_bytes.constant(),
                          .buffers = buffers_,
                          .scalars = static_cast<int>(emitted.work.scalars.size()),
                          .kind = "user"};
    }
    return emitted;
  }

 private:
  // A chain is the steps that must run in order. Returns whether each has a tile of its own.
  bool ChooseTiles(bool spills) {
    const auto product = [](const std::vector<Grid::Axis>& axes, int64_t unknown) {
      Dim steps = 1;
      for (const Grid::Axis& axis : axes)
        steps = steps * (axis.operand >= 0 ? unknown : Max(axis.size, 0));
      return steps;
    };
    const int64_t few = is_gpu_ ? kGpuTiles : kCpuTiles;
    const Dim chains = product(parallel_, few);
    const bool is_known = absl::c_none_of(parallel_, [](const auto& x) { return x.operand >= 0; });
    const bool is_valid = absl::c_all_of(
        grid_.axes, [](const Grid::Axis& x) { return x.operand < 0 && IsValidSize(x.size); });
    work_.tiles = Min(chains, spills || !is_known ? few : kMaxGridSize);
    // Some tile must check the sizes.
    if (!is_valid) work_.tiles = Max(work_.tiles, 1);

    const Cost cost = CostOf(routine_.body);
    work_.tile_cost = cost.time * product(ordered_, kAssumedTrips) * (is_known ? 1 : kAssumedTrips);
    work_.ops = cost.ops * product(grid_.axes, 1);
    return is_known && work_.tiles == chains;
  }

  Reg CountChains() {
    for (const Grid::Axis& axis : grid_.axes) {
      if (axis.operand < 0 && IsValidSize(axis.size)) continue;
      if (axis.operand >= 0) Write(Bind{axis.size, {area_of_[axis.operand]}, DType::kInt64});
      Write(Require{axis.size, kMaxGridSize + 1,
                    absl::StrCat(call_.name, ": a grid's size must be from 0 to ", kMaxGridSize,
                                 ", not {}")});
    }
    Dim chains = 1;
    for (const Grid::Axis& axis : parallel_) {
      if (!IsTame(chains * axis.size) && !IsValidSize(chains)) {
        Write(Require{
            chains, kMaxGridSize + 1,
            absl::StrCat(call_.name, ": the grid has too many steps, {} in its first axes")});
      }
      chains = chains * axis.size;
    }
    return ValueOf(chains);
  }

  void WriteChain(Reg chain) {
    for (const Grid::Axis& axis : std::views::reverse(parallel_)) {
      if (&axis == &parallel_.front()) {
        Define(axis.step, chain);
        break;
      }
      const auto [rest, step] = kernel::gpu::Divide(chain, ValueOf(Max(axis.size, 1)));
      Define(axis.step, step);
      chain = rest;
    }
    WriteSteps(ordered_);
  }

  void WriteSteps(absl::Span<const Grid::Axis> axes) {
    if (axes.empty()) return Write(routine_.body);
    builder_.For(builder_.Index(0), ValueOf(axes.front().size), 1, [&](Reg step) {
      Define(axes.front().step, step);
      WriteSteps(axes.subspan(1));
    });
  }

  void Define(const Dim& symbol, Reg value) {
    if (const Atom* atom = symbol.AsSymbol()) inner_[atom->name] = value;
  }

  Reg ValueOf(const Dim& dim) {
    return kernel::EmitDim(builder_, dim, DType::kInt64, [&](const Atom& symbol) {
      if (IsInner(symbol)) return inner_.at(symbol.name);
      const Dim outer(std::make_shared<const Atom>(symbol));
      const auto index = absl::c_find(work_.scalars, outer) - work_.scalars.begin();
      if (index == std::ssize(work_.scalars)) work_.scalars.push_back(outer);
      return builder_.Scalar(static_cast<int>(index));
    });
  }

  Reg Advance(Reg pointer, Reg bytes) { return builder_.Offset(pointer, DType::kUInt8, bytes); }

  Reg PointerTo(const Place& place) {
    const Area& area = routine_.areas[place.area];
    const Reg start = area.is_buffer()
                          ? builder_.Buffer(area.buffer, area.kind == Area::Kind::kConstant)
                          : Advance(own_memory_, ValueOf(layout_.offsets[place.area]));
    return Advance(start, ValueOf(place.offset));
  }

  // All the threads read it before any may write it again.
  Reg ReadScalar(const Place& place, DType dtype) {
    const Reg value = builder_.Load(PointerTo(place), dtype, 1);
    if (routine_.areas[place.area].kind != Area::Kind::kConstant) crew_->Meet();
    return value;
  }

  void Write(const Block& block) {
    for (const Statement& statement : block) {
      std::visit([&](const auto& action) { Write(action); }, statement.action);
    }
  }

  void Write(const user_kernel::Run& run) {
    Surroundings around = {.scratch = Advance(builder_.Scratch(), builder_.Index(kCrewBytes)),
                           .earlier_checks = static_cast<int>(work_.checks.size())};
    for (const Place& place : run.buffers) around.buffers.push_back(PointerTo(place));
    for (const Dim& scalar : run.work.scalars) around.scalars.push_back(ValueOf(scalar));
    absl::c_copy(run.work.checks, std::back_inserter(work_.checks));
    crew_->RunTiles(run, ValueOf(run.work.tiles), std::move(around));
  }

  void Write(const Copy& copy) {
    const Reg from = PointerTo(copy.from);
    const Reg to = PointerTo(copy.to);
    const auto move = [&](const Dim& begin, const Dim& end, int bytes) {
      const int element = std::min(bytes, 4);
      crew_->Share(ValueOf(begin), ValueOf(end), bytes, [&](Reg at) {
        const Reg value =
            builder_.Load(Advance(from, at), UnsignedOfSize(element), bytes / element, {}, is_gpu_);
        builder_.Store(Advance(to, at), value, {}, is_gpu_);
      });
    };
    const int widest = is_gpu_ ? loop::kMaxAccessBytes : kCpuCopyBytes;
    int unit = widest;
    while (Mod(copy.bytes, unit) != 0) unit /= 2;
    const Dim bulk = FloorDiv(copy.bytes, widest) * widest;
    if (bulk != 0) move(0, bulk, widest);
    if (unit < widest) move(bulk, copy.bytes, unit);
    crew_->Meet();
  }

  void Write(const Bind& bind) {
    Define(bind.symbol, builder_.Convert(ReadScalar(bind.place, bind.dtype), DType::kInt64));
  }

  void Write(const Require& require) {
    const Reg value = ValueOf(require.value);
    builder_.If((value < 0.0) | (ValueOf(require.limit) <= value), [&] {
      work_.checks.push_back(require.message);
      builder_.Fail(static_cast<int>(work_.checks.size()), value);
    });
  }

  void Write(const Branch& branch) {
    Reg holds = builder_.Integer(DType::kBool, 1);
    for (const Dim& slack : branch.slacks) holds = holds & (0.0 <= ValueOf(slack));
    builder_.If(holds, [&] { Write(branch.if_true); }, [&] { Write(branch.if_false); });
  }

  void Write(const Loop& loop) {
    builder_.While([&] { return ReadScalar(loop.predicate, DType::kBool); },
                   [&] { Write(loop.body); });
  }

  const KernelCall& call_;
  const Grid& grid_;
  const absl::Span<const int> area_of_;
  const Routine& routine_;
  const bool is_gpu_;
  const Layout layout_;
  std::vector<Grid::Axis> parallel_;
  std::vector<Grid::Axis> ordered_;

  loop::Builder builder_;
  const std::unique_ptr<Crew> crew_;
  int buffers_;
  Workload work_;
  Reg own_memory_;
  absl::flat_hash_map<std::string, Reg> inner_;
};

}  // namespace

Emitted Emit(const KernelCall& call, const Grid& grid, absl::Span<const int> area_of,
             const Routine& routine) {
  return Emitter(call, grid, area_of, routine).Run();
}

}  // namespace rondel::user_kernel
