#include "jit/interpret/gpu/multiprocessor.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "jit/interpret/gpu/fragments.h"
#include "runtime/errors.h"

namespace rondel::emulator {
namespace {

using loop::kWarpSize;

constexpr int kLineBytes = 64;

}  // namespace

void Multiprocessor::Mask::Shrink() {
  while (begin < end && on[begin] == 0) ++begin;
  while (begin < end && on[end - 1] == 0) --end;
  count = std::accumulate(on.begin() + begin, on.begin() + end, 0);
}

Multiprocessor::Multiprocessor(const Script& script, absl::Span<const uint64_t> scalars,
                               Memory& memory)
    : script_(script),
      memory_(memory),
      storage_(script.register_words + kLineBytes / 8),
      registers_(storage_.data() + -reinterpret_cast<uintptr_t>(storage_.data()) % kLineBytes / 8) {
  const int threads = script.kernel.gpu.threads;
  all_ = {std::vector<uint8_t>(threads, 1), 0, threads, threads};
  for (const auto& [row, bits] : script.constants) registers_[row] = bits;
  for (int i = 0; i < scalars.size(); ++i) registers_[script.scalar_rows[i]] = scalars[i];
  std::iota(RowAt<int32_t>(script.thread_row), RowAt<int32_t>(script.thread_row) + threads, 0);
  for (const Step& step : script.prologue) Compute(step, all_);
}

absl::StatusOr<std::optional<FailedCheck>> Multiprocessor::RunBlock(int64_t block) {
  RD_RETURN_IF_ERROR(memory_.BeginBlock());
  registers_[script_.tile_row] = block_ = block;
  alive_ = all_;
  failed_.reset();
  if (!WithCopy(alive_, [&](Mask& mask) { return Run(0, script_.steps.size(), mask); })) {
    return finding_;
  }
  return failed_;
}

bool Multiprocessor::Run(int from, int to, Mask& mask) {
  for (int at = from; at < to && mask.count > 0; ++at) {
    const Step& step = script_.steps[at];
    if (step.action == Action::kCompute) {
      Compute(step, mask);
    } else if (step.action == Action::kIf || step.action == Action::kLoop) {
      if (!(step.action == Action::kIf ? Branch(at, mask) : Repeat(at, mask))) return false;
      at = step.end - 1;
    } else if (!Act(step, mask)) {
      return false;
    }
  }
  return true;
}

void Multiprocessor::Compute(const Step& step, const Mask& mask) {
  const auto row = [&](int i) {
    return i < step.rows.size() ? registers_ + step.rows[i] : nullptr;
  };
  step.loop(row(0), row(1), row(2), row(3), step.is_uniform ? 0 : mask.begin,
            step.is_uniform ? 1 : mask.end);
}

void Multiprocessor::Assign(const Step& step, const Mask& mask) {
  if (step.is_uniform || mask.count == mask.end - mask.begin) return Compute(step, mask);
  BlendLoop(step.dtype)(registers_ + step.rows[0], registers_ + step.rows[1], mask.on.data(),
                        nullptr, mask.begin, mask.end);
}

template <typename Body>
bool Multiprocessor::WithCopy(Mask& mask, Body body) {
  if (depth_ == masks_.size()) masks_.emplace_back();
  Mask& copy = masks_[depth_++] = mask;
  const bool is_clean = body(copy);
  --depth_;
  if (failed_) Keep(mask, alive_.on.data(), true);
  return is_clean;
}

void Multiprocessor::Keep(Mask& mask, const uint8_t* row, bool wanted) {
  uint8_t* on = mask.on.data();
  const uint8_t flip = wanted ? 0 : 1;
  for (int i = mask.begin, end = mask.end; i < end; ++i) on[i] &= row[i] ^ flip;
  mask.Shrink();
}

bool Multiprocessor::Branch(int at, Mask& mask) {
  const Step& step = script_.steps[at];
  const uint8_t* condition = RowAt<uint8_t>(step.rows[0]);
  if (step.is_uniform) {
    return *condition != 0 ? Run(at + 1, step.middle, mask) : Run(step.middle, step.end, mask);
  }
  // Both masks come first, as the first branch may reuse the condition's row.
  return WithCopy(mask, [&](Mask& otherwise) {
    Keep(otherwise, condition, false);
    const auto run_first = [&](Mask& then) {
      Keep(then, condition, true);
      return Run(at + 1, step.middle, then);
    };
    return WithCopy(mask, run_first) && Run(step.middle, step.end, otherwise);
  });
}

bool Multiprocessor::Repeat(int at, Mask& mask) {
  return WithCopy(mask, [&](Mask& inside) {
    while (inside.count > 0) {
      if (!Run(at + 1, script_.steps[at].end, inside)) return false;
    }
    return true;
  });
}

bool Multiprocessor::Act(const Step& step, Mask& mask) {
  switch (step.action) {
    case Action::kAssign:
      Assign(step, mask);
      return true;
    case Action::kLoad:
    case Action::kStore: {
      const int size = SizeOf(step.dtype);
      if (size <= 2) return size == 1 ? Move<uint8_t>(step, mask) : Move<uint16_t>(step, mask);
      return size == 4 ? Move<uint32_t>(step, mask) : Move<uint64_t>(step, mask);
    }
    case Action::kRequire:
      return Require(step, mask);
    case Action::kBarrier:
      if (mask.count < all_.count) {
        return Report(step, mask.begin,
                      absl::StrCat("a barrier under divergence: ", mask.count, " of ", all_.count,
                                   " threads reach it"));
      }
      finding_ = memory_.BeginPhase();
      return finding_.ok();
    case Action::kExitUnless:
      if (!step.is_uniform) {
        Keep(mask, RowAt<uint8_t>(step.rows[0]), true);
      } else if (*RowAt<uint8_t>(step.rows[0]) == 0) {
        mask.end = mask.begin;
        mask.count = 0;
      }
      return true;
    case Action::kFail:
      Fail(step, mask);
      return true;
    default:
      return RunWarps(step, mask);
  }
}

template <typename T>
bool Multiprocessor::Move(const Step& step, const Mask& mask) {
  T* data = RowAt<T>(step.rows[0]);
  const uint64_t* pointers = RowAt<uint64_t>(step.rows[1]);
  const uint8_t* enabled = step.rows.size() > 2 ? RowAt<uint8_t>(step.rows[2]) : all_.on.data();
  const uint8_t* on = mask.on.data();
  const int displacement = step.displacement;
  const auto load = [&](int i, int thread) {
    data[i] = 0;
    return enabled[i] == 0 || memory_.Read(pointers[i] + displacement, thread, data[i]);
  };
  if (step.is_uniform) {  // Only a load can be.
    return load(0, mask.count == 1 ? mask.begin : Memory::kSeveralThreads) ||
           Report(step, mask.begin, memory_.finding());
  }
  const bool loads = step.action == Action::kLoad;
  for (int i = mask.begin, end = mask.end; i < end; ++i) {
    if (on[i] == 0) continue;
    const bool is_clean =
        loads ? load(i, i)
              : enabled[i] == 0 || memory_.Write(pointers[i] + displacement, i, data[i]);
    if (!is_clean) return Report(step, i, memory_.finding());
  }
  return true;
}

bool Multiprocessor::Require(const Step& step, const Mask& mask) {
  const uint8_t* holds = RowAt<uint8_t>(step.rows[0]);
  if (step.is_uniform) return *holds != 0 || Report(step, mask.begin, step.finding);
  if (std::memchr(holds + mask.begin, 0, mask.end - mask.begin) == nullptr) return true;
  for (int i = mask.begin; i < mask.end; ++i) {
    if (mask.on[i] != 0 && holds[i] == 0) return Report(step, i, step.finding);
  }
  return true;
}

bool Multiprocessor::RunWarps(const Step& step, const Mask& mask) {
  for (int first = mask.begin / kWarpSize * kWarpSize; first < mask.end; first += kWarpSize) {
    const uint8_t* on = &mask.on[first];
    const int count = std::accumulate(on, on + kWarpSize, 0);
    if (count == 0) continue;
    if (count < kWarpSize) {
      return Report(
          step, first + std::find(on, on + kWarpSize, 1) - on,
          absl::StrCat("a warp's operation under divergence: ", count, " of its threads reach it"));
    }
    if (step.action == Action::kExchange) {
      const int size = SizeOf(step.dtype);
      const int32_t* sources = RowAt<int32_t>(step.rows[2]);
      for (int i = first; i < first + kWarpSize; ++i) {
        std::memcpy(RowAt<char>(step.rows[0]) + i * size,
                    RowAt<char>(step.rows[1]) + (first + sources[i]) * size, size);
      }
    } else if (step.action == Action::kMatrixFma) {
      const auto at = [&](int i) { return RowAt<float>(step.rows[i]) + first; };
      MultiplyFragments({at(4), at(5), at(6), at(7), at(8), at(9), at(10), at(11)},
                        {at(12), at(13), at(14), at(15)}, {at(16), at(17), at(18), at(19)},
                        {at(0), at(1), at(2), at(3)});
    } else if (!LoadMatrices(step, first)) {
      return false;
    }
  }
  return true;
}

bool Multiprocessor::LoadMatrices(const Step& step, int first) {
  MatrixRows rows;
  for (int i = 0; i < kWarpSize; ++i) {
    const uint64_t pointer = RowAt<uint64_t>(step.rows[8])[first + i];
    if (RegionOf(pointer) != kSharedRegion || pointer % sizeof(rows[i]) != 0) {
      return Report(step, first + i, "a matrix's row is misaligned, or not in shared memory");
    }
    for (int half = 0; half < 2; ++half) {
      uint64_t bits = 0;
      if (!memory_.Read(pointer + half * sizeof(bits), Memory::kSeveralThreads, bits)) {
        return Report(step, first + i, memory_.finding());
      }
      std::memcpy(&rows[i][half * 4], &bits, sizeof(bits));
    }
  }
  Fragment<uint16_t, 8> result;
  for (int lane = 0; lane < 8; ++lane) result[lane] = RowAt<uint16_t>(step.rows[lane]) + first;
  DistributeMatrices(rows, script_.kernel.instructions[step.instruction].immediate != 0, result);
  return true;
}

void Multiprocessor::Fail(const Step& step, Mask& mask) {
  const auto check = static_cast<int64_t>(script_.kernel.instructions[step.instruction].immediate);
  if (check != loop::kNoCheck && (!failed_ || mask.begin < failed_->thread)) {
    failed_ = {mask.begin, check, RowAt<int64_t>(step.rows[0])[mask.begin]};
  }
  for (int i = mask.begin; i < mask.end; ++i) alive_.on[i] &= mask.on[i] ^ 1;
  Keep(mask, alive_.on.data(), true);
}

bool Multiprocessor::Report(const Step& step, int thread, absl::string_view finding) {
  const loop::Instruction& x = script_.kernel.instructions[step.instruction];
  finding_ = InternalError(finding, "; in thread ", thread, " of block ", block_, ", at ",
                           loop::ToString(x, step.instruction));
  return false;
}

}  // namespace rondel::emulator
