// The schedule of kArgSort. Each row keeps its k smallest keys in a heap, so it takes n log k
// steps.
#include <limits>

#include "jit/kernel/schedules/point.h"
#include "jit/kernel/schedules/schedules.h"

namespace rondel::kernel {
namespace {

using loop::Variable;

// The index breaks ties, which makes the sort stable.
struct Item {
  Reg key;
  Reg index;
};

Reg Precedes(const Item& a, const Item& b) {
  return (a.key < b.key) | ((a.key == b.key) & (a.index < b.index));
}

// A binary heap with the last item in sorted order on top.
class Heap {
 public:
  Heap(Writer& writer, const Dim& capacity)
      : builder_(writer.builder()),
        items_(writer.AllocateScratch(capacity * 2 * sizeof(int64_t))) {}

  Item Get(Reg place) {
    return {builder_.Load(Field(place, 0), DType::kInt64, 1),
            builder_.Load(Field(place, 1), DType::kInt64, 1)};
  }

  void Put(Reg place, const Item& item) {
    builder_.Store(Field(place, 0), item.key);
    builder_.Store(Field(place, 1), item.index);
  }

  void ReplaceTop(const Item& item, Reg size) {
    const Variable hole = builder_.Declare(builder_.Index(0));
    Reg child;
    const auto child_belongs_above = [&] {
      const Reg left = builder_.Get(hole) * 2.0 + 1.0;
      const Reg last = Max(size - 1.0, builder_.Index(0));
      const Reg first = Min(left, last);
      const Reg second = Min(left + 1.0, last);
      child = Select(Precedes(Get(first), Get(second)), second, first);
      return (left < size) & Precedes(item, Get(child));
    };
    builder_.While(child_belongs_above, [&] {
      Put(builder_.Get(hole), Get(child));
      builder_.Set(hole, child);
    });
    Put(builder_.Get(hole), item);
  }

 private:
  Reg Field(Reg place, int field) {
    return builder_.Offset(items_, DType::kInt64, place * 2.0 + builder_.Index(field));
  }

  loop::Builder& builder_;
  Reg items_;
};

}  // namespace

Source WriteSort(const Plan& plan, const Context& context) {
  constexpr int64_t kCostPerKey = 256;
  const Node& sort = plan.head();
  const Shape domain = DomainOf(sort);
  const Dim& count = sort.type().shape.back();
  const Index index = IndexOver(domain, "i");
  Loops rows = LoopsOver(index, domain);
  const Loop keys = rows.back();
  rows.pop_back();
  Formulas formulas(context.residences);
  const int key = formulas.Read(sort, index).element;

  Writer writer(plan, context);
  loop::Builder& builder = writer.builder();
  Heap heap(writer, count);
  const Reg candidates = writer.AllocateScratch(loop::kMaxLanes * sizeof(int64_t));
  const Reg zero = builder.Index(0);
  const Reg size = writer.ValueOf(count);
  writer.ForEachTile(rows, [&] {
    const Reg greatest = builder.Index(std::numeric_limits<int64_t>::max());
    builder.For(zero, size, 1, [&](Reg place) { heap.Put(place, {greatest, greatest}); });
    const int lanes = keys.variable.is_constant() ? 1 : context.machine.LanesOf(DType::kInt32);
    const Reg end = writer.ValueOf(keys.extent);
    builder.For(zero, end, lanes, [&](Reg first) {
      const Reg batch = Point(writer, formulas, writer.BindVector(keys, first, lanes)).ValueOf(key);
      // Once the heap holds the best of many, most vectors have nothing for it.
      builder.If(builder.Any(batch <= heap.Get(zero).key), [&] {
        builder.Store(candidates, builder.Splat(batch, lanes));
        builder.For(first, Min(first + builder.Index(lanes), end), 1, [&](Reg place) {
          const Reg candidate = builder.Offset(candidates, DType::kInt64, place - first);
          const Item item = {builder.Load(candidate, DType::kInt64, 1), place};
          builder.If(Precedes(item, heap.Get(zero)), [&] { heap.ReplaceTop(item, size); });
        });
      });
    });
    const Reg out = builder.Offset(writer.MemoryOf(sort), DType::kInt64,
                                   writer.ValueOf(TripNumber(rows) * count));
    builder.For(zero, size, 1, [&](Reg taken) {
      const Reg last = size - 1.0 - taken;
      builder.Store(builder.Offset(out, DType::kInt64, last), heap.Get(zero).index);
      heap.ReplaceTop(heap.Get(last), last);
    });
  });
  Workload& work = writer.work();
  work.tiles = work.tiles * Min(count, 1);
  work.tile_cost = keys.extent * kCostPerKey;
  work.ops = ElementCount(domain) * (formulas.OpCount() + 1);
  return writer.Finish();
}

}  // namespace rondel::kernel
