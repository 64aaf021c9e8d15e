#include "jit/check/memories.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/errors.h"
#include "runtime/recycler.h"

namespace rondel::check {
namespace {

// How a kernel runs when it is not being checked. NaN makes a stray read show. As in compiled code,
// a copy is then done at its start, and a wait does nothing.
constexpr CheckOptions kUnchecked = {.races = false,
                                     .uninitialized = CheckOptions::Uninitialized::kNan};

const std::byte* BytesOf(const uint64_t& bits) { return reinterpret_cast<const std::byte*>(&bits); }

}  // namespace

absl::StatusOr<BufferRef> AllocateElements(int64_t count, int bytes) {
  if (count > kMaxElements) return MemoryError("a kernel's array is too large to allocate");
  return AllocateOutput(count * bytes, Device::kCpu);
}

Memories::Memories(const Plan& plan, const GridOrder& order)
    : plan_(plan), order_(order), options_(plan.call.check.value_or(kUnchecked)) {}

absl::Status Memories::Add(Sizes shape, std::byte* data) {
  const KernelCall& call = plan_.call;
  const int number = static_cast<int>(memories_.size());
  const DType dtype = call.TypeOf(number).dtype;
  const bool is_result = call.ResultOf(number) >= 0;
  Memory& memory = memories_.emplace_back(Memory{dtype, SizeOf(dtype), std::move(shape), data});
  memory.starts_written = number < call.operand_count;
  memory.is_constant = memory.starts_written && !is_result;
  memory.is_scratch = call.IsScratch(number);
  memory.is_shared =
      is_result && options_.races && std::ranges::any_of(call.grid, &GridAxis::is_parallel);
  if (!memory.is_scratch) return absl::OkStatus();
  RD_ASSIGN_OR_RETURN(memory.owner, AllocateElements(ProductOf(memory.shape), memory.bytes));
  memory.data = memory.owner->data();
  return absl::OkStatus();
}

void Memories::BeginStrand() {
  first_of_strand_ = Now(0);
  has_read_too_soon_ = false;
  copies_.clear();
  for (Memory& memory : memories_) {
    memory.copy_reads.Clear();
    memory.copy_writes.Clear();
    if (memory.is_scratch) memory.writes.Clear();
  }
}

absl::Status Memories::EndStrand() const {
  for (const auto& [semaphore, copies] : copies_) {
    if (copies.empty()) continue;
    const auto [memory, position] = semaphore;
    return Report(Finding::Kind::kUnfinishedCopy, memory, ElementAt(memory, position),
                  {StampOf(copies.front().destination.site, copies.front().step)});
  }
  return absl::OkStatus();
}

absl::Status Memories::Finish() {
  for (const Graph::Output& result : plan_.call.results()) {
    const int number = result.value->id;
    Memory& memory = memories_[number];
    if (const auto position = HandleUnwritten(memory, {{0, 0, ProductOf(memory.shape)}})) {
      return Report(Finding::Kind::kUninitialized, number, ElementAt(number, *position), {},
                    "it is part of a result, and no step writes it");
    }
  }
  return absl::OkStatus();
}

absl::Status Memories::CheckLoad(const Target& source) {
  RD_RETURN_IF_ERROR(CheckRaces(source, /*writes=*/false));
  return NoteRead(source, Now(source.site));
}

const std::byte* Memories::Lend(const Target& source) const {
  const Memory& memory = At(source.site);
  const bool lends = memory.is_constant && source.footprint.size() == 1 &&
                     source.footprint[0].length == ProductOf(source.shape);
  return lends ? memory.data + source.footprint[0].position * memory.bytes : nullptr;
}

void Memories::Gather(const Target& source, std::byte* out) const {
  const Memory& memory = At(source.site);
  const int64_t bytes = memory.bytes;
  int64_t done = 0;
  for (const auto& [position, offset, length] : source.footprint) {
    if (done < offset) std::memset(out + done * bytes, 0, (offset - done) * bytes);
    std::memcpy(out + offset * bytes, memory.data + position * bytes, length * bytes);
    done = offset + length;
  }
  std::fill(out + done * bytes, out + ProductOf(source.shape) * bytes, std::byte{0});
}

absl::Status Memories::Store(const Target& destination, const BoundAddress::Array& values) {
  ++effects_;
  RD_RETURN_IF_ERROR(CheckRaces(destination, /*writes=*/true));
  return Write(destination, values, Now(destination.site));
}

absl::Status Memories::StartCopy(Target source, Target destination, const Target& semaphore) {
  if (!plan_.call.check) return Perform({0, std::move(source), std::move(destination), 0});
  RD_ASSIGN_OR_RETURN(std::deque<Copy>* const copies, CopiesOf(semaphore));
  const Copy& copy = copies->emplace_back(
      Copy{++effects_, std::move(source), std::move(destination), order_.number()});
  if (options_.races) {
    RD_RETURN_IF_ERROR(CheckRaces(copy.source, /*writes=*/false));
    if (Memory& from = At(copy.source.site); !from.is_constant) {
      from.copy_reads.Add(copy.source.footprint, copy.number, Now(copy.source.site));
    }
    RD_RETURN_IF_ERROR(CheckRaces(copy.destination, /*writes=*/true));
    At(copy.destination.site)
        .copy_writes.Add(copy.destination.footprint, copy.number, Now(copy.destination.site));
  }
  return options_.copies == CheckOptions::Copies::kOnStart ? Perform(copy) : absl::OkStatus();
}

absl::Status Memories::Wait(const Target& semaphore) {
  if (!plan_.call.check) return absl::OkStatus();
  ++effects_;
  RD_ASSIGN_OR_RETURN(std::deque<Copy>* const copies, CopiesOf(semaphore));
  if (copies->empty()) {
    const int memory = plan_.sites[semaphore.site].memory;
    return Report(Finding::Kind::kUnmatchedWait, memory,
                  ElementAt(memory, semaphore.footprint[0].position), {Now(semaphore.site)});
  }
  const Copy copy = std::move(copies->front());
  copies->pop_front();
  At(copy.source.site).copy_reads.Remove(copy.source.footprint, copy.number);
  At(copy.destination.site).copy_writes.Remove(copy.destination.footprint, copy.number);
  return options_.copies == CheckOptions::Copies::kOnWait ? Perform(copy) : absl::OkStatus();
}

absl::Status Memories::OutOfBounds(int site, const BadIndex& bad) const {
  return Report(Finding::Kind::kOutOfBounds, plan_.sites[site].memory, bad.element, {Now(site)},
                bad.explanation);
}

absl::Status Memories::CheckRaces(const Target& target, bool writes) const {
  const Memory& memory = At(target.site);
  const Footprint& footprint = target.footprint;
  const auto race = [&](const Touch& touch, absl::string_view explanation) {
    const int number = plan_.sites[target.site].memory;
    return Report(Finding::Kind::kRace, number, ElementAt(number, touch.position),
                  {touch.stamp, Now(target.site)}, explanation);
  };
  std::optional<Touch> touch = memory.copy_writes.Find(footprint);
  if (!touch && writes) touch = memory.copy_reads.Find(footprint);
  if (touch) return race(*touch, "no wait for the copy comes between them");
  if (!memory.is_shared) return absl::OkStatus();
  touch = memory.writes.FindBefore(footprint, first_of_strand_);
  if (!touch && writes) touch = memory.reads.FindBefore(footprint, first_of_strand_);
  return touch ? race(*touch, "the steps differ along a parallel axis") : absl::OkStatus();
}

absl::Status Memories::NoteRead(const Target& source, Stamp stamp) {
  Memory& memory = At(source.site);
  if (memory.is_shared) memory.reads.Add(source.footprint, stamp);
  const std::optional<int64_t> position = HandleUnwritten(memory, source.footprint);
  if (!position) return absl::OkStatus();
  has_read_too_soon_ = memory.is_shared;
  const int number = plan_.sites[source.site].memory;
  return Report(Finding::Kind::kUninitialized, number, ElementAt(number, *position), {stamp},
                "nothing has written it");
}

std::optional<int64_t> Memories::HandleUnwritten(Memory& memory, const Footprint& footprint) const {
  using enum CheckOptions::Uninitialized;
  std::optional<int64_t> first;
  if (memory.starts_written) return first;
  memory.writes.ForEachGap(footprint, [&](int64_t begin, int64_t end) {
    if (options_.uninitialized == kError) {
      first = first.value_or(begin);
      return;
    }
    const uint64_t bits = options_.uninitialized == kZero ? 0
                          : IsFloat(memory.dtype)         ? EncodeFloat(memory.dtype, NAN)
                                                          : MaxInteger(memory.dtype);
    Repeat(BytesOf(bits), memory.bytes, end - begin, memory.data + begin * memory.bytes);
  });
  return first;
}

absl::Status Memories::Write(const Target& destination, const BoundAddress::Array& values,
                             Stamp stamp) {
  Memory& memory = At(destination.site);
  // Where no race needs to know who wrote them, neighbours merge.
  if (memory.is_shared || !memory.starts_written) {
    memory.writes.Add(destination.footprint, memory.is_shared ? stamp : 0);
  }
  const int bytes = memory.bytes;
  const bool is_skipped = plan_.Skips(memory.dtype);
  if (is_skipped || ProductOf(values.shape) == 1) {
    const uint64_t infinity = is_skipped ? EncodeFloat(memory.dtype, INFINITY) : 0;
    for (const Run& run : destination.footprint) {
      Repeat(is_skipped ? BytesOf(infinity) : values.data, bytes, run.length,
             memory.data + run.position * bytes);
    }
    return absl::OkStatus();
  }
  BufferRef spread;
  if (const int64_t count = ProductOf(destination.shape); ProductOf(values.shape) != count) {
    RD_ASSIGN_OR_RETURN(spread, AllocateElements(count, bytes));
    Spread(values, bytes, destination.shape, spread->data());
  }
  const std::byte* const from = spread != nullptr ? spread->data() : values.data;
  for (const auto& [position, offset, length] : destination.footprint) {
    std::memcpy(memory.data + position * bytes, from + offset * bytes, length * bytes);
  }
  return absl::OkStatus();
}

absl::Status Memories::Perform(const Copy& copy) {
  RD_RETURN_IF_ERROR(NoteRead(copy.source, StampOf(copy.source.site, copy.step)));
  const Memory& from = At(copy.source.site);
  BoundAddress::Array values = {copy.source.shape, Lend(copy.source)};
  BufferRef staged;
  if (values.data == nullptr && !plan_.Skips(from.dtype)) {
    RD_ASSIGN_OR_RETURN(staged, AllocateElements(ProductOf(values.shape), from.bytes));
    Gather(copy.source, staged->data());
    values.data = staged->data();
  }
  return Write(copy.destination, values, StampOf(copy.destination.site, copy.step));
}

absl::StatusOr<std::deque<Memories::Copy>*> Memories::CopiesOf(const Target& semaphore) {
  if (semaphore.footprint.empty()) {
    return OutOfBounds(semaphore.site, {{}, "the semaphore is past the edge of its array"});
  }
  return &copies_[{plan_.sites[semaphore.site].memory, semaphore.footprint[0].position}];
}

std::vector<int64_t> Memories::ElementAt(int memory, int64_t position) const {
  const Sizes& shape = memories_[memory].shape;
  std::vector<int64_t> element(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    element[axis] = position % shape[axis];
  }
  return element;
}

absl::Status Memories::Report(Finding::Kind kind, int memory, std::vector<int64_t> element,
                              absl::Span<const Stamp> accesses,
                              absl::string_view explanation) const {
  const KernelCall& call = plan_.call;
  Finding finding = {kind, call.name, call.memory_names[memory], std::move(element)};
  for (const Stamp stamp : accesses) {
    const Site& site = plan_.sites[stamp % plan_.sites.size()];
    finding.accesses.push_back(
        {site.kind, order_.IndexOfStep(stamp / plan_.sites.size()), site.place});
  }
  return (call.check ? KernelCheckError : IndexError)(finding.Describe(explanation));
}

}  // namespace rondel::check
