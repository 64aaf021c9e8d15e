#include "jit/user_kernel/splice.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/types/span.h"

namespace rondel::user_kernel {
namespace {

using loop::Instruction;
using loop::Opcode;
using loop::Reg;
using Ids = absl::Span<const int>;

class Splicer {
 public:
  Splicer(loop::Builder& builder, const loop::Kernel& kernel, const Surroundings& around)
      : builder_(builder), kernel_(kernel), around_(around), regs_(kernel.instructions.size()) {}

  // After a failure, nothing more may run: the bad index would be used.
  void WriteUnlessFailed(Ids ids, bool may_have_failed) {
    if (!around_.failure || !may_have_failed) return Write(ids);
    builder_.If(builder_.Get(around_.failure->check) == 0.0, [&] { Write(ids); });
  }

 private:
  void Write(Ids ids) {
    for (size_t i = 0; i < ids.size(); ++i) {
      const Instruction& x = kernel_.instructions[ids[i]];
      if (!x.blocks.empty()) {
        WriteNested(ids[i]);
      } else if (loop::HasValue(x.opcode)) {
        regs_[ids[i]] = ValueOf(x);
      } else {
        WriteEffect(x);
      }
      if (around_.failure && MayFail(ids[i])) return WriteUnlessFailed(ids.subspan(i + 1), true);
    }
  }

  bool MayFail(int id) const {
    const Instruction& x = kernel_.instructions[id];
    return x.opcode == Opcode::kFail || absl::c_any_of(x.blocks, [&](int block) {
             return absl::c_any_of(kernel_.blocks[block],
                                   [&](int inner) { return MayFail(inner); });
           });
  }

  Reg Operand(const Instruction& x, int i) const { return regs_[x.operands[i]]; }
  loop::Variable VariableOf(const Instruction& x) const {
    return {Operand(x, 0).id, Operand(x, 0).type};
  }

  Reg MaskOf(const Instruction& access) const {
    const int mask = loop::MaskOf(access);
    if (mask < 0) return around_.is_real;
    return around_.is_real ? regs_[mask] & around_.is_real : regs_[mask];
  }

  Reg ValueOf(const Instruction& x) {
    const DType dtype = x.type.dtype;
    const int lanes = x.type.lanes;
    switch (x.opcode) {
      case Opcode::kBuffer:
        return around_.buffers[x.immediate];
      case Opcode::kScalar:
        return around_.scalars[x.immediate];
      case Opcode::kTileBegin:
        return around_.tile_begin;
      case Opcode::kTileEnd:
        return around_.tile_end;
      case Opcode::kScratch:
        return around_.scratch;
      case Opcode::kThread:
        return around_.thread;
      case Opcode::kConstant:
        return builder_.Splat(builder_.Bits(dtype, x.immediate), lanes);
      case Opcode::kTable:
        return builder_.Table(UnsignedOfSize(static_cast<int>(x.immediate)), x.list);
      case Opcode::kRamp:
        return builder_.Ramp(dtype, lanes);
      case Opcode::kConvert:
        return builder_.Convert(Operand(x, 0), dtype);
      case Opcode::kBitcast:
        return builder_.Bitcast(Operand(x, 0), dtype);
      case Opcode::kSplat:
        return builder_.Splat(Operand(x, 0), lanes);
      case Opcode::kShuffle:
        return builder_.Shuffle(Operand(x, 0), Operand(x, 1),
                                std::vector<int>(x.list.begin(), x.list.end()));
      case Opcode::kAny:
        return builder_.Any(Operand(x, 0));
      case Opcode::kOffset:
        return builder_.Offset(Operand(x, 0), UnsignedOfSize(static_cast<int>(x.immediate)),
                               Operand(x, 1));
      case Opcode::kLoad:
        return builder_.Load(Operand(x, 0), dtype, lanes, MaskOf(x), x.immediate != 0);
      case Opcode::kGather:
        return builder_.Gather(Operand(x, 0), dtype, Operand(x, 1), MaskOf(x));
      case Opcode::kExchange:
        return builder_.Exchange(Operand(x, 0), Operand(x, 1));
      case Opcode::kLoadMatrices:
        return builder_.LoadMatrices(Operand(x, 0), dtype, x.immediate != 0);
      case Opcode::kMatrixFma:
        return builder_.MatrixFma(Operand(x, 0), Operand(x, 1), Operand(x, 2));
      case Opcode::kDeclare:
        return {&builder_, builder_.Declare(Operand(x, 0)).id, x.type};
      case Opcode::kGet:
        return builder_.Get(VariableOf(x));
      default:
        std::vector<Reg> operands;
        operands.reserve(x.operands.size());
        for (const int operand : x.operands) operands.push_back(regs_[operand]);
        return builder_.Apply(x.primitive, operands);
    }
  }

  void WriteEffect(const Instruction& x) {
    const int immediate = static_cast<int>(x.immediate);
    switch (x.opcode) {
      case Opcode::kStore:
        return builder_.Store(Operand(x, 0), Operand(x, 1), MaskOf(x), immediate != 0);
      case Opcode::kScatter:
        return builder_.Scatter(Operand(x, 0), Operand(x, 1), Operand(x, 2), MaskOf(x));
      case Opcode::kStoreUncached:
        return builder_.StoreUncached(Operand(x, 0), Operand(x, 1));
      case Opcode::kPrefetch:
        return builder_.Prefetch(Operand(x, 0), immediate);
      case Opcode::kBarrier:
        return builder_.Barrier();
      case Opcode::kSet:
        return builder_.Set(VariableOf(x), Operand(x, 1));
      default:
        const int check = around_.earlier_checks + immediate;
        if (!around_.failure) return builder_.Fail(check, Operand(x, 0));
        builder_.Set(around_.failure->check, builder_.Index(check));
        builder_.Set(around_.failure->value, Operand(x, 0));
    }
  }

  void WriteNested(int id) {
    const Instruction& x = kernel_.instructions[id];
    const Ids first = kernel_.blocks[x.blocks[0]];
    if (x.opcode == Opcode::kIf) {
      builder_.If(
          Operand(x, 0), [&] { Write(first); }, [&] { Write(kernel_.blocks[x.blocks[1]]); });
    } else if (x.opcode == Opcode::kFor) {
      const auto trip = [&](Reg count) {
        regs_[id] = count;
        WriteUnlessFailed(first, around_.failure && MayFail(id));
      };
      builder_.For(Operand(x, 0), Operand(x, 1), static_cast<int64_t>(x.immediate), trip,
                   x.never_empty);
    } else {
      const auto is_exit = [&](int inner) {
        return kernel_.instructions[inner].opcode == Opcode::kExitUnless;
      };
      const size_t exit = absl::c_find_if(first, is_exit) - first.begin();
      const auto condition = [&] {
        Write(first.first(exit));
        return Operand(kernel_.instructions[first[exit]], 0);
      };
      builder_.While(condition, [&] { Write(first.subspan(exit + 1)); });
    }
  }

  loop::Builder& builder_;
  const loop::Kernel& kernel_;
  const Surroundings& around_;
  // By instruction.
  std::vector<Reg> regs_;
};

}  // namespace

void Splice(loop::Builder& builder, const loop::Kernel& kernel, const Surroundings& around) {
  Splicer(builder, kernel, around).WriteUnlessFailed(kernel.blocks.front(), true);
}

}  // namespace rondel::user_kernel
