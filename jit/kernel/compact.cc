#include "jit/kernel/compact.h"

#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"

namespace rondel::loop {
namespace {

constexpr int kNone = -1;

bool HasEffect(Opcode opcode) {
  return opcode == Opcode::kStore || opcode == Opcode::kScatter ||
         opcode == Opcode::kStoreUncached || opcode == Opcode::kPrefetch ||
         opcode == Opcode::kBarrier || opcode == Opcode::kFail;
}

class Compactor {
 public:
  explicit Compactor(Kernel draft)
      : draft_(std::move(draft)),
        home_(draft_.instructions.size()),
        live_(draft_.instructions.size()),
        new_id_(draft_.instructions.size(), kNone),
        owner_(draft_.blocks.size(), kNone),
        depth_(draft_.blocks.size()),
        sunk_(draft_.blocks.size()) {}

  Kernel Run() {
    Survey(0);
    MarkLive();
    Sink();
    Copy(0);
    return std::move(result_);
  }

 private:
  void Survey(int block) {
    for (int id : draft_.blocks[block]) {
      home_[id] = block;
      for (int inner : draft_.instructions[id].blocks) {
        owner_[inner] = id;
        depth_[inner] = depth_[block] + 1;
        Survey(inner);
      }
    }
  }

  void MarkLive() {
    // A variable needs its assignments, and a loop its exit.
    std::vector<absl::InlinedVector<int, 2>> parts(live_.size());
    std::vector<int> pending;
    for (int id = 0; id < live_.size(); ++id) {
      const Instruction& x = draft_.instructions[id];
      if (HasEffect(x.opcode)) pending.push_back(id);
      if (x.opcode == Opcode::kSet) parts[x.operands[0]].push_back(id);
      if (x.opcode == Opcode::kExitUnless) parts[owner_[home_[id]]].push_back(id);
    }
    while (!pending.empty()) {
      const int id = pending.back();
      pending.pop_back();
      if (id == kNone || live_[id]) continue;
      live_[id] = true;
      pending.push_back(owner_[home_[id]]);
      for (int operand : draft_.instructions[id].operands) pending.push_back(operand);
      for (int part : parts[id]) pending.push_back(part);
    }
  }

  int Parent(int block) const { return home_[owner_[block]]; }

  int CommonAncestor(int a, int b) const {
    while (a != b) {
      int& deeper = depth_[a] > depth_[b] ? a : b;
      deeper = Parent(deeper);
    }
    return a;
  }

  // The innermost block on the way from `home` to `use` that enters no loop.
  int InnermostBranch(int home, int use) const {
    int best = use;
    while (depth_[use] > depth_[home]) {
      const bool is_branch = draft_.instructions[owner_[use]].opcode == Opcode::kIf;
      use = Parent(use);
      if (!is_branch) best = use;
    }
    return use == home ? best : home;
  }

  void Sink() {
    std::vector<int> around_uses(live_.size(), kNone);
    for (int id = static_cast<int>(live_.size()) - 1; id >= 0; --id) {
      if (!live_[id]) continue;
      const Instruction& x = draft_.instructions[id];
      if (IsPure(x.opcode)) {
        const int branch = InnermostBranch(home_[id], around_uses[id]);
        if (branch != home_[id]) sunk_[branch].push_back(id);
        home_[id] = branch;
      }
      for (int operand : x.operands) {
        int& around = around_uses[operand];
        around = around == kNone ? home_[id] : CommonAncestor(around, home_[id]);
      }
    }
  }

  int Copy(int block) {
    const int copy = static_cast<int>(result_.blocks.size());
    result_.blocks.emplace_back();
    for (int id : std::views::reverse(sunk_[block])) CopyInstruction(id, copy);
    for (int id : draft_.blocks[block]) {
      if (live_[id] && home_[id] == block) CopyInstruction(id, copy);
    }
    return copy;
  }

  void CopyInstruction(int id, int into) {
    const int copy = new_id_[id] = static_cast<int>(result_.instructions.size());
    result_.blocks[into].push_back(copy);
    result_.instructions.emplace_back();
    Instruction x = std::move(draft_.instructions[id]);
    for (int& operand : x.operands) operand = new_id_[operand];
    for (int& inner : x.blocks) inner = Copy(inner);
    result_.instructions[copy] = std::move(x);
  }

  Kernel draft_;
  Kernel result_;

  // By instruction.
  std::vector<int> home_;
  std::vector<bool> live_;
  std::vector<int> new_id_;

  // By block.
  std::vector<int> owner_;
  std::vector<int> depth_;
  std::vector<std::vector<int>> sunk_;  // Last first.
};

}  // namespace

Kernel Compact(Kernel draft) { return Compactor(std::move(draft)).Run(); }

}  // namespace rondel::loop
