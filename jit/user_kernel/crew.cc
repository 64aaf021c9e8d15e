#include "jit/user_kernel/crew.h"

#include <algorithm>
#include <bit>
#include <variant>

#include "absl/algorithm/container.h"
#include "jit/kernel/schedules/gpu/grid.h"

namespace rondel::user_kernel {
namespace {

using loop::Reg;

class LoneThread final : public Crew {
 public:
  explicit LoneThread(loop::Builder& builder) : builder_(builder) {}

  int threads() const override { return 0; }

  void RunTiles(const Run& run, Reg tiles, Surroundings around) override {
    around.tile_begin = builder_.Index(0);
    around.tile_end = tiles;
    builder_.If(0.0 < tiles, [&] { Splice(builder_, run.kernel, around); });
  }

  void Share(Reg begin, Reg end, int64_t step, absl::FunctionRef<void(Reg)> body) override {
    builder_.For(begin, end, step, body);
  }

  void Meet() override {}

 private:
  loop::Builder& builder_;
};

bool HasBarrier(const loop::Kernel& kernel) {
  return std::ranges::count(kernel.instructions, loop::Opcode::kBarrier,
                            &loop::Instruction::opcode) > 0;
}

// As many as any inner block that cooperates, and enough for the rest of the work.
int ThreadsFor(const Routine& routine) {
  constexpr int64_t kUsualThreads = 256;
  int64_t needed = 0;
  int64_t useful = loop::kWarpSize;
  ForEachStatement(routine.body, [&](const Statement& statement) {
    if (const auto* run = std::get_if<Run>(&statement.action)) {
      if (HasBarrier(run->kernel)) needed = std::max<int64_t>(needed, run->work.threads);
      useful = std::max(useful, (run->work.tiles * run->work.threads).Bounds().max);
    } else if (const auto* copy = std::get_if<Copy>(&statement.action)) {
      useful = std::max(useful, copy->bytes.Bounds().max / loop::kMaxAccessBytes);
    }
  });
  if (needed > loop::kWarpSize) return static_cast<int>(needed);
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::min(useful, kUsualThreads))));
}

class ThreadBlock final : public Crew {
 public:
  ThreadBlock(const Routine& routine, loop::Builder& builder)
      : builder_(builder), threads_(ThreadsFor(routine)) {
    bool checks = false;
    ForEachStatement(routine.body, [&](const Statement& statement) {
      const auto* run = std::get_if<Run>(&statement.action);
      checks |= run != nullptr && !run->work.checks.empty();
    });
    if (!checks) return;
    builder_.If(builder_.Thread() == 0.0, [&] { SetAlarm(false); });
    builder_.Barrier();
  }

  int threads() const override { return threads_; }

  void RunTiles(const Run& run, Reg tiles, Surroundings around) override {
    const int inner = run.work.threads;
    const auto run_tile = [&](Reg tile, Reg thread) {
      around.tile_begin = tile;
      around.tile_end = tile + 1;
      around.thread = builder_.Convert(thread, DType::kInt32);
      Splice(builder_, run.kernel, around);
    };
    if (HasBarrier(run.kernel)) {
      Reg thread = builder_.Thread();
      if (inner < threads_) {
        around.is_real = thread < inner;
        thread = kernel::gpu::Divide(thread, inner).remainder;
      }
      builder_.For(builder_.Index(0), tiles, 1, [&](Reg tile) {
        run_tile(tile, thread);
        builder_.Barrier();
      });
      return;
    }
    if (!run.work.checks.empty()) {
      around.failure = {builder_.Declare(builder_.Index(0)), builder_.Declare(builder_.Index(0))};
    }
    // Inner threads that never meet may take turns in any order, so long as warps stay whole.
    Share(builder_.Index(0), tiles * inner, 1, [&](Reg number) {
      const auto [tile, thread] = kernel::gpu::Divide(number, inner);
      run_tile(tile, thread);
    });
    if (around.failure) {
      LeaveIfFailed(*around.failure, around.earlier_checks,
                    static_cast<int>(run.work.checks.size()));
    }
    builder_.Barrier();
  }

  void Share(Reg begin, Reg end, int64_t step, absl::FunctionRef<void(Reg)> body) override {
    const Reg thread = builder_.Convert(builder_.Thread(), DType::kInt64);
    builder_.For(begin + thread * builder_.Index(step), end, step * threads_, body);
  }

  void Meet() override { builder_.Barrier(); }

 private:
  void SetAlarm(bool is_on) {
    builder_.Store(builder_.Scratch(), builder_.Integer(DType::kBool, is_on));
  }

  // The threads leave together, or those that stayed would wait at the next barrier.
  void LeaveIfFailed(const Failure& failure, int earlier, int count) {
    const Reg failed = builder_.Get(failure.check);
    builder_.If(failed != 0.0, [&] { SetAlarm(true); });
    builder_.Barrier();
    builder_.If(builder_.Load(builder_.Scratch(), DType::kBool, 1), [&] {
      const Reg value = builder_.Get(failure.value);
      for (int check = earlier + 1; check <= earlier + count; ++check) {
        builder_.If(failed == check, [&] { builder_.Fail(check, value); });
      }
      builder_.Fail(loop::kNoCheck, value);
    });
  }

  loop::Builder& builder_;
  const int threads_;
};

}  // namespace

std::unique_ptr<Crew> MakeCrew(const Routine& routine, loop::Builder& builder) {
  if (IsGpu(routine.device)) return std::make_unique<ThreadBlock>(routine, builder);
  return std::make_unique<LoneThread>(builder);
}

}  // namespace rondel::user_kernel
