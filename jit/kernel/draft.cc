#include "jit/kernel/draft.h"

#include <algorithm>
#include <utility>

namespace rondel::loop {
namespace {

constexpr int kClosed = -1;

}  // namespace

Draft::Draft() : open_{{.block = 0, .guard = 0}}, depth_{0} { kernel_.blocks.emplace_back(); }

int Draft::Define(Instruction instruction, int block) {
  kernel_.instructions.push_back(std::move(instruction));
  scope_.push_back(block);
  return static_cast<int>(scope_.size()) - 1;
}

int Draft::Add(Instruction instruction, Placement placement) {
  int depth = Depth();
  if (placement != Placement::kHere) {
    const auto [entry, is_new] = known_.try_emplace(instruction);
    if (!is_new && depth_[scope_[entry->second]] != kClosed) return entry->second;
    entry->second = static_cast<int>(scope_.size());
    depth = placement == Placement::kGuarded ? open_.back().guard : 0;
    for (int operand : instruction.operands) {
      // An operand from a closed block is a mistake, which stays in place for Verify to report.
      const int operand_depth = depth_[scope_[operand]];
      depth = std::max(depth, operand_depth == kClosed ? Depth() : operand_depth);
    }
  }
  const int block = open_[depth].block;
  const int id = Define(std::move(instruction), block);
  kernel_.blocks[block].push_back(id);
  return id;
}

void Draft::AddNested(Instruction instruction, int count, bool always_runs,
                      absl::FunctionRef<void(int, int)> fill) {
  const int id = Define(std::move(instruction), static_cast<int>(kernel_.blocks.size()));
  for (int position = 0; position < count; ++position) {
    const int block = static_cast<int>(kernel_.blocks.size());
    kernel_.blocks.emplace_back();
    kernel_.instructions[id].blocks.push_back(block);
    open_.push_back({.block = block, .guard = always_runs ? open_.back().guard : Depth() + 1});
    depth_.push_back(Depth());
    fill(id, position);
    depth_[block] = kClosed;
    open_.pop_back();
  }
  kernel_.blocks[open_.back().block].push_back(id);
}

void Draft::MayLeaveBlock() { open_.back().guard = Depth(); }

void Draft::MayLeaveKernel() {
  for (int depth = 0; depth <= Depth(); ++depth) open_[depth].guard = depth;
}

Kernel Draft::Take() && { return std::move(kernel_); }

}  // namespace rondel::loop
