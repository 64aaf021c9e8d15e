#include "jit/user_kernel/layout.h"

#include <variant>

#include "jit/schedule/memory_plan.h"
#include "runtime/buffer.h"

namespace rondel::user_kernel {
namespace {

Dim WholeLines(const Dim& bytes) { return CeilDiv(bytes, Buffer::kAlignment) * Buffer::kAlignment; }

class Surveyor {
 public:
  explicit Surveyor(const Routine& routine)
      : routine_(routine), lifetime_of_(routine.areas.size(), -1) {}

  Layout Run() && {
    Visit(routine_.body);
    for (size_t area = 0; area < lifetime_of_.size(); ++area) {
      if (lifetime_of_[area] < 0 || routine_.areas[area].kind != Area::Kind::kScratch) continue;
      lifetimes_[lifetime_of_[area]].first = 0;
      lifetimes_[lifetime_of_[area]].last = now_;
    }
    const MemoryPlan plan = PlanMemory(lifetimes_);
    std::vector<Dim> begins;
    for (const ArenaSlot& slot : plan.slots) {
      Dim begin = 0;
      for (const int below : slot.rests_on) {
        begin = Envelope(begin, begins[below] + plan.slots[below].bytes);
      }
      begins.push_back(begin);
      layout_.bytes = Envelope(layout_.bytes, begin + slot.bytes);
    }
    for (const int lifetime : lifetime_of_) {
      layout_.offsets.push_back(lifetime < 0 ? 0 : begins[plan.slot_of[lifetime]]);
    }
    return std::move(layout_);
  }

 private:
  void Use(const Place& place) {
    const Area& area = routine_.areas[place.area];
    if (area.is_buffer()) return;
    int& lifetime = lifetime_of_[place.area];
    if (lifetime < 0) {
      lifetime = static_cast<int>(lifetimes_.size());
      lifetimes_.push_back({WholeLines(area.bytes), now_, now_});
    }
    lifetimes_[lifetime].last = now_;
  }

  void Visit(const Block& block) {
    for (const Statement& statement : block) {
      ++now_;
      std::visit([&](const auto& action) { Visit(action); }, statement.action);
    }
  }

  void Visit(const user_kernel::Run& run) {
    for (const Place& place : run.buffers) Use(place);
    layout_.inner_bytes = Envelope(layout_.inner_bytes, WholeLines(run.work.scratch_bytes));
  }

  void Visit(const Copy& copy) {
    Use(copy.from);
    Use(copy.to);
  }

  void Visit(const Bind& bind) { Use(bind.place); }
  void Visit(const Require& /*require*/) {}

  void Visit(const Branch& branch) {
    Visit(branch.if_true);
    Visit(branch.if_false);
  }

  // What a trip takes from before the loop, the next needs too.
  void Visit(const Loop& loop) {
    const int start = now_;
    Use(loop.predicate);
    Visit(loop.body);
    for (Lifetime& lifetime : lifetimes_) {
      if (lifetime.first <= start && lifetime.last >= start) lifetime.last = now_;
    }
  }

  const Routine& routine_;
  std::vector<int> lifetime_of_;
  std::vector<Lifetime> lifetimes_;
  int now_ = 0;
  Layout layout_;
};

}  // namespace

Layout LayOut(const Routine& routine) { return Surveyor(routine).Run(); }

}  // namespace rondel::user_kernel
