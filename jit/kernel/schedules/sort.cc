// The schedule of kArgSort. A row of which few are wanted keeps its k smallest keys in a heap. Any
// other is sorted whole, by merges with no branch on the data.
#include <limits>

#include "jit/kernel/schedules/point.h"
#include "jit/kernel/schedules/schedules.h"

namespace rondel::kernel {
namespace {

using loop::Variable;

constexpr DType kInt = DType::kInt64;

// The index breaks ties, which makes the sort stable.
struct Item {
  Reg key;
  Reg index;
};

Reg Precedes(const Item& a, const Item& b) {
  return (a.key < b.key) | ((a.key == b.key) & (a.index < b.index));
}

// An array in scratch.
class Items {
 public:
  Items(Writer& writer, const Dim& capacity)
      : builder_(writer.builder()), memory_(writer.AllocateScratch(capacity * 2 * SizeOf(kInt))) {}

  Item Get(Reg place) {
    return {builder_.Load(Field(place, 0), kInt, 1), builder_.Load(Field(place, 1), kInt, 1)};
  }

  void Put(Reg place, const Item& item) {
    builder_.Store(Field(place, 0), item.key);
    builder_.Store(Field(place, 1), item.index);
  }

 private:
  Reg Field(Reg place, int field) {
    return builder_.Offset(memory_, kInt, place * 2.0 + builder_.Index(field));
  }

  loop::Builder& builder_;
  Reg memory_;
};

class SortSchedule {
 public:
  SortSchedule(const Plan& plan, const Context& context)
      : sort_(plan.head()),
        count_(sort_.type().shape.back()),
        index_(IndexOver(DomainOf(sort_), "i")),
        rows_(LoopsOver(index_, DomainOf(sort_))),
        keys_(rows_.back()),
        lanes_(keys_.variable.is_constant() ? 1 : context.machine.LanesOf(DType::kInt32)),
        formulas_(context.residences),
        key_(formulas_.Read(sort_, index_).element),
        writer_(plan, context),
        builder_(writer_.builder()),
        zero_(builder_.Index(0)),
        batch_(writer_.AllocateScratch(int64_t{lanes_} * SizeOf(kInt))) {
    rows_.pop_back();
  }

  Source Write() {
    // A heap's step costs several of a merge's, as its branches cannot be predicted.
    constexpr int kFewest = 8;
    const bool merges = ProvablyLessEqual(keys_.extent, count_ * kFewest);
    Items items(writer_, merges ? keys_.extent * 2 : count_);
    writer_.ForEachTile(rows_, [&] { merges ? SortByMerges(items) : SelectByHeap(items); });

    constexpr int64_t kCostPerKey = 256;
    Workload& work = writer_.work();
    work.tiles = work.tiles * Min(count_, 1);
    work.tile_cost = keys_.extent * kCostPerKey;
    work.ops = TripCount(rows_) * keys_.extent * (formulas_.OpCount() + 1);
    return writer_.Finish();
  }

 private:
  // Works out the keys a vector at a time, and visits those of each vector that `matters`.
  void ForEachItem(absl::FunctionRef<Reg(Reg keys)> matters,
                   absl::FunctionRef<void(const Item&)> visit) {
    const Reg end = writer_.ValueOf(keys_.extent);
    builder_.For(zero_, end, lanes_, [&](Reg first) {
      const Reg keys =
          Point(writer_, formulas_, writer_.BindVector(keys_, first, lanes_)).ValueOf(key_);
      builder_.If(matters(keys), [&] {
        builder_.Store(batch_, builder_.Splat(keys, lanes_));
        builder_.For(first, Min(first + builder_.Index(lanes_), end), 1, [&](Reg place) {
          visit({builder_.Load(builder_.Offset(batch_, kInt, place - first), kInt, 1), place});
        });
      });
    });
  }

  void StoreResult(Reg place, const Item& item) {
    const Reg row =
        builder_.Offset(writer_.MemoryOf(sort_), kInt, writer_.ValueOf(TripNumber(rows_) * count_));
    builder_.Store(builder_.Offset(row, kInt, place), item.index);
  }

  // Of a binary heap with the last item in sorted order on top.
  void ReplaceTop(Items& heap, const Item& item, Reg size) {
    const Variable hole = builder_.Declare(zero_);
    Reg child;
    const auto child_belongs_above = [&] {
      const Reg left = builder_.Get(hole) * 2.0 + 1.0;
      const Reg last = Max(size - 1.0, zero_);
      const Reg first = Min(left, last);
      const Reg second = Min(left + 1.0, last);
      child = Select(Precedes(heap.Get(first), heap.Get(second)), second, first);
      return (left < size) & Precedes(item, heap.Get(child));
    };
    builder_.While(child_belongs_above, [&] {
      heap.Put(builder_.Get(hole), heap.Get(child));
      builder_.Set(hole, child);
    });
    heap.Put(builder_.Get(hole), item);
  }

  void SelectByHeap(Items& heap) {
    const Reg size = writer_.ValueOf(count_);
    const Reg greatest = builder_.Index(std::numeric_limits<int64_t>::max());
    builder_.For(zero_, size, 1, [&](Reg place) { heap.Put(place, {greatest, greatest}); });
    // Once the heap holds the best of many, most vectors have nothing for it.
    ForEachItem([&](Reg keys) { return builder_.Any(keys <= heap.Get(zero_).key); },
                [&](const Item& item) {
                  builder_.If(Precedes(item, heap.Get(zero_)),
                              [&] { ReplaceTop(heap, item, size); });
                });
    builder_.For(zero_, size, 1, [&](Reg taken) {
      const Reg last = size - 1.0 - taken;
      StoreResult(last, heap.Get(zero_));
      ReplaceTop(heap, heap.Get(last), last);
    });
  }

  // Merges the runs that meet at `middle` into the places from `target` on.
  void Merge(Items& items, Reg begin, Reg middle, Reg end, Reg target) {
    const Variable left = builder_.Declare(begin);
    const Variable right = builder_.Declare(middle);
    const auto one_if = [&](Reg condition) { return builder_.Convert(condition, kInt); };
    builder_.For(target, target + (end - begin), 1, [&](Reg place) {
      const Reg a = builder_.Get(left);
      const Reg b = builder_.Get(right);
      const Reg is_less = items.Get(Min(b, end - 1.0)).key < items.Get(Min(a, end - 1.0)).key;
      const Reg takes_right = one_if((middle <= a) | ((b < end) & is_less));
      // Arithmetic, since LLVM would turn a select into a branch.
      items.Put(place, items.Get(a + (b - a) * takes_right));
      builder_.Set(left, a + 1.0 - takes_right);
      builder_.Set(right, b + takes_right);
    });
  }

  // The two halves of `items` take turns as the source.
  void SortByMerges(Items& items) {
    ForEachItem([&](Reg) { return builder_.Integer(DType::kBool, 1); },
                [&](const Item& item) { items.Put(item.index, item); });
    const Reg length = writer_.ValueOf(keys_.extent);
    const Variable source = builder_.Declare(zero_);
    const Variable run = builder_.Declare(builder_.Index(1));
    builder_.While([&] { return builder_.Get(run) < length; },
                   [&] {
                     const Reg from = builder_.Get(source);
                     const Reg size = builder_.Get(run);
                     const Variable done = builder_.Declare(zero_);
                     builder_.While([&] { return builder_.Get(done) < length; },
                                    [&] {
                                      const Reg first = builder_.Get(done);
                                      const Reg end = Min(first + size * 2.0, length);
                                      Merge(items, from + first, from + Min(first + size, length),
                                            from + end, length - from + first);
                                      builder_.Set(done, end);
                                    });
                     builder_.Set(source, length - from);
                     builder_.Set(run, size * 2.0);
                   });
    const Reg sorted = builder_.Get(source);
    builder_.For(zero_, writer_.ValueOf(count_), 1,
                 [&](Reg place) { StoreResult(place, items.Get(sorted + place)); });
  }

  const Node& sort_;
  const Dim count_;
  const Index index_;
  Loops rows_;
  const Loop keys_;
  const int lanes_;
  Formulas formulas_;
  const int key_;
  Writer writer_;
  loop::Builder& builder_;
  const Reg zero_;
  const Reg batch_;
};

}  // namespace

Source WriteSort(const Plan& plan, const Context& context) {
  return SortSchedule(plan, context).Write();
}

}  // namespace rondel::kernel
