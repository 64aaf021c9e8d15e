#include "jit/kernel/schedules/sweep.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace rondel::kernel {
namespace {

bool Accumulates(const Node& node) {
  return IsReduction(node.opcode()) || node.opcode() == Opcode::kScan;
}

}  // namespace

Sweep::Sweep(const Plan& plan, int pass, const Index& row, const Context& context,
             const absl::flat_hash_map<const Node*, Dim>& in_scratch)
    : formulas_(context.residences) {
  const Shape& inner = plan.passes[pass].inner;
  const Index column = IndexOver(inner, absl::StrCat("pass", pass, "_"));
  const Index index = Joined(row, column);
  const Shape shape = Joined(plan.outer, inner);
  const Dim row_number = PositionOf(row, plan.outer);
  loops_ = LoopsOver(column, inner);

  for (const Value& value : plan.passes[pass].members) {
    const Node& node = *value.node();
    Member& member = members_.emplace_back(Member{&node, {}});
    if (!IsProduct(node.opcode())) {
      const Shape domain = DomainOf(node);
      member.reading =
          formulas_.Read(node, domain == shape ? index : ReshapeIndex(index, shape, domain));
    }
    if (node.opcode() == Opcode::kScatter) {
      member.store = formulas_.AddStore(node, member.reading.position);
    } else if (context.residences[node.id].is_stored || in_scratch.contains(&node)) {
      const bool per_row = IsReduction(node.opcode());
      member.store = formulas_.AddStore(node, per_row ? row_number : PositionOf(index, shape));
    }
  }
  formulas_.ChangeDims([&](const Formula& formula) {
    const auto found = in_scratch.find(formula.root);
    return found != in_scratch.end() ? formula.dim - row_number * found->second : formula.dim;
  });
  if (!is_sequential()) FitLoops(loops_, {&formulas_});
}

bool Sweep::reduces() const {
  return absl::c_any_of(members_, [](const Member& member) { return Accumulates(*member.node); });
}

int64_t Sweep::OpsPerPoint() const {
  return formulas_.OpCount() +
         absl::c_count_if(members_, [](const Member& member) { return Accumulates(*member.node); });
}

void Sweep::WritePoint(Writer& writer, const Lanes& lanes) {
  Point point(writer, formulas_, lanes);
  // The stores come last, since one of them may overwrite what another member reads.
  Compute(writer, point);
  Store(writer, point);
  if (loops_.empty()) return;
  for (const Member& member : members_) writer.in_registers.erase(member.node);
}

void Sweep::Compute(Writer& writer, Point& point) {
  for (size_t i = 0; i < members_.size(); ++i) {
    const auto& [node, reading, store] = members_[i];
    if (Accumulates(*node)) {
      Accumulator& accumulator = accumulators_[i].value();
      accumulator.Add(point, reading.element);
      if (node->opcode() == Opcode::kScan) writer.in_registers[node] = accumulator.PerLane();
    } else if (reading.element != kNoFormula) {
      const Reg value = point.ValueOf(reading.element);
      if (reading.ok != kNoFormula)
        point.Check(value, point.ValueOf(reading.ok), node->operation().text);
      writer.in_registers[node] = value;
    }
  }
}

void Sweep::Store(Writer& writer, Point& point) {
  for (const auto& [node, reading, store] : members_) {
    if (store == kNoFormula || IsReduction(node->opcode())) continue;
    point.Store(store, writer.in_registers.at(node),
                reading.wanted != kNoFormula ? point.ValueOf(reading.wanted) : Reg());
  }
}

bool Sweep::Begin(Writer& writer, int lanes, const Dim& steps) {
  const bool flushes = absl::c_any_of(members_, [&](const Member& member) {
    return Accumulator::NeedsFlushes(*member.node, steps);
  });
  accumulators_.clear();
  for (const Member& member : members_) {
    std::optional<Accumulator>& accumulator = accumulators_.emplace_back();
    if (Accumulates(*member.node))
      accumulator.emplace(writer.builder(), *member.node, lanes, flushes);
  }
  return flushes;
}

void Sweep::InBlocks(Writer& writer, const Dim& extent, int points_per_step, bool flushes,
                     absl::FunctionRef<void(Reg, Reg)> body) {
  loop::Builder& builder = writer.builder();
  const Reg end = writer.ValueOf(extent);
  if (!flushes) return body(builder.Index(0), end);
  const int64_t block = int64_t{Accumulator::kStepsPerFlush} * points_per_step;
  builder.For(builder.Index(0), end, block, [&](Reg begin) {
    body(begin, Min(begin + builder.Index(block), end));
    for (std::optional<Accumulator>& accumulator : accumulators_) {
      if (accumulator) accumulator->Flush();
    }
  });
}

void Sweep::End(Writer& writer, const Lanes& rows, absl::FunctionRef<Reg(Accumulator&)> result_of) {
  Point point(writer, formulas_, rows);
  for (size_t i = 0; i < members_.size(); ++i) {
    if (!IsReduction(members_[i].node->opcode())) continue;
    const Reg result = result_of(accumulators_[i].value());
    writer.in_registers[members_[i].node] = result;
    if (members_[i].store != kNoFormula) point.Store(members_[i].store, result);
  }
}

size_t Sweep::RolledLoops(const Lanes& rows, bool flushes) const {
  constexpr int64_t kMaxUnrolledCost = 256;
  constexpr int64_t kMaxUnrolledTrips = 8;
  size_t kept = loops_.size();
  for (int64_t cost = formulas_.Cost(); kept > 0 && rows.count > 1 && !flushes; --kept) {
    const Dim& trips = loops_[kept - 1].extent;
    if (!trips.is_constant() || trips.constant() > kMaxUnrolledTrips) break;
    cost *= trips.constant();
    if (cost > kMaxUnrolledCost) break;
  }
  return kept;
}

void Sweep::WriteAcrossRows(Writer& writer, const Lanes& rows) {
  const bool flushes = Begin(writer, rows.count, TripCount(loops_));
  const auto run_last_loop = [&](Reg begin, Reg end) {
    writer.builder().For(begin, end, 1, [&](Reg value) {
      writer.Bind(loops_.back().variable, value);
      WritePoint(writer, rows);
    });
  };
  if (const Reading& first = members_.front().reading; first.begin != kNoFormula) {
    Point point(writer, formulas_, rows);
    const Reg begin = point.ValueOf(first.begin);
    run_last_loop(begin, point.ValueOf(first.end));
  } else if (const size_t kept = RolledLoops(rows, flushes); kept < loops_.size() || kept == 0) {
    writer.ForEach(absl::MakeSpan(loops_).first(kept), [&] {
      writer.Unrolled(absl::MakeSpan(loops_).subspan(kept), [&] { WritePoint(writer, rows); });
    });
  } else {
    writer.ForEach(absl::MakeSpan(loops_).first(loops_.size() - 1),
                   [&] { InBlocks(writer, loops_.back().extent, 1, flushes, run_last_loop); });
  }
  End(writer, rows, [](Accumulator& accumulator) { return accumulator.PerLane(); });
}

void Sweep::WriteAlongRow(Writer& writer, int axis, int lanes, absl::FunctionRef<void()> beside) {
  const Loop& along = loops_[axis];
  Loops others = loops_;
  others.erase(others.begin() + axis);
  const bool flushes = Begin(writer, lanes, TripCount(others) * CeilDiv(along.extent, lanes));
  writer.ForEach(others, [&] {
    InBlocks(writer, along.extent, lanes, flushes, [&](Reg begin, Reg end) {
      writer.ForEachVector(along, begin, end, lanes, [&](const Lanes& vector) {
        beside();
        WritePoint(writer, vector);
      });
    });
  });
  End(writer, {}, [](Accumulator& accumulator) {
    return accumulator.AcrossLanes([](ScalarOp, Reg total) { return total; });
  });
}

}  // namespace rondel::kernel
