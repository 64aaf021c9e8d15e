// The schedule of maps, reductions, scans and scatters. Vectors run either along each row, or
// across rows with each lane sweeping its own.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "jit/kernel/schedules/large_rows.h"
#include "jit/kernel/schedules/schedules.h"
#include "jit/kernel/schedules/sweep.h"
#include "jit/kernel/schedules/transpose.h"
#include "jit/kernel/schedules/vectorize.h"

namespace rondel::kernel {
namespace {

constexpr int64_t kPointsPerTile = 2048;
// A transposition goes in squares, so that it uses the whole of each cache line that it touches.
constexpr int64_t kSquareSide = 32;
// Of combining the lanes of an accumulator, and of finding a tile's place.
constexpr double kRowOverhead = 12;
constexpr int kNoAxis = -1;

// The members that later passes read and that have no buffer, with the length of their rows.
absl::flat_hash_map<const Node*, Dim> RootsInScratch(const Plan& plan, const Context& context) {
  absl::flat_hash_map<const Node*, Dim> earlier;
  absl::flat_hash_map<const Node*, Dim> in_scratch;
  for (const Pass& pass : plan.passes) {
    Formulas formulas(context.residences);
    for (const Value& member : pass.members) {
      if (!earlier.empty()) formulas.Read(*member.node(), IndexOver(DomainOf(*member.node()), "i"));
    }
    for (const Formula& formula : formulas.all()) {
      if (const auto found = earlier.find(formula.root); found != earlier.end())
        in_scratch.insert(*found);
    }
    const Dim length = ElementCount(pass.inner);
    for (const Value& member : pass.members) {
      const bool in_register = IsReduction(member->opcode()) || length == 1;
      if (!in_register && !context.residences[member->id].is_stored)
        earlier[member.node()] = length;
    }
  }
  return in_scratch;
}

struct Range {
  Dim begin;
  Dim end;
};

// Turns a loop into one over its pieces, and returns the current piece.
Range Chop(Loop& loop, int64_t size, const char* name) {
  const Dim whole = std::exchange(loop.extent, CeilDiv(loop.extent, size));
  loop.variable = Dim::Index(name, loop.extent);
  return {loop.variable * size, Min((loop.variable + 1) * size, whole)};
}

// The lowest value that `dim` takes in these loops, if it is linear in them.
std::optional<Dim> LeastOver(Dim dim, const Loops& loops) {
  for (const Loop& loop : loops) {
    const Atom* variable = loop.variable.AsSymbol();
    if (variable == nullptr) continue;
    const std::optional<Dim> stride = StrideOf(dim, *variable);
    if (!stride || !stride->is_constant()) return std::nullopt;
    dim = dim.Substitute(*variable, stride->constant() < 0 ? loop.extent - 1 : 0);
  }
  return dim;
}

// Writes `body` twice if the sweep tests a window's edges: most windows lie wholly inside, and skip
// the tests. These must not depend on `across`, which is the only loop of rows not yet bound.
void WithInteriorApart(Writer& writer, Sweep& sweep, const Loop& across,
                       absl::FunctionRef<void()> body) {
  std::vector<const Formula*> tests;
  Reg is_inside;
  for (const Formula& test : sweep.formulas().all()) {
    if (test.kind != Formula::Kind::kNonNegative || sweep.formulas().has_lookups()) continue;
    const std::optional<Dim> least = LeastOver(test.dim, sweep.loops());
    if (!least || *least == test.dim || least->Mentions(*across.variable.AsSymbol())) continue;
    tests.push_back(&test);
    is_inside = Both(is_inside, 0.0 <= writer.ValueOf(*least));
  }
  if (tests.empty()) return body();
  const auto without_tests = [&] {
    for (const Formula* test : tests)
      writer.loaded[test] = writer.builder().Integer(DType::kBool, 1);
    body();
    for (const Formula* test : tests) writer.loaded.erase(test);
  };
  writer.builder().If(is_inside, without_tests, body);
}

class RowSchedule {
 public:
  RowSchedule(const Plan& plan, const Context& context)
      : machine_(context.machine),
        writer_(plan, context),
        in_order_(plan.head().opcode() == Opcode::kScatter && plan.head().ints()[0] == 0) {
    const auto in_scratch = RootsInScratch(plan, context);
    has_scratch_ = !in_scratch.empty();
    const Index row = IndexOver(plan.outer, "row");
    sweeps_.reserve(plan.passes.size());
    std::vector<Formulas*> users;
    for (int pass = 0; pass < std::ssize(plan.passes); ++pass) {
      users.push_back(&sweeps_.emplace_back(plan, pass, row, context, in_scratch).formulas());
      for (const Value& member : plan.passes[pass].members) {
        const auto found = in_scratch.find(member.node());
        if (found != in_scratch.end()) writer_.GiveScratchRow(*member.node(), found->second);
      }
    }
    rows_ = LoopsOver(row, plan.outer);
    FitLoops(rows_, users);
  }

  Source Write() {
    Dim row_cost = 1;
    for (const Sweep& sweep : sweeps_) {
      const Dim points = TripCount(sweep.loops());
      row_cost = row_cost + points * sweep.formulas().Cost();
      writer_.work().ops = writer_.work().ops + TripCount(rows_) * points * sweep.OpsPerPoint();
    }
    const int axis = ChooseRowAxis();
    const Dim rows_per_tile = axis == kNoAxis ? WriteRowByRow() : WriteAcrossRows(axis);
    writer_.work().tile_cost = in_order_ ? 0 : rows_per_tile * row_cost;
    return writer_.Finish();
  }

 private:
  struct Choice {
    int axis;
    double cost;
  };

  // The best of a sweep's own loops, and the cost of a row then.
  Choice ChooseInnerAxis(const Sweep& sweep) const {
    const double points = TypicalValue(TripCount(sweep.loops()));
    Choice best = {kNoAxis, points * CostPerPoint(sweep, nullptr, machine_)};
    for (int axis = 0; axis < std::ssize(sweep.loops()) && !sweep.is_sequential(); ++axis) {
      const Loop& loop = sweep.loops()[axis];
      if (loop.variable.is_constant()) continue;
      const double cost =
          points * CostPerPoint(sweep, &loop, machine_) + (sweep.reduces() ? kRowOverhead : 0);
      if (cost <= best.cost) best = {axis, cost};
    }
    return best;
  }

  bool MayCross(int axis) const {
    const Atom* variable = rows_[axis].variable.AsSymbol();
    if (variable == nullptr || has_scratch_ || (in_order_ && axis + 1 < std::ssize(rows_)))
      return false;
    // The lanes of a vector must agree on where their segment lies.
    const Sweep& first = sweeps_.front();
    const Reading& reading = first.members().front().reading;
    return reading.begin == kNoFormula || (!DependsOn(first.formulas(), reading.begin, *variable) &&
                                           !DependsOn(first.formulas(), reading.end, *variable));
  }

  int ChooseRowAxis() const {
    Choice best = {kNoAxis, kRowOverhead};
    for (const Sweep& sweep : sweeps_) best.cost += ChooseInnerAxis(sweep).cost;
    for (int axis = 0; axis < std::ssize(rows_); ++axis) {
      if (!MayCross(axis)) continue;
      double cost = 0;
      for (const Sweep& sweep : sweeps_) {
        cost +=
            TypicalValue(TripCount(sweep.loops())) * CostPerPoint(sweep, &rows_[axis], machine_);
      }
      if (cost <= best.cost) best = {axis, cost};
    }
    return best.axis;
  }

  // These return the rows in a tile.
  Dim WriteRowByRow() {
    const Sweep& busiest = *std::ranges::max_element(sweeps_, {}, [](const Sweep& sweep) {
      return TypicalValue(TripCount(sweep.loops()) * sweep.formulas().Cost());
    });
    // The busiest must know which stores of later sweeps go past the cache.
    absl::flat_hash_map<const Sweep*, int> lanes_of;
    for (const Sweep& sweep : sweeps_) {
      const int axis = ChooseInnerAxis(sweep).axis;
      if (axis == kNoAxis) continue;
      const Loop& along = sweep.loops()[axis];
      int& lanes = lanes_of[&sweep] = LanesFor(sweep, along, machine_);
      if (&along == &sweep.loops().back())
        lanes = StorePastCacheIfLarge(writer_, rows_, sweeps_, sweep, along, lanes, machine_);
    }
    writer_.ForEachTile(rows_, [&] {
      for (Sweep& sweep : sweeps_) {
        const int axis = ChooseInnerAxis(sweep).axis;
        if (axis == kNoAxis) {
          sweep.WriteAcrossRows(writer_, {});
        } else {
          const int lanes = lanes_of.at(&sweep);
          sweep.WriteAlongRow(writer_, axis, lanes, [&] {
            if (&sweep == &busiest)
              PrefetchForOtherPasses(writer_, rows_, sweeps_, sweep, lanes, machine_);
          });
        }
      }
    });
    return 1;
  }

  Dim WriteAcrossRows(int axis) {
    const Loop across = rows_[axis];
    const Sweep& longest = *std::ranges::max_element(
        sweeps_, {}, [](const Sweep& sweep) { return TypicalValue(TripCount(sweep.loops())); });
    int lanes = LanesFor(longest, across, machine_);
    const bool is_map = longest.loops().empty();
    const int crossed = is_map ? TransposedAxis(longest, axis) : kNoAxis;
    if (is_map && crossed == kNoAxis && axis + 1 == std::ssize(rows_))
      lanes = StorePastCacheIfLarge(writer_, rows_, sweeps_, longest, across, lanes, machine_);
    const auto points = static_cast<int64_t>(TypicalValue(TripCount(longest.loops())));
    int64_t chunk =
        std::max<int64_t>(kPointsPerTile / std::max<int64_t>(points, 1) / lanes, 1) * lanes;
    if (crossed != kNoAxis) chunk = std::max<int64_t>(kSquareSide, lanes);

    Loops tiles = rows_;
    const Range vectors = Chop(tiles[axis], chunk, "chunk");
    const Range lines =
        crossed != kNoAxis ? Chop(tiles[crossed], kSquareSide, "square") : Range{0, 1};
    std::optional<TurnedSquare> square;
    if (crossed != kNoAxis && sweeps_.size() == 1) {
      square.emplace(writer_, longest.formulas(), rows_[crossed], across, kSquareSide, lanes);
    }
    const auto write_line = [&](Reg line) {
      if (crossed != kNoAxis) writer_.Bind(rows_[crossed].variable, line);
      const Reg end = writer_.ValueOf(vectors.end);
      const auto write_vectors = [&] {
        writer_.ForEachVector(across, writer_.ValueOf(vectors.begin), end, lanes,
                              [&](const Lanes& rows) {
                                writer_.in_registers.clear();
                                if (square) square->Supply();
                                for (Sweep& sweep : sweeps_) sweep.WriteAcrossRows(writer_, rows);
                              });
      };
      WithInteriorApart(writer_, sweeps_.front(), across, write_vectors);
    };
    writer_.ForEachTile(tiles, [&] {
      const Reg begin = writer_.ValueOf(lines.begin);
      if (square) square->Read(begin, writer_.ValueOf(vectors.begin));
      writer_.builder().For(begin, writer_.ValueOf(lines.end), 1, write_line);
    });
    return Min(across.extent, chunk) * (crossed != kNoAxis ? kSquareSide : 1);
  }

  int TransposedAxis(const Sweep& sweep, int axis) const {
    for (int other = 0; other < std::ssize(rows_) && !in_order_; ++other) {
      if (other != axis && Transposes(sweep, rows_[axis], rows_[other])) return other;
    }
    return kNoAxis;
  }

  const Machine machine_;
  Writer writer_;
  // Of equal positions the last must win.
  const bool in_order_;
  bool has_scratch_ = false;
  std::vector<Sweep> sweeps_;
  Loops rows_;
};

}  // namespace

Source WriteRows(const Plan& plan, const Context& context) {
  return RowSchedule(plan, context).Write();
}

}  // namespace rondel::kernel
